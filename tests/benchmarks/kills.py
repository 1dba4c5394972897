"""Kills `confmesh reconstruct` at random moments and checks that it finishes:  python -m tests.benchmarks.kills"""

import argparse
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.benchmarks.commands import add_scene_options, command_line, scene_and_scorer, timed

TOLERANCE = 0.02


def kill_and_resume(scene, score, folder, runs, flags, at_once=1):
    """Each killed run's largest change of F1 from an unbroken run's."""

    def command(name):
        return "confmesh", "reconstruct", scene, "--output", f"{name}.ply", "--work-dir", name, *flags

    def broken(number, moment):
        with subprocess.Popen(command_line(*command(f"run{number}")), cwd=folder, stdout=subprocess.DEVNULL) as run:
            with suppress(subprocess.TimeoutExpired):
                run.wait(moment)
            run.kill()
        if run.returncode == 0:  # It was quicker than the unbroken run.
            return broken(f"{number}-again", 0.8 * moment)
        saved = [path.stem for path in folder.glob(f"run{number}/**/step-*.ckpt")]
        timed(*command(f"run{number}"), cwd=folder)
        change = max(abs(f1 - whole[region]) for region, f1 in score(folder / f"run{number}.ply").items())
        print(
            f"Killed at {moment:.1f} s with {max(saved, default='no checkpoint')}: F1 changed by {change:.4f}",
            flush=True,
        )
        return change

    seconds = timed(*command("whole"), cwd=folder).wall
    whole, dice = score(folder / "whole.ply"), random.Random(0)
    print(f"Unbroken: {seconds:.1f} s, F1 {whole}")
    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(broken, range(runs), [seconds * dice.uniform(0.15, 1) for _ in range(runs)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to `confmesh reconstruct`.")
    add_scene_options(parser)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--at-once", type=int, default=1)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        scene, score = scene_and_scorer(options, Path(folder))
        changes = kill_and_resume(scene, score, Path(folder), options.runs, flags, options.at_once)
    print(f"All {len(changes)} finished. The largest change of F1 is {max(changes):.4f}.")
    sys.exit(max(changes) > TOLERANCE)


if __name__ == "__main__":
    main()
