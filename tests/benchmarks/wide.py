"""Times the other commands on a finished run:  python -m tests.benchmarks.wide outputs/…/config.yml

`--loading 600` also times the loading of that many 12-megapixel photos.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numba
import numpy as np
import pycolmap
import torch
from PIL import Image

from confmesh_ns.demo.folder import save_scene
from confmesh_ns.demo.scene import orbit
from tests.benchmarks.commands import timed

_LOAD = """
from pathlib import Path
from confmesh_ns.studio.config import ConfmeshDataManagerConfig as Config, ConfmeshDataParserConfig as Parser
Config(dataparser=Parser(data=Path("large"), max_image_size=640)).setup(device="cpu").train_photos
"""


def time_loading(count, folder):
    save_scene(folder / "large", orbit(count, 32))
    grain = np.random.default_rng(0).integers(0, 24, (3024, 4032, 1), np.uint8)
    picture = Image.open(folder / "large/images/001.jpg").resize((4032, 3024), Image.Resampling.BICUBIC)
    Image.fromarray(np.asarray(picture) // 2 + grain).save(folder / "large.jpg", quality=90)
    for path in (folder / "large/images").iterdir():
        path.unlink()
        os.link(folder / "large.jpg", path)
    # The poses are for the small copies, and would have the photos shrunk to those.
    model = pycolmap.Reconstruction(folder / "large/sparse/0")
    for lens in model.cameras.values():
        lens.rescale(4032, 3024)
    model.write(folder / "large/sparse/0")
    print(f"| loading {count} photos of 12 megapixels | {timed('python', '-c', _LOAD, cwd=folder)} |")


def time_inside(config, folder):
    """What has no command of its own."""
    from nerfstudio.utils.eval_utils import eval_setup

    from confmesh_ns.studio.checkpoints import read_checkpoint, write_checkpoint

    saved, pipeline, path, _ = eval_setup(config)
    camera, state = pipeline.datamanager.train_cameras[:1], read_checkpoint(path)
    jobs = {
        "a viewer frame at the photos' size": lambda: pipeline.model.get_outputs_for_camera(camera),
        "saving a checkpoint": lambda: write_checkpoint(folder / "checkpoints", state, keep_older=False),
    }
    for name, job in jobs.items():
        job()
        start = time.perf_counter()
        for _ in range(10):
            job()
        print(f"| {name} | {100 * (time.perf_counter() - start):.0f} ms | | |")
    time_steps(saved, folder)


def time_steps(config, folder, count=60):
    """More of them, as at the end of the run."""
    config.output_dir, config.vis = folder, "none"
    trainer = config.setup()
    trainer.setup()
    model = trainer.pipeline.model
    model.step_cb(trainer.optimizers, trainer.steps - 2)
    for threads in (1, numba.config.NUMBA_NUM_THREADS):
        numba.set_num_threads(threads)
        torch.set_num_threads(threads)
        start = time.perf_counter()
        for step in range(count):
            trainer.train_iteration(step)
            model.step_post_backward(trainer.steps - 2)
        cost = 1000 * (time.perf_counter() - start) / count
        print(f"| a full step with {model.num_points:,} Gaussians, {threads} threads | {cost:.0f} ms | | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=lambda name: Path(name).resolve())
    parser.add_argument("--loading", type=int, default=0)
    options = parser.parse_args()
    run = "--load-config", options.config
    export = "ns-export", "confmesh-mesh", *run, "--output-dir", "mesh"
    commands = {
        "confmesh --help": ("confmesh", "--help"),
        "ns-export --help": ("ns-export", "--help"),
        **{f"export, {kind}": (*export, "--format", kind) for kind in ("ply", "stl", "glb", "obj")},
        "export, tsdf": (*export, "--method", "tsdf"),
        "ns-eval": ("ns-eval", *run),
        "ns-render dataset": ("ns-render", "dataset", *run),
    }
    with tempfile.TemporaryDirectory() as folder:
        print("| | wall | CPU | peak memory |")
        for name, command in commands.items():
            print(f"| {name} | {timed(*command, cwd=folder)} |", flush=True)
        time_inside(options.config, Path(folder))
        if options.loading:
            time_loading(options.loading, Path(folder))


if __name__ == "__main__":
    main()
