import os

import psutil
import ray  # noqa: F401  A user's script may have imported it first.

from confmesh_ns.blocks.cluster import connect


def test_a_local_instance_stays_on_loopback_and_has_no_reporting_process():
    with connect(None, 1, 10**6):
        processes = psutil.Process().children(recursive=True)
        listening = {c.laddr.ip for process in processes for c in process.net_connections() if c.status == "LISTEN"}
        assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
        assert not any(word.endswith("dashboard.py") for process in processes for word in process.cmdline())
    assert "RAY_USAGE_STATS_ENABLED" not in os.environ
