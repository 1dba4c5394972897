"""Running whole commands as users would, and what they cost."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from confmesh_ns.demo.accuracy import measure
from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from confmesh_ns.evaluation.surface import Surface


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __add__(self, other):
        return Cost(self.wall + other.wall, self.cpu + other.cpu, max(self.megabytes, other.megabytes))

    def __str__(self):
        return f"{self.wall:.1f} s | {self.cpu:.0f} s | {self.megabytes:.0f} MB"


def command_line(program, *arguments):
    """A bare name is one of this environment's programs."""
    return [str(Path(sys.executable).parent / program), *map(str, arguments)]


def timed(*command, cwd):
    # Through a small process, because a child starts with its parent's peak memory as its own.
    script = "import os, sys; _, status, u = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    script += "print('\\n', status, u.ru_utime + u.ru_stime, u.ru_maxrss / 1024)"
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", script, *command_line(*command)], cwd=cwd, stdout=log, stderr=log)
        wall = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    status, cpu, megabytes = map(float, output.split()[-3:])
    if status:
        sys.exit(f"{command} failed:\n{output[-3000:]}")
    return Cost(wall, float(cpu), megabytes)


def add_scene_options(parser):
    parser.add_argument("--scene", type=lambda name: Path(name).resolve(), help="by default the generated demo scene")
    parser.add_argument("--scorer", help="a command that takes the scene and a mesh, and prints its scores as JSON")


def scene_and_scorer(options, folder):
    """The scorer gives a mesh's scores by name. Of a region's, it gives the F1."""
    if options.scene is None:
        save_scene(folder / "demo", cameras := orbit(24, 160))
        return folder / "demo", lambda mesh: {"all": measure(*vars(Surface.read(mesh)).values(), cameras).f1}

    def score(mesh):
        report = (
            subprocess.check_output([*shlex.split(options.scorer), options.scene, mesh]) if options.scorer else "{}"
        )
        scores = {name: part["f1"] if isinstance(part, dict) else part for name, part in json.loads(report).items()}
        return {name: value for name, value in scores.items() if isinstance(value, float)}

    return options.scene, score
