"""Training runs: their files, their checkpoints, and going on after they were stopped or killed."""

import csv
import hashlib
import io
import itertools
import json
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from support import assert_refused, run_command, run_python
from training_support import DRAW_CURVE, no_curves  # noqa: F401

from framestep import agents, environments, processors, recipes, recordings
from framestep.agents.dqn import checkpoints, training
from framestep.agents.dqn.agent import DQNAgent
from framestep.environments.emulator.state_format import SavedGame

pytestmark = pytest.mark.heavy

# The replay wraps around, and games and lives end, within a few hundred steps.
SETTINGS = {
    "replay_capacity": 70,
    "warmup_steps": 20,
    "batch_size": 8,
    "target_update_every": 45,
    "exploration_steps": 200,
}
SMALL = {"resize_shape": (18, 18)}
OVERRIDES = {"sticky_actions": 0.25, "max_episode_frames": 300, **SMALL}
STORED = pathlib.Path(__file__).parents[1] / "data"


def train(folder, steps, game="breakout", recipe="sb3", seed=3, overrides=OVERRIDES, device="cpu", **changes):
    settings = agents.DQNSettings(steps=steps, **SETTINGS | changes)
    options = {"settings": settings, "seed": seed, "device": device, "progress": False}
    return agents.train(game, folder, recipe=recipe, **options, **overrides)


def flags(folder, **changes):
    """The command line for the run that `train` makes."""
    run = {"environment_name": "Breakout", "recipe": "sb3", "seed": 3, "device": "cpu", "output_dir": folder}
    run |= SETTINGS | OVERRIDES | {"resize_shape": "18,18"} | changes
    return ["train", *(f"--{name}={value}" for name, value in run.items())]


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(source, target, members):
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in (contents(source) | members).items():
            archive.writestr(name, data)


