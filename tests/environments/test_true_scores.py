"""A score goes on past the end of the game's counter, and the agent's rewards stay ALE's."""

import json
import pathlib
import random

import gymnasium
import numpy as np
import pytest
from support import run_command

import framestep
from framestep import agents, environments, recordings

pytestmark = pytest.mark.filterwarnings("error")

# The counter's top, and the bytes of RAM that put it there.
COUNTERS = {
    "wizard_of_wor": (199_900, "6=99 8=99"),
    "kung_fu_master": (999_990, "24=99 25=99 26=90"),
    "hero": (999_990, "55=99 56=99 57=90"),
    "laser_gates": (159_990, "0=0f 1=99 2=90"),
    "air_raid": (999_999, "40=99 41=99 42=99"),
    "asteroids": (99_990, "61=99 62=99"),  # ALE allows for this one.
    "atlantis": (99_999_900, "33=99 34=99 35=99"),
    "atlantis2": (999_999, "33=99 34=99 35=99"),
    "breakout": (999, "76=09 77=99"),
    "carnival": (99_990, "45=99 46=99"),
    "entombed": (255, "99=ff"),
    "frogger": (9999, "76=99 78=99"),
    "keystone_kapers": (9999, "27=99 28=99"),
    "mr_do": (99_990, "2=99 3=99"),
    "pacman": (999_999, "76=99 78=99 80=99"),
    "turmoil": (99_990, "9=99 10=99"),
    "tutankham": (9999, "26=99 28=99"),
}


def poke(ale, ram):
    for index, value in (pair.split("=") for pair in ram.split()):
        ale.setRAM(int(index), int(value, 16))


@pytest.mark.sample(every=len(COUNTERS))
@pytest.mark.parametrize("game", COUNTERS)
def test_points_at_the_top_of_a_counter_are_worth_what_they_are_at_the_bottom(game):
    (top, ram), env, rng = COUNTERS[game], environments.GymAtari(game, 1), random.Random(1)
    rewards = []
    while env.tally.frames < 150 or not any(rewards):
        if not env.running:
            env.reset()
        before, actions = env.get_state(), [rng.randrange(len(env.buttons)) for _ in range(4)]
        actions = np.repeat(actions, 12).tolist()
        rewards = [env.step(action).reward for action in actions if env.running]
    points = next(filter(None, rewards))

    env.set_state(before)
    poke(env.ale, ram)
    raw_return = env.tally.score + sum(env.step(action).reward for action in actions[: rewards.index(points) + 1])
    assert env.tally.score == (10**6 if game in ("hero", "kung_fu_master") else top + points)
    assert env.tally.raw_return == raw_return


def test_a_penalty_is_no_new_round_and_a_later_round_may_be_longer():
    tally = environments.Tally(game="private_eye")
    for reward in 600_000, -1000:
        tally.add(reward)
    assert tally.score == 599_000
    tally = environments.Tally(game="wizard_of_wor")
    for reward in 199_900, -199_900, 799_900, -799_800:
        tally.add(reward)
    assert (tally.score, tally.raw_return) == (1_000_100, 100)


# Driving ahead in Up'n Down scores 10 points in step 95.
NEARLY_A_MILLION, AHEAD = "0=99 1=99 2=90", 2
OPTIONS = {"recipe": "gymnasium", "max_noops": 0, "sticky_actions": 0.0, "max_episode_frames": 400}
REWARDS = [999_990] + [0] * 93 + [-999_990] + [0] * 5


class HeadStart(gymnasium.Wrapper):
    def reset(self, **options):
        first = super().reset(**options)
        poke(self.unwrapped.ale, NEARLY_A_MILLION)
        return first


def plain_game():
    options = {"frameskip": 1, "repeat_action_probability": 0.0, "max_num_frames_per_episode": 400}
    return HeadStart(gymnasium.make("ale_py:ALE/UpNDown-v5", **options))


@pytest.mark.parametrize(
    "make",
    [
        lambda: HeadStart(framestep.make_gymnasium("up_n_down", episode_statistics=True, **OPTIONS)),
        lambda: framestep.wrap(plain_game(), episode_statistics=True, **OPTIONS),
    ],
    ids=["make_gymnasium", "wrap"],
)
def test_info_has_the_true_score_and_ales_rewards(make):
    env = make()
    env.reset(seed=1)
    _, rewards, _, _, infos = zip(*(env.step(AHEAD) for _ in REWARDS), strict=True)
    assert list(rewards) == [info["raw_reward"] for info in infos] == REWARDS
    assert infos[-1]["game"]["score"] == infos[-1]["episode"]["r"] == 1_000_000


@pytest.mark.parametrize("num_workers", [0, pytest.param(1, marks=pytest.mark.sweep)])
def test_a_vector_reports_the_true_score(num_workers):
    envs = framestep.make_vector("up_n_down", 1, num_workers=num_workers, episode_statistics=True, **OPTIONS)
    single = HeadStart(framestep.make_gymnasium("up_n_down", **OPTIONS))
    envs.reset(seed=1), single.reset(seed=1)
    envs.call("set_state", single.unwrapped.get_state())
    _, rewards, _, _, infos = zip(*(envs.step([AHEAD]) for _ in REWARDS), strict=True)
    envs.close()
    assert np.ravel(rewards).tolist() == np.ravel([info["raw_reward"] for info in infos]).tolist() == REWARDS
    assert infos[-1]["game"]["score"] == infos[-1]["episode"]["r"] == [1_000_000]


def drive(env, num_steps):
    return [env.step(AHEAD).reward for _ in range(num_steps)]


@pytest.mark.parametrize("saved_at", [90, 97])
def test_a_state_keeps_the_true_score(saved_at):
    env, other = (framestep.make("up_n_down", seed=1, **OPTIONS) for _ in range(2))
    env.reset()
    poke(env.ale, NEARLY_A_MILLION)
    drive(env, saved_at)
    other.set_state(json.loads(json.dumps(env.get_state())))
    assert drive(other, 100 - saved_at) == REWARDS[saved_at:]
    assert (other.tally.score, other.tally.raw_return) == (1_000_000, 0)


@pytest.mark.sweep
def test_evaluate_writes_the_true_score(tmp_path):
    class Driver:
        def reset(self):
            pass

        def step(self, timestep):
            return AHEAD

    summary = agents.evaluate(Driver(), tmp_path / "a.csv", games=plain_game, num_episodes=1, num_workers=0, **OPTIONS)
    assert [list(scores) for scores in summary.scores.values()] == [[1_000_000]]


def test_a_recording_of_any_release_verifies_and_has_the_true_score(tmp_path):
    with framestep.make("up_n_down", seed=1, record=tmp_path, **OPTIONS) as env:
        env.reset()
        poke(env.ale, NEARLY_A_MILLION)
        drive(env, 100)
    for path in tmp_path, pathlib.Path(__file__).parents[1] / "data/f4cba89/past_a_million.game.gz":
        [game] = recordings.load(path)
        assert [timestep.reward for timestep, _ in game.steps()][1:] == REWARDS
        assert game.score == 1_000_000
        result = run_command("replay", path)
        assert result.returncode == 0 and "1000000" in result.stdout.replace(",", ""), result
