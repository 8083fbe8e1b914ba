"""A score file's rows are reused only for the agent, the game and the code that played them."""

import functools
import itertools
import json
import pathlib
import shutil

import gymnasium
import numpy as np
import pytest
import sample_agents
import stored_score_programs
from evaluating import Dimmed, rows_of
from support import assert_refused, run_command

from framestep import agents, processors, recipes
from framestep.agents import labels
from framestep.agents.evaluation import score_file

DATA = pathlib.Path(__file__).parents[2] / "data"
ALIEN = {"games": "alien", "num_episodes": 2, "max_episode_frames": 60, "num_workers": 0}
PLAIN = recipes.Recipe("plain", stages=[processors.SelectPicture()])

AGENT = """
import pathlib, sample_agents, {library}

def build(path):
    return sample_agents.holds(int(pathlib.Path(path).read_text()) + {library}.OFFSET)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scores.csv"


def test_replaced_weights_and_modules_are_refused_and_an_edit_that_changes_no_action_is_not(path, tmp_path):
    def evaluate(weights, library, *more, offset=0):
        (tmp_path / "weights").write_text(str(weights))
        (tmp_path / f"{library}.py").write_text(f"OFFSET = {offset}")
        (tmp_path / "my_agent.py").write_text(AGENT.format(library=library))
        flags = [f"--{name}={value}" for name, value in ALIEN.items()]
        agent = "--agent=my_agent:build", "--agent_argument=path=weights"
        return run_command("evaluate", *agent, *flags, f"--output={path}", *more, cwd=tmp_path)

    assert evaluate(3, "first").returncode == 0
    before = path.read_bytes()
    assert_refused(evaluate(4, "first"), "again gave other actions", "--overwrite")
    assert_refused(evaluate(3, "second_one", "--num_episodes=3", offset=1), "again gave other actions")
    assert evaluate(2, "the_third_one", offset=1).returncode == 0
    assert path.read_bytes() == before
    assert evaluate(4, "first", "--overwrite", "--num_episodes=1").returncode == 0
    assert len(rows_of(path)) == 1
    assert evaluate(4, "first").returncode == 0


def pendulum(steps, scale):
    """Nothing but its play shows when it ends."""
    game = gymnasium.wrappers.TransformReward(gymnasium.make("Pendulum-v1"), lambda reward: reward * scale)
    step, count = game.step, itertools.count(1)
    game.step = lambda action: (*step(action)[:2], next(count) % steps == 0, False, {})
    return game


def own_game(steps, scale=1):
    return {"agent": "random", "games": lambda: pendulum(steps, scale), "recipe": PLAIN, "max_episode_frames": 99}


def own_wrapper(divisor):
    return {"agent": "random", "recipe": recipes.get("sb3").with_wrappers(lambda frames: Dimmed(frames, divisor))}


def own_stage(divisor):
    stage = processors.MapObservation(lambda picture: picture // divisor)
    return {"agent": "random", "recipe": recipes.get("sb3").insert_after("Resize", stage)}


def in_a_partial(weights):
    def build(model):
        return sample_agents.holds(model.weights)

    return {"agent": functools.partial(build, type("Model", (), {"weights": weights})())}


@pytest.mark.parametrize(
    ("program", "same", "other"),
    [
        (lambda action: {"agent": sample_agents.holds(action)}, 3, 4),
        (lambda seed: {"agent": agents.RandomAgent(4, seed), "games": "alien,qbert"}, 1, 2),
        (lambda action: {"agent": agents.Batched(lambda *_: [action] * 2, 2)}, 3, 4),
        (in_a_partial, 3, 4),
        (own_game, 20, 21),
        (functools.partial(own_game, 20), 1, 2),
        pytest.param(own_wrapper, 2, 4, marks=pytest.mark.sweep),
        pytest.param(own_stage, 2, 4, marks=pytest.mark.sweep),
    ],
    ids=["object", "object_with_memory", "batched", "partial", "games_end", "games_rewards", "wrapper", "stage"],
)
def test_changed_code_is_refused_and_the_same_code_goes_on(program, same, other, path):
    agents.evaluate(output=path, **ALIEN | program(same))
    before = rows_of(path)
    with pytest.raises(ValueError, match=r"cannot resume .*row \d.*overwrite=True"):
        agents.evaluate(output=path, **ALIEN | program(other) | {"num_episodes": 3})
    assert rows_of(path) == before
    agents.evaluate(output=path, **ALIEN | program(same) | {"num_episodes": 3})
    assert [row for row in rows_of(path) if row["episode"] != "3"] == before != rows_of(path)


def test_a_change_in_one_game_keeps_the_new_episodes_of_all_out(path):
    in_qbert = [1]

    def build(game):
        return sample_agents.holds(in_qbert[0] if game == "qbert" else 1)

    agents.evaluate(build, path, **ALIEN | {"games": "qbert"})
    in_qbert[0] = 2
    with pytest.raises(ValueError, match="playing qbert, seed 1"):
        agents.evaluate(build, path, **ALIEN | {"games": "alien,qbert", "seeds": [7]})
    assert len(rows_of(path)) == 2
    agents.evaluate(build, path, **ALIEN)  # Each game may have weights of its own.


def test_an_agent_that_cannot_repeat_itself_is_told_what_to_do(path):
    def build(num_actions):
        return agents.RandomAgent(num_actions, processor=lambda timestep: timestep)

    agents.evaluate(build, path, **ALIEN)
    with pytest.raises(ValueError, match=r"cannot repeat itself: .*`seed`.* another file"):
        agents.evaluate(build, path, **ALIEN)


def test_the_check_plays_under_a_tenth_of_the_default_episodes(path):
    steps = []

    def build():
        return sample_agents.Policy(lambda timestep: steps.append(timestep.step_type) or 0)

    options = {"games": "alien", "max_episode_frames": 100, "num_workers": 0}
    first = agents.evaluate(build, path, **options)
    played = len(steps)
    assert agents.evaluate(build, path, **options) == first
    assert 0.04 < (len(steps) - played) / played < 0.07


def test_rows_of_other_steps_are_kept_and_never_reused(path):
    def evaluate(action, step, **more):
        options = ALIEN | {"num_episodes": 1, "algorithm": "mine", "agent_arguments": {"action": action}} | more
        agents.evaluate(sample_agents.holds, path, step=step, **options)
        return [(row["step"], row["agent"][-1]) for row in rows_of(path)]

    evaluate(1, 1000)
    assert evaluate(0, np.int64(0)) == [("0", "0"), ("1000", "1")]
    assert evaluate(2, 1000, overwrite=True) == [("0", "0"), ("1000", "2")]
    for step, more, words in (
        (1000, {}, "with agent"),
        (None, {}, "it has step 0: give a step"),
        (2000, {"run": 2}, "with run '1'"),
        (2000, {"sticky_actions": 0.5, "overwrite": True}, "with recipe"),
        (2000, {"games": "qbert", "recipe": "sb3"}, "with recipe"),
    ):
        with pytest.raises(ValueError, match=words):
            evaluate(3, step, **more)


@pytest.mark.sample(every=4)
@pytest.mark.parametrize("name", stored_score_programs.programs())
def test_a_file_of_the_last_release_goes_on(name, path):
    shutil.copy(DATA / f"f4cba89/scores/{name}.csv", path)
    before, (agent, options) = rows_of(path), stored_score_programs.programs()[name]
    agents.evaluate(agent, path, **options | {"num_episodes": 3})
    rows = rows_of(path)
    assert [list(row.values())[1:5] for row in rows[:2]] == [list(row.values())[1:5] for row in before]
    assert len(rows) == 3 and len({(row["game"], *tuple(row.values())[5:10]) for row in rows}) == 1
    assert "/home" not in path.read_text()


@pytest.mark.sample(every=3)
@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("iris", {"cap_counts_reset": True}, "in 266 frames, not 0 in 400"),
        ("iris_counting_reset", {"cap_counts_reset": False}, "in 400 frames, not 0 in 266"),
        ("object", {"agent": sample_agents.holds(0)}, "again gave a score of"),
        ("arguments", {"agent_arguments": {"action": 3, "note": "other"}}, "with agent"),
        ("gray_in_place", {"recipe": "rainbow", "gray_method": "float64"}, "with recipe"),
        ("edited", {"recipe": "sb3"}, "with recipe"),
        ("own_stage", {"max_episode_frames": 500}, "with recipe"),
    ],
)
def test_an_old_file_is_refused_where_the_play_or_the_settings_differ(name, changes, words, path):
    shutil.copy(DATA / f"f4cba89/scores/{name}.csv", path)
    agent, options = stored_score_programs.programs()[name]
    with pytest.raises(ValueError, match=words):
        agents.evaluate(output=path, **{"agent": agent} | options | changes)


@pytest.mark.sweep
def test_files_of_earlier_releases_go_on(path):
    shutil.copy(DATA / "version_1/evaluation.csv", path)
    agents.evaluate("random", path, algorithm="mine", run=4, **ALIEN | {"max_episode_frames": 500, "num_episodes": 3})
    assert [rows_of(path)[0][column] for column in ("frames", "algorithm", "run")] == ["509", "mine", "4"]

    shutil.copy(DATA / "d71c92f/agents/iris_random.csv", path)
    options = ALIEN | {"recipe": "iris", "max_episode_frames": 400, "games": "name_this_game", "num_episodes": 3}
    with pytest.raises(ValueError, match="not 0 in 266"):
        agents.evaluate("random", path, **options)
    agents.evaluate("random", path, cap_counts_reset=True, **options)
    assert [row["frames"] for row in rows_of(path)] == ["400", "400", "266", "266", "266"]
    assert {row["recipe"] for row in rows_of(path)} == {"iris max_episode_frames=400 cap_counts_reset=True"}


@pytest.mark.sample(every=6)
@pytest.mark.parametrize("part", range(6))
def test_old_labels_become_those_of_their_recipes(part):
    earlier = map(json.loads, (DATA / "d71c92f/agents/recipe_labels.jsonl").read_text().splitlines())
    last = map(json.loads, (DATA / "f4cba89/scores/labels.jsonl").read_text().splitlines())
    stored = [(label, recipes.get(name, **overrides)) for name, overrides, label in list(earlier)[part::6]]
    stored += [(label, recipes.Recipe.from_dict(settings)) for label, settings in list(last)[part::6]]
    for label, recipe in stored:
        today = labels.recipe_label(recipe)
        assert score_file.current_names(2, "random", label, "random") == ("random", today, "random")
        assert labels.names_recipe(today, recipe)
        assert not labels.names_recipe(today, recipe.replace(difficulty=1))


def test_overwriting_a_step_keeps_the_rows_of_other_games(tmp_path):
    settings = {"output": tmp_path / "a.csv", "num_episodes": 1, "max_episode_frames": 40, "num_workers": 0}
    for game in "alien", "qbert", "alien":
        agents.evaluate("random", games=game, step=5, overwrite=True, **settings)
    assert sorted(row["game"] for row in rows_of(settings["output"])) == ["alien", "qbert"]