def assert_same_run(folder, other):
    """Weights, optimizer, replay, emulator, generators and scores are equal to the last bit."""
    ours, theirs = contents(folder / "resume.npz"), contents(other / "resume.npz")
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []
    assert (folder / "scores.csv").read_text() == (other / "scores.csv").read_text()


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A background job ignores it, and so would its children."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train(folder, 160)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_the_command_trains_and_writes_its_files(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_draw_curve", DRAW_CURVE)
    result = run_command(*flags("~", steps=160), env={"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)})
    assert result.returncode == 0, result.stderr
    assert "160/160" in result.stderr
    assert "Whole games: 2" in result.stdout
    assert_same_run(tmp_path, finished)
    assert len(Image.open(tmp_path / "learning_curve.png").getcolors(10**6)) > 10
    described = checkpoints.describe(tmp_path)
    assert (described.game, described.steps) == ("breakout", 160)
    assert described.recipe == recipes.get("sb3", additional_discount=0.99, **OVERRIDES)
    assert set(contents(tmp_path / "checkpoint.npz")) == {"header.json", "network.json"}


HANGS_IN_ITS_SECOND_SAVE = """
import itertools, os, sys
from framestep import commands
from framestep.agents.dqn import training

saves, replace = itertools.count(1), os.replace

def hanging(source, target):
    if str(target).endswith("resume.npz") and next(saves) == 2:
        print("saving", flush=True)
        sys.stdin.read()
    replace(source, target)

os.replace, training._draw_curve = hanging, lambda *_: None
commands.main(sys.argv[1:])
"""


def test_a_run_that_is_killed_while_it_saves_equals_an_unbroken_one(finished, tmp_path):
    command = [sys.executable, "-c", HANGS_IN_ITS_SECOND_SAVE, *flags(tmp_path, steps=160, checkpoint_every=30)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "saving\n"
            with pytest.raises(RuntimeError, match="another run is training"):
                train(tmp_path, 160)
        finally:
            process.kill()
    assert checkpoints.describe(tmp_path).steps == 30
    assert any(tmp_path.glob(".*.partial"))

    train(tmp_path, 160)
    assert_same_run(tmp_path, finished)
    assert not any(tmp_path.glob(".*.partial"))


def test_ctrl_c_between_the_frames_of_one_step_loses_nothing(tmp_path, monkeypatch):
    frames, play_frame = itertools.count(1), training._play_frame

    def interrupting(*arguments):
        if next(frames) in (10, 131):  # Before and after the first update.
            signal.raise_signal(signal.SIGINT)
        return play_frame(*arguments)

    monkeypatch.setattr(training, "_play_frame", interrupting)
    run = {"steps": 60, "recipe": "dqn_zoo", "optimizer": "rmsprop"}
    for stopped_at in 2, 32:
        result = run_command(*flags(tmp_path / "broken", **run))
        assert result.returncode == 130 and "same command" in result.stderr
        assert checkpoints.describe(tmp_path / "broken").steps == stopped_at
    train(tmp_path / "broken", **run)
    train(tmp_path / "unbroken", **run)
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def test_sigterm_reaches_its_handler_only_after_a_save(tmp_path, monkeypatch):
    frames, play_frame, saved_steps = itertools.count(1), training._play_frame, []

    def terminating(*arguments):
        if next(frames) == 10:
            signal.raise_signal(signal.SIGTERM)
        return play_frame(*arguments)

    monkeypatch.setattr(training, "_play_frame", terminating)
    previous = signal.signal(signal.SIGTERM, lambda *_: saved_steps.append(checkpoints.describe(tmp_path).steps))
    try:
        train(tmp_path, 60, recipe="dqn_zoo")
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert saved_steps == [2]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", [{}, {"network": "nature", "optimizer": "rmsprop"}])
def test_a_run_takes_the_gpu_and_moves_between_devices(tmp_path, kind):
    hashes = set()
    for steps, device in (30, None), (40, None), (50, "cpu"), (60, "cuda:0"):
        before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
        train(tmp_path, steps, device=device, **kind)
        assert (torch.cuda.memory_stats()["allocation.all.allocated"] > before) == (device != "cpu")
        hashes.add(checkpoints.describe(tmp_path).weights_hash)
    assert len(hashes) == 4
    assert agents.load_agent(tmp_path).network.background.device.type == "cpu"


def test_scores_are_raw_and_for_whole_games(tmp_path):
    # Without learning, the agent plays the same games under `agents.play`, which keeps its own count.
    games = train(tmp_path, 700, game="space_invaders", overrides=SMALL, warmup_steps=10**6)
    recipe, settings = recipes.get("sb3", **SMALL), agents.DQNSettings(warmup_steps=10**6)
    with recipe.environment("space_invaders", 3) as environment:
        agent = DQNAgent(recipe.processor(), environment.observation_spec(), 6, settings, seed=3)
        score, frames = next(agents.play(agent, environment))
    assert score >= 25
    assert score % 5 == 0
    with open(tmp_path / "scores.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(games)
    assert rows[0].pop("algorithm").startswith("DQN in training batch_size=8")
    assert rows[0] == {
        "game": "space_invaders",
        "seed": "3",
        "step": str(agent.steps),
        "score": f"{score:.0f}",
        "frames": str(frames),
        "recipe": "sb3 resize_shape=(18,18) additional_discount=0.99",
        "run": "3",
        "format_version": "3",
    }


def test_a_folder_of_runs_is_reported_as_it_is(finished, tmp_path):
    ours = train(shutil.copytree(finished, tmp_path / "a"), 160)
    [alone] = agents.report(tmp_path / "a").values()
    assert alone.curve.steps == tuple(game.step for game in ours)
    assert alone.scores == {"breakout": (ours[-1].score,)}

    theirs = train(tmp_path / "b", 160, seed=4)
    [both] = agents.report(tmp_path, window=100, step=100).values()
    means = tuple(np.mean([game.score for game in games if game.step <= 100]) for games in (ours, theirs))
    assert both.scores == {"breakout": means}


@pytest.mark.parametrize(("num_games", "words"), [(0, "a whole game"), (500, "the mean over 1,000 steps")])
def test_the_curve_of_a_run_without_a_game_or_with_many(finished, tmp_path, num_games, words):
    games = [training.TrainingGame(100 * (number + 1), number % 7, 400) for number in range(num_games)]
    DRAW_CURVE(tmp_path / "curve.svg", games, checkpoints.describe(finished))
    assert words in " ".join(re.findall("<!-- (.*) -->", (tmp_path / "curve.svg").read_text()))


def test_a_gymnasium_id_is_played_with_its_sticky_actions(finished, tmp_path):
    train(tmp_path, 160, game="ALE/Breakout-v5", overrides={"max_episode_frames": 300, **SMALL})
    assert_same_run(tmp_path, finished)
    with pytest.raises(ValueError, match="random number of frames"):
        train(tmp_path / "random_skip", 1, game="Breakout-v0")


def test_the_log_has_the_points_past_the_end_of_a_games_counter(tmp_path, monkeypatch):
    rewards, add = iter([999_990, -999_980]), environments.Tally.add  # As ALE gives 20 more points there.
    monkeypatch.setattr(environments.Tally, "add", lambda tally, _: [add(tally, reward) for reward in rewards])
    [game, *_] = train(tmp_path, 80, game="up_n_down")
    assert game.score == 1_000_010
    assert ",1000010," in (tmp_path / "scores.csv").read_text()


def test_the_help_offers_only_games_that_train_takes():
    assert "module:function" not in run_command("train", "--help").stdout


def test_a_discount_that_the_user_gives_is_kept(tmp_path):
    train(tmp_path / "flag", 1, overrides={"additional_discount": 1.0, **SMALL})
    train(tmp_path / "recipe", 1, recipe=recipes.get("sb3", additional_discount=0.9))
    train(tmp_path / "one", 1, recipe=recipes.get("dqn_zoo", additional_discount=1.0))
    assert checkpoints.describe(tmp_path / "one").recipe.additional_discount == 1.0
    assert checkpoints.describe(tmp_path / "flag").recipe.additional_discount == 1.0
    assert checkpoints.describe(tmp_path / "recipe").recipe.additional_discount == 0.9


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"game": "pong"}, "game='breakout', not 'pong'"),
        ({"seed": 4}, "seed=3, not 4"),
        ({"recipe": "dopamine"}, "recipe='sb3', not 'dopamine'"),
        ({"overrides": OVERRIDES | {"sticky_actions": 0}}, "sticky_actions=0.25, not 0.0"),
        ({"batch_size": 9}, "batch_size=8, not 9"),
        ({"steps": 100}, "at step 160"),
    ],
)
def test_another_run_in_a_used_folder_is_refused(finished, copy, change, words):
    with pytest.raises(ValueError, match=words):
        train(copy, **{"steps": 200} | change)
    assert_same_run(copy, finished)


