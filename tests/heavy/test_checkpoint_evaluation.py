"""Evaluating what `train` wrote."""

import pathlib
import re
import shutil
import statistics

import pytest
from evaluating import play_job, results_in, rows_of
from support import assert_refused, run_command, run_python

import framestep
from framestep import agents, processors, recipes
from framestep._internal import states
from framestep.agents.dqn import checkpoints

pytestmark = pytest.mark.heavy


def train(folder, game="alien", seed=1, epsilon=0.5):
    settings = agents.DQNSettings(steps=30, warmup_steps=20, replay_capacity=50, evaluation_epsilon=epsilon)
    options = {"settings": settings, "seed": seed, "device": "cpu", "progress": False}
    agents.train(game, folder, recipe="sb3", max_episode_frames=700, **options)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


def test_a_checkpoint_brings_its_game_and_recipe(run, tmp_path):
    path = tmp_path / "scores.csv"
    result = run_command("evaluate", f"--agent={run}", f"--output={path}", "--num_episodes=3", "--num_workers=1")
    assert result.returncode == 0, result.stderr
    assert re.search(r"^alien +3 ", result.stdout, re.MULTILINE)
    described = checkpoints.describe(run)
    assert {(row["agent"], row["recipe"]) for row in rows_of(path)} == {
        (f"checkpoint {described.weights_hash[:12]} epsilon=0.5", "sb3 max_episode_frames=700 additional_discount=0.99")
    }
    # The last game again, alone and in this process.
    alone = play_job(run / checkpoints.FILE_NAME, described.recipe, "alien", 1, 3)
    assert results_in(path)[2] == ("alien", "1", "3", f"{alone.score:.0f}", str(alone.frames))

    with pytest.raises(ValueError, match="was played with agent 'checkpoint"):
        agents.evaluate(train(tmp_path / "other", seed=2), path)


def test_the_saved_network_is_what_plays(tmp_path):
    with checkpoints.read(train(tmp_path, "freeway", epsilon=0.0)) as (description, members):
        weights = states.decode(members["network"])
    scores = []
    for action in range(3):  # Rest, up and down.
        last_bias = list(weights.values())[-1]
        last_bias[:] = 0
        last_bias[-3 + action] = 1e6
        checkpoints.write(tmp_path / checkpoints.FILE_NAME, description, {"network": states.encode(weights)})
        scores.append(play_job(tmp_path, description.recipe, "freeway").score)
    assert scores[0] == scores[2] == 0 < scores[1]


def test_another_recipe_needs_the_flag(run, tmp_path):
    path = tmp_path / "scores.csv"
    command = "evaluate", f"--agent={run}", f"--output={path}", "--num_episodes=1", "--num_workers=0"
    assert_refused(run_command(*command, "--recipe=dqn_zoo"), "'sb3 ", "'dqn_zoo'", "allow_other_recipe")
    with pytest.raises(ValueError, match=r"sticky_actions=0\.25"):
        agents.evaluate(run, path, sticky_actions=0.25)
    with pytest.raises(ValueError, match=r"sticky_actions=0\.25"):
        agents.evaluate(run, path, games="ALE/Alien-v5")
    assert not path.exists()
    result = run_command(*command, "--recipe=dqn_zoo", "--max_episode_frames=200", "--allow_other_recipe")
    assert result.returncode == 0, result.stderr
    [row] = rows_of(path)
    assert row["recipe"] == "dqn_zoo max_episode_frames=200"
    assert 200 < int(row["frames"]) <= 230  # With the no-ops.


def test_the_recipe_as_it_was_given_to_train_needs_no_flag(run, tmp_path):
    recipe = recipes.get("sb3", max_episode_frames=700)
    assert list(agents.evaluate(run, tmp_path / "a.csv", recipe=recipe, num_episodes=1, num_workers=0).scores) == [
        "alien"
    ]


def test_what_the_network_cannot_play_is_refused(run, tmp_path):
    with pytest.raises(ValueError, match="plays alien only"):
        agents.evaluate(run, tmp_path / "a.csv", games="pong")
    with pytest.raises(RuntimeError, match="does not fit the pictures"):
        agents.evaluate(run, tmp_path / "a.csv", num_stacked_frames=2, allow_other_recipe=True, num_workers=0)


