"""Playing while recording, for the tests of recordings."""

import gzip
import json

import numpy as np

import framestep
from framestep.processors.structures import map_structure


def play(env, num_games=1, seed=0, before_step=lambda step: None):
    """Plays whole games at random. Returns each one's (timestep, action) pairs, and its tally."""
    random, games, tallies = np.random.default_rng(seed), [], []
    while True:
        timestep = env.reset()
        if not tallies or env.tally is not tallies[-1]:
            if len(games) == num_games:  # The last one has ended during this reset.
                return games, tallies
            games.append([])
            tallies.append(env.tally)
        while not timestep.last():
            action = int(random.integers(env.action_spec().num_values))
            games[-1].append((timestep, action))
            before_step(len(games[-1]))
            timestep = env.step(action)
        games[-1].append((timestep, None))
        if env.ending.ends_game and len(games) == num_games:
            return games, tallies


def record(folder, game="breakout", num_games=1, seed=1, **settings):
    with framestep.make(game, seed=seed, record=folder, **settings) as env:
        return play(env, num_games, seed)[0]


def eventful(env):
    """A `before_step` that gives Breakout points and takes lives at once, where real play needs hundreds of frames."""

    def before_step(step):
        if step % 4 == 3:
            env.ale.setRAM(77, min(step // 3, 9))
        if step % 9 == 5:
            env.ale.setRAM(57, env.ale.lives() - 1)

    return before_step


def plain(value):
    return map_structure(lambda x: (np.asarray(x).dtype, np.shape(x), np.asarray(x).tobytes()), value)


def assert_same_steps(actual, expected):
    actual = list(actual)
    assert [(*timestep[:3], action) for timestep, action in actual] == [(*t[:3], action) for t, action in expected]
    pairs = zip(actual, expected, strict=True)
    assert [step for step, (a, b) in enumerate(pairs) if plain(a[0].observation) != plain(b[0].observation)] == []


def fields_of(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def rewrite(path, **changes):
    path.write_bytes(gzip.compress(json.dumps(fields_of(path) | changes).encode()))
