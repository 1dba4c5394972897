"""nerfstudio's viewer starts a server of its own, loads its logo from the web, and has no way to add an export.

Its camera paths of two keyframes also fail, on an assertion in splines 0.3.0 that numpy no longer allows.
"""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import splines.quaternion
import viser


def adapt_viewer(module: Any, open_server: Callable[..., Any], fill_export_tab: Callable[..., None]) -> None:
    """Takes the module that holds nerfstudio's `Viewer`, and what it is to call instead."""
    theme = SimpleNamespace(**{**vars(viser.theme), "TitlebarImage": lambda **_: None})
    module.viser = SimpleNamespace(**{**vars(viser), "ViserServer": open_server, "theme": theme})
    module.populate_export_tab = fill_export_tab
    turns = SimpleNamespace(**{**vars(splines.quaternion), "KochanekBartels": _orientation_spline})
    render_panel: Any = sys.modules[module.populate_render_tab.__module__]
    render_panel.splines = SimpleNamespace(**{**vars(splines), "quaternion": turns})


def _orientation_spline(keys: list[Any], **options: Any) -> Any:
    if len(keys) == 2 and options["endconditions"] != "closed":
        return splines.quaternion.PiecewiseSlerp(keys)
    return splines.quaternion.KochanekBartels(keys, **options)
