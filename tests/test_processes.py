"""The worker processes that evaluation and vector environments share."""

import os
import subprocess
import sys
from multiprocessing.connection import Connection

import pytest

from framestep._internal import processes

UNGUARDED = """
import multiprocessing, os, sys
from multiprocessing.connection import Connection
from framestep._internal import processes

def ask(text):
    group = processes.Group()
    return group.start(Connection.send, text).pipe.recv()

print("script ran")
os.close(0)
answer = ask("without stdin")
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(answer, pool.apply(ask, ["in a pool"]))
"""


def test_workers_start_from_an_unguarded_script_without_stdin_and_inside_a_pool(tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    result = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=300)
    assert (result.stdout, result.stderr) == ("script ran\nwithout stdin in a pool\n", "")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_leaves_the_workers_alone_and_each_end_has_its_cause():
    group = processes.Group()
    killed, waiting = group.start(Connection.recv), group.start(Connection.recv)
    if (child := os.fork()) == 0:
        group.close()
        os._exit(0 if group.disowned and waiting.pipe.closed else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert waiting.process.poll() is None
    killed.process.kill()
    assert killed.cause_of_death() == "was killed by SIGKILL, as happens when memory runs out"
    waiting.pipe.close()
    waiting.process.wait(300)
    assert waiting.cause_of_death() == "exited with status 0"
    group.close()
