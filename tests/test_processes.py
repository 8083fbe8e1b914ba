"""The worker processes that evaluation and vector environments share."""

import os
import subprocess
import sys
import threading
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


def test_jobs_come_back_in_order_and_one_whose_worker_dies_is_run_again(tmp_path):
    def work(job):
        if job == 0 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(3)
        return job or None, os.getpid()

    results, pids = zip(*processes.in_order(work, range(6), 2), strict=True)
    assert results == (None, 1, 2, 3, 4, 5) and (tmp_path / "died").exists() and os.getpid() not in pids
    assert list(processes.as_finished(work, [4, 5], 0)) == [{0: (4, os.getpid())}, {1: (5, os.getpid())}]


def test_a_job_that_always_kills_its_worker_is_named():
    with pytest.raises(RuntimeError, match="workers died 4 times in job 7; the last one exited with status 7"):
        list(processes.as_finished(os._exit, [7], 1, "job {}".format))


def test_an_error_keeps_its_kind_where_it_can_and_shows_where_it_arose():
    finished = processes.as_finished(int, ["1", "one"], 1)
    assert next(finished) == {0: 1}
    with pytest.raises(ValueError, match="'one'") as caught:
        next(finished)
    assert "Traceback" in str(caught.value.__cause__)

    def hold_a_lock(job):
        raise KeyError(threading.Lock())

    with pytest.raises(RuntimeError, match="KeyError: <unlocked"):
        list(processes.as_finished(hold_a_lock, [0], 1))
    with pytest.raises(TypeError, match=r"cannot be sent to a worker .*num_workers=0"):
        list(processes.as_finished(id, [threading.Lock()], 1))