@pytest.fixture(scope="module")
def runs(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    shutil.copytree(run, folder / "alien" / "first")
    train(folder / "alien" / "second", seed=2)
    train(folder / "qbert", "qbert")
    train(folder / "greedy", epsilon=0.25)
    return folder


def test_a_folder_of_runs_is_scored_as_each_run_alone_and_reported(runs, tmp_path):
    path = tmp_path / "all.csv"
    with pytest.warns(UserWarning, match="no run of pong"):
        assert list(agents.evaluate(runs, path, games="qbert,pong", num_episodes=1, num_workers=0)) == ["qbert"]
    result = run_command("evaluate", f"--agent={runs}", f"--output={path}", "--num_episodes=2", "--num_workers=0")
    assert result.returncode == 0, result.stderr
    alone = [
        statistics.fmean(
            agents.evaluate(run, tmp_path / f"{run.name}.csv", num_episodes=2, num_workers=0).scores["alien"]
        )
        for run in (runs / "alien" / "first", runs / "alien" / "second")
    ]
    assert re.search(rf"^alien/second +alien +2 +{alone[1]:.1f} ", result.stdout, re.MULTILINE)
    report = agents.report([path, tmp_path / "first.csv"])  # An episode that is in both counts once.
    name = "DQN steps=30 replay_capacity=50 warmup_steps=20 evaluation_epsilon={}".format
    assert set(report) == {name(0.5), name(0.25)}
    assert report[name(0.5)].scores["alien"] == tuple(alone)


def test_runs_that_one_name_would_mix_up_are_refused(runs, tmp_path):
    with pytest.raises(ValueError, match="alien/first and greedy would both be run 1 of 'mine' in alien"):
        agents.evaluate(runs, tmp_path / "a.csv", algorithm="mine")


def test_a_loaded_agent_plays_here_and_torch_is_left_as_it_was(run, tmp_path):
    import torch

    agent, recipe = agents.load_agent(run, seed=1), checkpoints.describe(run).recipe
    torch.set_num_threads(2)
    before = torch.get_rng_state()
    result = agents.evaluate(agent, tmp_path / "a.csv", games="alien", recipe=recipe, num_episodes=1)
    assert result.scores["alien"][0] > 0
    assert torch.equal(torch.get_rng_state(), before) and torch.get_num_threads() == 2


def test_the_seed_that_waits_for_a_gpu_stays_the_callers(tmp_path):
    import torch

    torch.manual_seed(42)
    waiting = [kind._lazy_seed_tracker.get_calls() for kind in (torch.cuda, torch.xpu)]
    assert any(waiting[0]) or torch.cuda.is_initialized()
    agents.evaluate(
        "sample_agents:late_torch", tmp_path / "a.csv", num_episodes=1, max_episode_frames=99, num_workers=0
    )
    assert [kind._lazy_seed_tracker.get_calls() for kind in (torch.cuda, torch.xpu)] == waiting
    assert torch.initial_seed() == 42


def test_a_policy_that_samples_with_torch_resumes_and_leaves_the_trainer_alone(tmp_path):
    import torch

    def act(observations, first):
        assert torch.get_num_threads() == 2
        return torch.multinomial(torch.ones(len(first), 18), 1)[:, 0]

    torch.set_num_threads(2)
    before, options = torch.get_rng_state(), {"games": "alien", "max_episode_frames": 500, "num_workers": 0}
    for count in 2, 4:
        agents.evaluate(agents.Batched(act, 3), tmp_path / "a.csv", num_episodes=count, **options)
    assert len(rows_of(tmp_path / "a.csv")) == 4
    assert torch.equal(torch.get_rng_state(), before)


def test_replay_takes_a_tensor_as_an_action():
    import torch

    env = framestep.make("pong", seed=1)
    replay = agents.Replay(10, env.observation_spec(), processors.FrameStack(4))
    replay.add(env.reset(), torch.tensor(3))
    assert replay.get_state()["replay_slots"]["action"].tolist() == [3]


def test_an_agent_that_imports_torch_late_is_repeatable():
    code = """
import sys
sys.path.insert(0, sys.argv[1])
from framestep import recipes
from evaluating import play_job
job = "sample_agents:late_torch", recipes.get("dqn_zoo", max_episode_frames=1000), "alien"
print("torch" in sys.modules, play_job(*job) == play_job(*job))
"""
    assert run_python(code, pathlib.Path(__file__).parents[1]).stdout == "False True\n"
