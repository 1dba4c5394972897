"""Running blocks' steps on Ray, which places them, and starts them again if a worker dies."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from confmesh_ns.patches.ray_privacy import privately
from confmesh_ns.system.errors import InputError
from confmesh_ns.system.progress import progress_bar, say

_RETRIES = 5
"""For a block whose worker dies. More outlast flakier nodes, and take longer to report one that always fails."""


@contextmanager
def connect(address: str | None, blocks: int, block_bytes: int) -> Iterator["Cluster"]:
    """Joins the cluster at `address` or starts Ray on this machine, for this many blocks of this much memory each."""
    with nullcontext() if address else privately():
        import ray

        options: dict[str, Any] = {} if address else {"include_dashboard": False, "object_store_memory": 1 << 29}
        try:
            ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **options)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"no Ray cluster answers at {address or 'this machine'}: {error}") from error
        try:
            yield Cluster(blocks, block_bytes)
        finally:
            ray.shutdown()


class Cluster:
    """Ray's nodes, and the share of them that each block gets."""

    def __init__(self, blocks: int, block_bytes: int) -> None:
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise InputError("the Ray cluster has no node with a CPU to work on.")
        gpus = sum(node.get("GPU", 0) for node in nodes)
        if gpus:
            cores = min(node["CPU"] // node["GPU"] for node in nodes if node.get("GPU"))
            self.share = {"num_gpus": 1, "num_cpus": max(cores, 1)}
        else:
            # Never more than a node has, or Ray would wait for ever. The block's own check then names the cause.
            memory = min(block_bytes, *(node["memory"] for node in nodes))
            at_once = min(blocks, sum(node["memory"] // memory for node in nodes))
            cores = min(sum(node["CPU"] for node in nodes) // at_once, *(node["CPU"] for node in nodes))
            self.share = {"num_cpus": max(cores, 1), "memory": int(memory)}
        say(f"Ray has {len(nodes)} nodes and {gpus:.0f} GPUs. Each block gets {self.share['num_cpus']:.0f} cores.")

    def run(
        self, description: str, calls: Sequence[tuple[Any, ...]], progress: Callable[[], float] | None = None
    ) -> list[Any]:
        """Runs the calls side by side and returns their results in order.

        Each is a method of Block, a block, and any further arguments. `progress` says what share is done.
        """
        import ray

        task = ray.remote(max_retries=_RETRIES, **self.share)(_work)
        results = waiting = [task.remote(int(self.share["num_cpus"]), *call) for call in calls]
        with progress_bar(description, 1) as report:
            while waiting:
                done, waiting = ray.wait(waiting, timeout=1)
                try:
                    ray.get(done)
                except ray.exceptions.RayTaskError as error:
                    raise error.cause if isinstance(error.cause, InputError) else error from None
                except ray.exceptions.RayError as error:
                    cause = " ".join(str(error).split())[:200]
                    raise InputError(f"a block's workers kept dying ({cause}). Repeat the command to go on.") from error
                report(progress() if progress else 1 - len(waiting) / len(results))
        return list(ray.get(results))


def _work(cores: int, step: Callable[..., Any], block: Any, *arguments: Any) -> Any:
    import numba
    import torch

    torch.set_num_threads(cores)
    numba.set_num_threads(min(cores, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if not Path(block.capture_file).exists():
        raise InputError(f"a worker cannot see {block.folder}. The work folder and the photos must be on every node.")
    try:
        return step(block, *arguments)
    except InputError as error:
        raise InputError(f"block {block.number}: {error}") from None
