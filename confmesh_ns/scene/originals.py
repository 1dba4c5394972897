"""The photos at their full size. They are decoded a few at a time, as they would not all fit in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from confmesh_ns.scene.camera import Camera
from confmesh_ns.scene.photo import Photo

_PIXELS_IN_HAND = 60_000_000
"""Photos are decoded side by side up to this many pixels, each of which takes about 20 bytes meanwhile."""


@dataclass(frozen=True)
class Originals:
    """The training photos' cameras at full size, and a way to load each photo."""

    cameras: Sequence[Camera]
    """At the size of the files, in the trained frame and in the order of the training photos."""
    load: Callable[[int, Camera], Photo]
    """Takes a photo's index and a resized copy of its camera."""

    def each[Result](
        self, cameras: Mapping[int, Camera], work: Callable[[Photo], Result]
    ) -> Iterator[tuple[int, Result]]:
        """The index of each photo in `cameras`, and what `work` makes of that photo at that camera's size."""
        largest = max((camera.width * camera.height for camera in cameras.values()), default=1)
        workers = max(min(os.cpu_count() or 1, 8, _PIXELS_IN_HAND // largest), 1)
        waiting: deque[Future[tuple[int, Result]]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for index in cameras:
                waiting.append(pool.submit(lambda k: (k, work(self.load(k, cameras[k]))), index))
                if len(waiting) > workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
