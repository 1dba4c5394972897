"""By default a Ray node listens on every interface, reports its usage, and asks cloud metadata servers who it is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def privately() -> Iterator[None]:
    """Ray nodes that start in here stay on loopback and contact nobody."""
    from ray._private import ray_constants
    from ray._private.node import Node

    with (
        # Despite its name, the second keeps a node on loopback on any system. This process has already read it.
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, the API server would start and make those requests.
        patch.object(Node, "start_api_server", lambda node, **_: setattr(node, "_webui_url", None)),
    ):
        yield
