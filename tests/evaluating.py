"""What the quick and the heavy tests of evaluation share."""

import csv
import signal
import subprocess
import sys

SHORT = {"games": "alien,qbert", "num_episodes": 2, "max_episode_frames": 500, "num_workers": 1}
WATCHED = "sample_agents:watched"


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def results_in(path):
    return [tuple(row.values())[:5] for row in rows_of(path)]


def start(arguments):
    """The command, in its own process group. It hears Ctrl-C even when the tests, as a background job, do not."""
    return subprocess.Popen(
        [sys.executable, "-m", "framestep", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
