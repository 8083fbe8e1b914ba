"""What the quick and the heavy tests of evaluation share."""

import csv
import signal
import subprocess
import sys

from framestep import environments, recordings
from framestep.agents.evaluation import builders, episodes, score_file

SHORT = {"games": "alien,qbert", "num_episodes": 2, "max_episode_frames": 500, "num_workers": 1}
WATCHED = "sample_agents:watched"


def play_job(agent, recipe, game, seed=1, episode=1):
    """One episode's result, in this process and with no file."""
    entry = episodes.Entry(builders.find(agent, None)[""], game, game, recipe, names=None)
    return episodes.play((entry, episodes.Job(game, seed, episode))).result


class Dimmed(environments.Wrapper):
    def __init__(self, environment, divisor):
        super().__init__(environment)
        self.divisor = divisor

    def step(self, action):
        timestep = self.environment.step(action)
        picture, lives = timestep.observation
        return timestep._replace(observation=(picture // self.divisor, lives))


def assert_recorded(path, folder):
    """Each row has one game, which knows it, and there are no other games."""
    games, rows = recordings.load(folder), score_file.read(path)
    assert len(games) == len(rows)
    for row in rows:
        [game] = [game for game in games if row.is_recorded_as(game.row)]
        assert (game.game, game.score, game.frames) == (row.game, row.score, row.frames)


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
