"""Runs two Ray nodes on loopback, and prints the head's address. It stops them when its input ends.

Start it with `environment()`, which keeps Ray from contacting any other host.
"""

import pathlib
import sys

_NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}


def environment(home):
    """Ray reads these on import, so they are for new processes."""
    # Without a cluster configuration, the head asks the clouds' metadata addresses which provider it runs on,
    # even with usage statistics off.
    pathlib.Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": home,
        "RAY_TMPDIR": home,
        "RAY_ADDRESS": "",  # Otherwise "auto" could mean a developer's own cluster.
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # Otherwise the head reports that statistics are off.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too: use 127.0.0.1, and look up no route to the internet.
    }


if __name__ == "__main__":
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        cluster.add_node(**_NODE, include_dashboard=False, no_monitor=True)
        cluster.add_node(**_NODE)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
