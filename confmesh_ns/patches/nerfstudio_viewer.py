"""nerfstudio's viewer starts a server of its own, loads its logo from the web, and has no way to add an export."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import viser


def adapt_viewer(module: Any, open_server: Callable[..., Any], fill_export_tab: Callable[..., None]) -> None:
    """Takes the module that holds nerfstudio's `Viewer`, and what it is to call instead."""
    theme = SimpleNamespace(**{**vars(viser.theme), "TitlebarImage": lambda **_: None})
    module.viser = SimpleNamespace(**{**vars(viser), "ViserServer": open_server, "theme": theme})
    module.populate_export_tab = fill_export_tab
