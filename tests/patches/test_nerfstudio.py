"""Each patch on its own. tests/studio/ runs the patched commands."""

import copy
import importlib
import inspect
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from confmesh_ns.method_configs import confmesh
from nerfstudio.configs.base_config import ViewerConfig

from confmesh_ns.patches import nerfstudio_commands as patches
from confmesh_ns.patches.viewer_interrupts import uninterrupted
from confmesh_ns.studio.config import ConfmeshTrainerConfig
from confmesh_ns.system.errors import InputError, TrainingStopped


@pytest.fixture
def config(monkeypatch):
    for name in ("named_runs", "every_interface_asked"):
        monkeypatch.setattr(ConfmeshTrainerConfig, name, getattr(ConfmeshTrainerConfig, name))
    config = copy.deepcopy(confmesh.config)
    config.experiment_name = "gone"
    return config


def test_a_script_that_uses_the_library_is_not_patched():
    code = "import sys; hook = sys.excepthook; from confmesh_ns import reconstruct; assert sys.excepthook is hook"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_our_errors_end_in_one_line_and_others_keep_their_traceback(monkeypatch):
    passed_on = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, *_: passed_on.append(kind))
    patches.report_errors_in_one_line()
    for error, code in ((InputError("no photos."), "confmesh: no photos."), (TrainingStopped(), 130)):
        with pytest.raises(SystemExit, match=f"^{code}$"):
            sys.excepthook(type(error), error, None)
    sys.excepthook(KeyError, KeyError(), None)
    assert passed_on == [KeyError]


def test_a_moved_run_is_found_by_the_config_on_the_command_line(config, tmp_path):
    (tmp_path / config.relative_model_dir).mkdir()
    patches.pass_on_command_line(["ns-eval", f"--load-config={tmp_path}/config.yml"])
    assert config.get_base_dir() == tmp_path


@pytest.mark.parametrize(
    ("words", "host"),
    [([], "127.0.0.1"), (["--output", "v10.0.0.0"], "127.0.0.1"), (["--viewer.websocket-host", "0.0.0.0"], "0.0.0.0")],
)
def test_ns_viewer_gets_every_interface_only_if_asked(config, words, host):
    patches.pass_on_command_line(["ns-viewer", *words])
    config.viewer = ViewerConfig()
    assert config.viewer.websocket_host == host


def test_a_stack_walk_inside_an_import_does_not_search_the_modules(tmp_path, monkeypatch):
    (tmp_path / "walker.py").write_text("import inspect\nframe = inspect.currentframe().f_back\n")
    monkeypatch.syspath_prepend(tmp_path)
    frame, searched = importlib.import_module("walker").frame, []
    monkeypatch.setattr(inspect, "modulesbyfile", {})
    monkeypatch.setattr(inspect, "ismodule", lambda item: searched.append(item))
    inspect.getframeinfo(frame)
    assert len(searched) > len(sys.modules)
    searched.clear()
    patches.speed_up_stack_walks()
    inspect.getframeinfo(frame)
    assert len(searched) < 20


@dataclass
class Theirs:
    size: int = 1


def test_ns_export_gains_our_subcommand_and_keeps_its_own():
    patches.add_to_ns_export(exporter := SimpleNamespace())
    words = ["confmesh-mesh", "--load-config", "a", "--output-dir", "b", "--watertight"]
    assert exporter.tyro.cli(Theirs, args=words).watertight
    assert exporter.tyro.cli(Theirs, args=["theirs", "--size", "2"]) == Theirs(2)


def test_the_viewer_cannot_interrupt_a_render():
    def draw():
        return "drawn"

    def interrupt(frame, *_):
        if frame.f_code is draw.__code__:
            raise InterruptedError

    usual = sys.gettrace()
    sys.settrace(interrupt)
    try:
        assert uninterrupted()(draw)() == "drawn"
        with pytest.raises(InterruptedError):
            draw()
    finally:
        sys.settrace(usual)