def test_results_are_rebuilt_from_the_resume_file_and_never_overwritten_without_it(finished, copy):
    (copy / "scores.csv").unlink()
    (copy / "checkpoint.npz").unlink()
    train(copy, 160)
    assert_same_run(copy, finished)
    assert checkpoints.describe(copy) == checkpoints.describe(finished)

    (copy / "resume.npz").unlink()
    with pytest.raises(FileExistsError, match="another output_dir"):
        train(copy, 160)


def test_a_loaded_agent_has_the_trained_weights_and_plays_by_its_seed(finished):
    def actions(seed):
        agent = agents.load_agent(finished, seed=seed)
        saved = b"".join(array.tobytes() for array in agent.network.get_weights().values())
        assert hashlib.sha256(saved).hexdigest() == checkpoints.describe(finished).weights_hash
        with recipes.get("sb3").environment("breakout", 0) as environment:
            first = environment.reset()
        return [agent.step(first) for _ in range(300)]

    assert actions(seed=1) == actions(seed=1) != actions(seed=2)


def test_another_recipe_must_fit_the_network(finished):
    recipe = recipes.get("gymnasium", max_episode_frames=100, **SMALL)  # The stack is on the other axis.
    with recipe.environment("breakout", 0) as environment:
        assert next(agents.play(agents.load_agent(finished, recipe=recipe), environment)).frames == 100
    for unfit in "dqn_light", recipes.get("sb3", full_action_space=True, **SMALL):
        with pytest.raises(ValueError, match="does not fit"):
            agents.load_agent(finished, recipe=unfit)


