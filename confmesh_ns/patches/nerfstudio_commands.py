"""Patches of ns-train, ns-export and nerfstudio's other commands. A script that only uses our library gets none."""

import inspect
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, Union

import tyro

from confmesh_ns.studio.config import EVERY_INTERFACE, ConfmeshTrainerConfig
from confmesh_ns.studio.exporter import ExportConfmeshMesh
from confmesh_ns.system.errors import TrainingStopped, as_input_error


def patch_running_command() -> None:
    """A command loads method plugins while it is itself being imported, so it is found among the modules."""
    specs = ((getattr(module, "__spec__", None), module) for name, module in list(sys.modules.items()) if _may_be(name))
    commands = {spec.name: module for spec, module in specs if spec and spec.name.startswith("nerfstudio.scripts.")}
    if not commands:
        return
    report_errors_in_one_line()
    pass_on_command_line(sys.argv)
    speed_up_stack_walks()
    if exporter := commands.get("nerfstudio.scripts.exporter"):
        add_to_ns_export(exporter)


def _may_be(name: str) -> bool:
    return name == "__main__" or name.startswith("nerfstudio.scripts.")


def report_errors_in_one_line() -> None:
    """The commands catch nothing, so a fault in the user's input would end in a traceback."""
    usual = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if (fault := as_input_error(error)) or isinstance(error, TrainingStopped):
            raise SystemExit(f"confmesh: {fault}" if fault else 130)
        usual(kind, error, trace)

    sys.excepthook = report


def pass_on_command_line(words: list[str]) -> None:
    """The commands tell a loaded config neither where its file is, nor whether the viewer's host was asked for."""
    files = (word.removeprefix("--load-config=") for word in words if word.endswith("config.yml"))
    ConfmeshTrainerConfig.named_runs = [Path(file).parent for file in files]
    ConfmeshTrainerConfig.every_interface_asked = any(word.rpartition("=")[2] == EVERY_INTERFACE for word in words)


def speed_up_stack_walks() -> None:
    """After loading plugins, nerfstudio calls `inspect.stack` 26 times from deep inside imports, which takes seconds.

    For each of importlib's own frames, that searches every loaded module and never remembers the answer.
    """
    for name in ("importlib._bootstrap", "importlib._bootstrap_external", "runpy"):
        inspect.modulesbyfile[f"<frozen {name}>"] = name


def add_to_ns_export(exporter: Any) -> None:
    """ns-export has no registry of subcommands, so the `tyro.cli` that it is about to call is given one more."""

    def cli(commands: Any, **kwargs: Any) -> Any:
        ours = Annotated[ExportConfmeshMesh, tyro.conf.subcommand(name="confmesh-mesh")]
        return tyro.cli(Union[commands, ours], **kwargs)  # noqa: UP007

    exporter.tyro = SimpleNamespace(**{**vars(tyro), "cli": cli})
