"""Evaluation of games that are not Atari's, of composed recipes, and with recordings."""

import pathlib
import re
import zipfile

import gymnasium
import pytest
import sample_agents
from evaluating import SHORT, Dimmed, assert_recorded, rows_of
from support import run_command

from framestep import agents, processors, recipes
from framestep.agents.labels import recipe_label

ROOT = pathlib.Path(__file__).parents[3]
HERE = SHORT | {"num_workers": 0, "max_episode_frames": 60}
PLAIN = recipes.Recipe("plain", stages=[processors.SelectPicture()])


def pendulum():
    return gymnasium.make("Pendulum-v1", max_episode_steps=20)


@pytest.mark.sweep
def test_a_function_is_a_game_here_and_in_workers_and_can_be_reported(tmp_path):
    options = {"games": pendulum, "recipe": PLAIN, "num_episodes": 2}
    here = agents.evaluate("random", tmp_path / "here.csv", num_workers=0, **options)
    [(label, scores)] = here.scores.items()
    assert label.endswith(":pendulum") and scores[0] != scores[1] and here.median is None
    assert [row["frames"] for row in rows_of(tmp_path / "here.csv")] == ["20", "20"]

    def local():  # No worker can import this one, so it travels.
        return gymnasium.make("Pendulum-v1", max_episode_steps=5)

    agents.evaluate("random", tmp_path / "sent.csv", num_workers=1, **options | {"games": local})
    assert [row["frames"] for row in rows_of(tmp_path / "sent.csv")] == ["5", "5"]

    (tmp_path / "scale.csv").write_text(f"game,random,human\n{label},-100,0\n")
    report = agents.report(tmp_path / "here.csv", references=tmp_path / "scale.csv")
    assert report["random"].mean.value == pytest.approx(1 + sum(scores) / 200)


def test_a_game_with_dictionaries_goes_through_a_stage_of_ones_own(tmp_path):
    def timed():
        return gymnasium.wrappers.TimeAwareObservation(pendulum(), flatten=False)

    recipe = PLAIN.insert_after("SelectPicture", processors.MapObservation(lambda entries: entries["obs"]))
    agents.evaluate("random", tmp_path / "a.csv", games=timed, recipe=recipe, num_episodes=1, num_workers=0)
    assert [row["frames"] for row in rows_of(tmp_path / "a.csv")] == ["20"]


@pytest.mark.parametrize("num_workers", [0, pytest.param(1, marks=pytest.mark.sweep)])
def test_each_episode_is_recorded_and_its_score_is_unchanged(num_workers, tmp_path):
    agents.evaluate("random", tmp_path / "plain.csv", **HERE)
    agents.evaluate("random", tmp_path / "a.csv", record=tmp_path / "games", **HERE | {"num_workers": num_workers})
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()
    assert_recorded(tmp_path / "a.csv", tmp_path / "games")


def test_rows_without_a_recording_are_played_again_and_only_those(tmp_path):
    agents.evaluate("random", tmp_path / "a.csv", record=tmp_path / "games", **HERE | {"num_episodes": 1})
    agents.evaluate("random", tmp_path / "a.csv", **HERE)
    before = (tmp_path / "a.csv").read_bytes()
    for _ in range(2):
        agents.evaluate("random", tmp_path / "a.csv", record=tmp_path / "games", **HERE)
        assert_recorded(tmp_path / "a.csv", tmp_path / "games")
    assert (tmp_path / "a.csv").read_bytes() == before


def test_an_agent_with_its_own_processor_is_refused_entries_that_it_would_not_see(tmp_path):
    with pytest.raises(ValueError, match="would not see observe"):
        agents.evaluate(sample_agents.like_random, tmp_path / "a.csv", observe="ram", **HERE)


def test_another_trainers_model_and_a_windows_path_are_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "ppo.zip", "w") as model:
        model.writestr("policy.pth", b"weights")
    (tmp_path / "model.pt").write_bytes(b"no archive")
    for name in "ppo.zip", "model.pt":
        with pytest.raises(ValueError, match=r"no framestep checkpoint.* another trainer's model.*module:function"):
            agents.evaluate(str(tmp_path / name), tmp_path / "a.csv")
    with pytest.raises(FileNotFoundError, match=r"no checkpoint at C:\\runs\\dqn"):
        agents.evaluate(r"C:\runs\dqn", tmp_path / "a.csv")


@pytest.mark.sweep
def test_ones_own_code_is_labelled_by_what_it_does():
    def label(divisor):
        return recipe_label(recipes.get("sb3").with_wrappers(lambda environment: Dimmed(environment, divisor)))

    assert label(2) == label(2) != label(4)


def test_labels_say_what_each_game_brought(tmp_path):
    def sticky():
        return gymnasium.make("ale_py:ALE/Pong-v5", frameskip=1, repeat_action_probability=0.5)

    games = ["ALE/Alien-v5", "qbert", sticky]
    agents.evaluate("random", tmp_path / "a.csv", **HERE | {"games": games, "num_episodes": 1})
    rows = rows_of(tmp_path / "a.csv")
    assert [re.findall(r"sticky_actions=(\S+)", row["recipe"]) for row in rows] == [["0.25"], [], ["0.5"]]
    agents.evaluate("random", tmp_path / "a.csv", **HERE | {"games": "qbert"})
    with pytest.raises(ValueError, match=r"played with recipe 'dqn_zoo sticky_actions=0\.25"):
        agents.evaluate("random", tmp_path / "a.csv", **HERE | {"games": "alien"})
    with pytest.raises(ValueError, match="two games are called alien"):
        agents.evaluate("random", tmp_path / "b.csv", **HERE | {"games": "ALE/Alien-v5,alien"})
    with pytest.raises(ValueError, match="sticky_actions"):
        agents.evaluate("random", tmp_path / "b.csv", sticky_actions=0.25, **HERE | {"games": sticky})


@pytest.mark.sweep
def test_the_scripted_example_plays_from_ram_and_beats_random_play(tmp_path):
    flags = ["--games=pong,breakout,freeway", "--observe=ram", "--max_episode_frames=1500", "--num_episodes=1"]
    agent, output = "--agent=examples.scripted_agent:Scripted", tmp_path / "a.csv"
    result = run_command("evaluate", agent, *flags, "--num_workers=0", f"--output={output}", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    scores = {row["game"]: float(row["score"]) for row in rows_of(output)}
    assert scores["breakout"] > 5 and scores["freeway"] > 0 and scores["pong"] > -5
