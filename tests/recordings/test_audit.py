"""A game fails if it breaks its recipe, and a score file passes only if a game earns each of its rows."""

import csv
import shutil

import pytest
from recording import fields_of, play, record, rewrite
from support import assert_refused, run_command

import framestep
from framestep import agents, processors, recipes, recordings
from framestep.agents.evaluation import score_file
from framestep.agents.evaluation.episodes import seeds_of
from framestep.environments.recorder import tape
from framestep.recipes.recorded import recorded
from framestep.recordings.verifying import verify

RECIPE = recipes.get("sb3", sticky_actions=0.25, max_episode_frames=200)


def restate(path, **overrides):
    """Makes the file claim another recipe, in each field that depends on it."""
    recipe = recordings.Game(path).recipe.replace(**overrides)
    ale_cap = recipe.max_episode_frames if recipe.cap_from == "reset" and recipe.cap_counts_reset else 0
    rewrite(path, recipe=recipe.to_dict(), repeat=recipe.num_action_repeats, ale_cap=ale_cap or 0)


@pytest.mark.parametrize(
    "name", ["dqn_zoo", "iris", pytest.param("sb3", marks=pytest.mark.sweep)]
)  # One for each way to count the frame limit.
def test_a_game_fails_under_another_frame_limit(name, tmp_path):
    record(tmp_path, recipe=name, max_episode_frames=60)
    [path] = tmp_path.iterdir()
    whole = path.read_bytes()
    assert verify(recordings.Game(path)).failure is None
    for limit in 40, 59, 61, None:
        path.write_bytes(whole)
        rewrite(path, recipe=fields_of(path)["recipe"] | {"max_episode_frames": limit})
        assert "frame limit" in verify(recordings.Game(path)).failure
        restate(path)
        assert verify(recordings.Game(path)).failure


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"num_action_repeats": 8}, "inside a frame skip of 8"),
        ({"sticky_actions": 0.9}, "has left the recording"),
        ({"full_action_space": True}, "its actions are the buttons"),
        ({"min_noops": 29}, "frames of no-ops, and not 29 to 30"),
        ({"max_noops": 2}, "frames of no-ops, and not 1 to 2"),
        ({"fire_reset": False}, "presses a button"),
        ({"episodic_life": False}, "a lost life ends an episode"),
    ],
)
def test_a_game_fails_under_a_recipe_that_it_was_not_played_under(overrides, words, tmp_path):
    record(tmp_path, recipe=RECIPE)
    [path] = tmp_path.iterdir()
    restate(path, **overrides)
    assert words in verify(recordings.Game(path)).failure


def test_an_agent_that_acts_on_every_frame_fails_under_a_frame_skip(tmp_path):
    recipe = recipes.get("dqn_zoo", max_episode_frames=40)
    play(recorded(recipe.environment("breakout", 1), recipe, tmp_path))
    assert "inside a frame skip of 4" in verify(recordings.load(tmp_path)[0]).failure


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("pong", {"recipe": "gymnasium", "max_episode_frames": 9}),  # Games end among their no-ops.
        ("breakout", {"recipe": "envpool", "fire_style": "before_noops", "episodic_life": True, "max_noops": 200}),
        ("backgammon", {"recipe": "ale_vector", "max_episode_frames": 40}),  # It has no NOOP.
        ("freeway", {"recipe": "envpool", "max_episode_frames": 40}),  # It has no FIRE.
        ("breakout", {"wrappers": (recipes.Noops(2, 3), recipes.Noops(1, 2, "repeat")), "max_episode_frames": 40}),
    ],
)
def test_unusual_openings_pass(game, settings, tmp_path):
    record(tmp_path, game, 3, **{"max_episode_frames": 200} | settings)
    assert [verify(game, from_seed=True).failure for game in recordings.load(tmp_path)] == [None] * 3


def evaluate(folder, recipe=RECIPE, agent="random", **settings):
    settings = {"games": "breakout", "seeds": [3], "num_episodes": 1, "num_workers": 0, "progress": False} | settings
    agents.evaluate(agent, folder / "mine.csv", recipe=recipe, record=folder / "games", **settings)