def test_changed_and_damaged_checkpoints_are_refused(finished, tmp_path):
    source, path = finished / "checkpoint.npz", tmp_path / "changed.npz"
    header = json.loads(contents(source)["header.json"])
    for change, words in [
        ({"recipe": recipes.get(header["recipe"], resize_method="bilinear").to_dict()}, "golden hash"),
        ({"version": 9}, "version 9"),
        ({"settings": None}, "damaged"),
    ]:
        rewrite(source, path, {"header.json": json.dumps(header | change)})
        with pytest.raises(ValueError, match=words):
            checkpoints.describe(path)

    whole = source.read_bytes()
    middle = len(whole) // 2
    method = whole.rindex(b"PK\1\2") + 10
    unknown_method = whole[:method] + b"c" + whole[method + 1 :]
    for data in b"", whole[:middle], whole[:middle] + bytes(8) + whole[middle + 8 :], unknown_method:
        path.write_bytes(data)
        with pytest.raises(ValueError, match="damaged"):
            agents.load_agent(path)
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        agents.load_agent(tmp_path)


def test_a_pickled_array_is_never_loaded(finished, copy):
    pickled = io.BytesIO()
    np.save(pickled, np.array([1, "two"], object), allow_pickle=True)
    rewrite(finished / "resume.npz", copy / "resume.npz", {"replay_counters.npy": pickled.getvalue()})
    with pytest.raises(ValueError, match="allow_pickle"):
        train(copy, 200)


def test_without_torch_a_checkpoint_is_described_and_training_names_the_extra(finished, tmp_path):
    code = """
import sys
sys.modules["torch"] = None
from framestep import commands
from framestep.agents.dqn import checkpoints
print(checkpoints.describe(sys.argv[1]).game)
sys.exit(commands.main(["train", "--output_dir", sys.argv[2]]))
"""
    result = run_python(code, finished, tmp_path / "new")
    assert result.stdout == "breakout\n"
    assert_refused(result, "torch", "[train]")
    assert not (tmp_path / "new").exists()


def test_a_run_whose_game_another_ale_py_saved_goes_on_in_a_new_game(tmp_path):
    def learnt(folder):
        with checkpoints.read(folder / "resume.npz") as (_, members):
            return members["network"], members["learner"]["optimizer"], members["replay_counters"][2]

    train(tmp_path, 40)
    network, optimizer, num_added = learnt(tmp_path)
    with checkpoints.read(tmp_path / "resume.npz") as (description, members):
        members = {name: members[name] for name in members if name != "header"}
    game = members["environment"]
    while game["kind"] != "the emulator":
        game = game["inner"]
    game.update(SavedGame.from_state(game)._replace(snapshot=b"another format", ale_py="9.9").as_state())
    checkpoints.write(tmp_path / "resume.npz", description, members)

    with pytest.warns(RuntimeWarning, match="starts a new game.*saved with ale-py 9.9"):
        train(tmp_path, 41)  # A step without an update.
    assert learnt(tmp_path) == (network, optimizer, num_added + 2)


def test_a_stored_run_of_version_1_plays_and_goes_on(tmp_path):
    folder = shutil.copytree(STORED / "version_1", tmp_path / "run")
    weights = b"".join(array.tobytes() for array in agents.load_agent(folder).network.get_weights().values())
    assert hashlib.sha256(weights).hexdigest() == checkpoints.describe(folder).weights_hash
    settings = agents.DQNSettings(steps=20, warmup_steps=8, replay_capacity=20, batch_size=2)
    agents.train("breakout", folder, settings=settings, resize_shape=(18, 18), device="cpu", progress=False)
    assert checkpoints.describe(folder).steps == 20


def learnt_and_played(folder):
    """All of a run that does not depend on how its replay and its game are stored."""
    members = contents(folder / "resume.npz")
    return [members[name] for name in ("network.json", "learner.json", "games.json", "replay_slots.npy")]