@pytest.fixture(scope="module")
def evaluation(tmp_path_factory):
    evaluate(folder := tmp_path_factory.mktemp("evaluation"), algorithm="Mine", run=2, step=500)
    return folder


@pytest.fixture
def folder(evaluation, tmp_path):
    return shutil.copytree(evaluation, tmp_path / "copy")


def audit(folder):
    return run_command("replay", folder / "games", f"--scores={folder / 'mine.csv'}")


def assert_row_fails(folder, words=""):
    result = audit(folder)
    [line] = [line for line in result.stdout.splitlines() if line.startswith("FAILED: row 2 (")]
    assert result.returncode == 1 and words in line


def change_cells(folder, **cells):
    [row] = csv.DictReader((folder / "mine.csv").read_text().splitlines())
    with open(folder / "mine.csv", "w", newline="") as file:
        csv.writer(file).writerows([row, (row | cells).values()])


def claim_row(folder, path):
    """Writes the row's cells into a game's file."""
    [row] = score_file.read(folder / "mine.csv")
    path.write_bytes(tape.with_row(path.read_bytes(), row.cells()))


def test_an_evaluation_passes_and_its_game_knows_its_row(folder):
    result = audit(folder)
    assert result.returncode == 0 and result.stdout.endswith(f"1 of 1 rows of {folder / 'mine.csv'} are earned\n")
    [game] = recordings.load(folder / "games")
    assert [game.row[name] for name in ("algorithm", "run", "step", "seed", "episode")] == ["Mine", "2", 500, 3, 1]
    change_cells(folder, algorithm="MINE ", run="2.0", frames="200.0")  # As a spreadsheet may save them.
    assert audit(folder).returncode == 0


OTHER_CELLS = {
    "game": "pong",
    "seed": 4,
    "episode": 2,
    "score": 30,
    "frames": 199,
    "recipe": "sb3 max_episode_frames=200",
    "agent": "other",
    "algorithm": "Other",
    "run": 1,
    "step": 400,
    "checksum": "1_00000000_00000000",
}
PROVEN_BY_PLAY = "game", "seed", "episode", "score", "frames", "recipe"


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("column", OTHER_CELLS)
def test_a_row_fails_if_any_cell_is_changed(column, folder):
    assert recordings.load(folder / "games")[0].row.keys() == OTHER_CELLS.keys()
    change_cells(folder, **{column: OTHER_CELLS[column]})
    assert_row_fails(folder, "no game was recorded with these cells")
    if column in PROVEN_BY_PLAY:
        claim_row(folder, path := next((folder / "games").iterdir()))
        assert_row_fails(folder, path.name)


def moved(events, kind, place, by):
    """`events`, with one value changed in the last event of a kind."""
    event = [event for event in events if event[0] == kind][-1]
    event[place] = [event[place][0] + by] if isinstance(event[place], list) else event[place] + by
    return events


OTHER_FIELDS = {
    "format": [lambda _: "other"],
    "version": [lambda _: 1, lambda _: 3],
    "game": [lambda _: "pong"],
    "recipe": [lambda recipe: recipe | {"name": "cleanrl"}, lambda recipe: recipe | {"stages": recipe["stages"][:-1]}],
    "own_stages": [lambda _: True],
    "repeat": [lambda _: 2],
    "actions": [lambda actions: actions[::-1], lambda actions: [*actions, 5]],
    "ale_cap": [lambda _: 0, lambda _: 201],
    "finished": [lambda _: False],
    "score": [lambda score: score + 1],
    "raw_return": [lambda score: score + 1],
    "seed": [lambda seed: seed + 1, lambda _: None],
    "row": [lambda _: None, lambda row: row | {"step": None}],
    "start": [lambda start: start | {"moves": [1, *start["moves"]]}],
    "events": [
        lambda events: moved(events, "first", 1, -4),
        lambda events: moved(events, "first", 2, 1),
        lambda events: moved(events, "first", 3, 1),
        lambda events: moved(events, "last", 3, 2),
        lambda events: moved(events, "check", 2, 1),
        lambda events: [*events, ["call", events[-1][1], ["setRAM", 0, 0]]],
    ],
    "buttons": [lambda buttons: buttons[:3] + buttons[:2:-1]],
    "holds": [lambda holds: [holds[0] + 1, *holds[1:]], lambda holds: [*holds[:-2], holds[-2] + 1, holds[-1] - 1]],
}


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("field", OTHER_FIELDS)
def test_a_row_fails_if_any_field_of_its_game_is_changed(field, folder):
    [path] = (folder / "games").iterdir()
    whole = path.read_bytes()
    assert fields_of(path).keys() == OTHER_FIELDS.keys()
    for change in OTHER_FIELDS[field]:
        path.write_bytes(whole)
        rewrite(path, **{field: change(fields_of(path)[field])})
        assert_row_fails(folder)