def test_a_run_is_the_same_whenever_its_replay_is_packed(finished, tmp_path):
    for steps, compress in (50, True), (80, True), (110, False), (160, True):
        train(tmp_path, steps, compress_replay=compress)
    assert "replay_blocks_0.npy" in contents(tmp_path / "resume.npz")
    assert learnt_and_played(tmp_path) == learnt_and_played(finished)


def test_recording_changes_no_run_and_keeps_each_game_also_across_a_stop(finished, tmp_path):
    settings = [agents.DQNSettings(steps=steps, **SETTINGS) for steps in (100, 160)]
    options = {"recipe": "sb3", "seed": 3, "device": "cpu", "progress": False, "record": tmp_path / "games"}
    for each in settings:
        played = agents.train("breakout", tmp_path / "run", settings=each, **options, **OVERRIDES)
    assert learnt_and_played(tmp_path / "run") == learnt_and_played(finished)
    recorded = recordings.load(tmp_path / "games")
    assert len(played) > 1
    assert sorted((game.score, game.frames) for game in recorded) == sorted(game[1:] for game in played)


def resume(folder, game, steps, changes, **options):
    """Goes on with a stored run."""
    settings = agents.DQNSettings(steps=steps, batch_size=2, replay_capacity=21, **{"warmup_steps": 8} | changes)
    return agents.train(game, folder, settings=settings, device="cpu", progress=False, **options)


def test_a_run_from_before_its_recipes_cap_was_corrected_keeps_its_cap(tmp_path):
    stored = shutil.copytree(STORED / "d71c92f/agents", tmp_path / "stored")
    iris = {"recipe": "iris", "max_episode_frames": 400, "resize_shape": (18, 18)}
    scores = stored / "iris_checkpoint.csv"
    for episodes, named in (3, {}), (4, iris):
        agents.evaluate(stored / "iris_run", scores, num_episodes=episodes, num_workers=0, **named)
    assert [row["frames"] for row in csv.DictReader(scores.read_text().splitlines())] == ["266"] * 4

    for steps, compress in (50, False), (80, True):  # The second goes on from a file of today.
        games = resume(stored / "iris_run", "name_this_game", steps, {"compress_replay": compress}, **iris)
    assert [game.frames for game in games] == [266]


def as_trained_with_f4cba89(name):
    short = {"max_episode_frames": 200, **SMALL}
    if name == "edited":
        crop = processors.Crop(rows=(30, 200))
        return {"recipe": recipes.get("sb3", **short).insert_before("Resize", crop).without("SignReward")}
    if name == "gray_method":
        return {"recipe": "cleanrl", "gray_method": "emulator", **short}
    wrapped = recipes.get("rainbow", **short).with_wrappers(environments.Wrapper)
    return {"recipe": wrapped.insert_after("Resize", processors.MapObservation(np.fliplr))}


@pytest.mark.parametrize(
    ("name", "warmup_steps", "released"),
    [
        ("edited", 8, [(47, 1, 200), (87, 0, 200)]),
        ("gray_method", 1000, [(44, 0, 200), (87, 1, 200)]),
        ("own_code", 1000, [(49, 0, 200), (94, 0, 200)]),
    ],
)
def test_a_released_run_goes_on_under_the_same_arguments(name, warmup_steps, released, tmp_path):
    """`released` has the games that f4cba89 plays when it goes on."""
    folder, options = (
        shutil.copytree(STORED / "f4cba89/checkpoints" / name, tmp_path / "run"),
        as_trained_with_f4cba89(name),
    )
    golden_hash = checkpoints.describe(folder / "resume.npz").golden_hash
    for steps in 70, 120:
        games = resume(folder, "breakout", steps, {"warmup_steps": warmup_steps}, **options)
    assert (games, checkpoints.describe(folder).golden_hash) == (released, golden_hash)
    assert agents.evaluate(folder, tmp_path / "scores.csv", num_episodes=1, num_workers=0, **options).scores