def forge(folder, env, **settings):
    """Puts the game of `env` in the place of the row's own, and makes the row and the file agree."""
    [path] = (folder / "games").iterdir()
    path.unlink()
    _, [tally] = play(env, **settings)
    [path] = (folder / "games").iterdir()
    change_cells(folder, score=tally.score, frames=tally.frames)
    claim_row(folder, path)
    rewrite(path, seed=seeds_of("breakout", 3, 1).game)
    return path


def test_a_game_from_a_luckier_seed_earns_no_row(folder):
    path = forge(folder, framestep.make("breakout", recipe=RECIPE, seed=0, record=folder / "games"))
    assert verify(recordings.Game(path)).failure is None
    assert_row_fails(folder, "fails its replay")
    assert "is not the game of its seed" in audit(folder).stdout


def test_a_game_that_was_changed_through_ale_earns_no_row(folder):
    env = framestep.make("breakout", recipe=RECIPE, seed=seeds_of("breakout", 3, 1).game, record=folder / "games")
    forge(folder, env, before_step=lambda step: step == 3 and env.ale.setRAM(77, 9))
    assert_row_fails(folder, "was changed by setRAM")


def test_a_game_earns_one_row_and_a_game_without_its_row_is_named(folder):
    header, row = (folder / "mine.csv").read_text().splitlines(keepends=True)
    (folder / "mine.csv").write_text(header + row + row)
    result = audit(folder)
    assert result.returncode == 1 and "FAILED: row 3 (Mine, run 2, step 500, breakout, seed 3, " in result.stdout
    (folder / "mine.csv").write_text(header + row)
    evaluate(folder, algorithm="Mine", run=2, step=600)
    (folder / "mine.csv").write_text(header + row)
    result = audit(folder)
    assert result.returncode == 0 and "for a row that this file lacks: 1" in result.stdout


def darken(timestep):
    return timestep._replace(observation=timestep.observation // 2)


def short_repeat():
    return processors.Sequential(processors.SelectPicture(), processors.ActionRepeat(3, 2), processors.MaxPool())


@pytest.mark.sample(every=3)
@pytest.mark.parametrize(
    "recipe",
    [
        RECIPE.insert_after("Resize", darken),
        recipes.Recipe("mine", pipeline=short_repeat, max_noops=5, fire_reset=True, max_episode_frames=60),
        RECIPE.without("SignReward").replace(mode=8, difficulty=1),
    ],
)
def test_an_evaluation_under_the_users_recipe_passes(recipe, tmp_path):
    evaluate(tmp_path, recipe)
    result = audit(tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.sweep
@pytest.mark.parametrize("name", recipes.names())
def test_an_evaluation_passes_under_every_recipe(name, tmp_path):
    evaluate(tmp_path, recipes.get(name, max_episode_frames=140))
    result = audit(tmp_path)
    assert result.returncode == 0, result.stdout


def test_what_cannot_be_audited_is_refused(folder):
    scores = f"--scores={folder / 'mine.csv'}"
    assert_refused(run_command("replay", folder, scores, "--output=a.gif"), "--output")
    change_cells(folder, format_version=2)
    assert_refused(audit(folder), "format_version")
    (folder / "mine.csv").write_text("")
    assert_refused(audit(folder), "has no rows")
