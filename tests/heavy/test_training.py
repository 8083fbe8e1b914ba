"""Training runs: their files, their checkpoints, and going on after they were stopped or killed."""

import contextlib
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
import time
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from support import assert_refused, run_command, run_python

from framestep import agents, recipes, recordings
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
OVERRIDES = {"sticky_actions": 0.25, "max_episode_frames": 300}


def train(folder, steps, game="breakout", recipe="sb3", seed=3, overrides=OVERRIDES, device="cpu", **changes):
    settings = agents.DQNSettings(steps=steps, **SETTINGS | changes)
    options = {"settings": settings, "seed": seed, "device": device, "progress": False}
    return agents.train(game, folder, recipe=recipe, **options, **overrides)


def flags(folder, **changes):
    """The command line for the run that `train` makes."""
    run = {"environment_name": "Breakout", "recipe": "sb3", "seed": 3, "device": "cpu", "output_dir": folder}
    return ["train", *(f"--{name}={value}" for name, value in (run | SETTINGS | OVERRIDES | changes).items())]


@contextlib.contextmanager
def endless_run(folder, checkpoint_every):
    command = [sys.executable, "-m", "framestep", *flags(folder, steps=10**6, checkpoint_every=checkpoint_every)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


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


def test_the_command_trains_and_writes_its_files(finished, tmp_path):
    result = run_command(*flags(tmp_path, steps=160))
    assert result.returncode == 0, result.stderr
    assert "160/160" in result.stderr
    assert "Whole games: 2" in result.stdout
    assert_same_run(tmp_path, finished)
    assert len(Image.open(tmp_path / "learning_curve.png").getcolors(10**6)) > 10
    described = checkpoints.describe(tmp_path)
    assert (described.game, described.steps) == ("breakout", 160)
    assert described.recipe == recipes.get("sb3", additional_discount=0.99, **OVERRIDES)
    assert set(contents(tmp_path / "checkpoint.npz")) == {"header.json", "network.json"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_run_that_is_interrupted_and_killed_equals_an_unbroken_one(tmp_path):
    folder, resume = tmp_path / "broken", tmp_path / "broken" / "resume.npz"

    with endless_run(folder, checkpoint_every=10**6) as process:
        wait_until(lambda: re.search(r"\| [1-9]\d*/", process.stderr.readline()), process)  # The progress bar.
        process.send_signal(signal.SIGINT)
        assert "same command" in process.stderr.read()
        assert process.wait() == 130
    interrupted_at = checkpoints.describe(folder).steps
    assert interrupted_at > 0

    def frozen_in_a_save():
        if any(folder.glob(".resume.npz.*.partial")) and checkpoints.describe(resume).steps > interrupted_at:
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            if any(folder.glob(".resume.npz.*.partial")):
                return True
            process.send_signal(signal.SIGCONT)
        return False

    with endless_run(folder, checkpoint_every=30) as process:
        wait_until(frozen_in_a_save, process)
        with pytest.raises(RuntimeError, match="another run is training"):
            train(folder, 10**6)
    assert process.returncode == -signal.SIGKILL
    assert any(folder.glob("*.partial"))

    steps = checkpoints.describe(resume).steps + 100
    assert train(folder, steps) == train(tmp_path / "unbroken", steps)
    assert_same_run(folder, tmp_path / "unbroken")
    assert not any(folder.glob("*.partial"))


def test_ctrl_c_between_the_frames_of_one_step_loses_nothing(tmp_path, monkeypatch):
    frames, play_frame = itertools.count(1), training._play_frame

    def interrupting(*arguments):
        if next(frames) in (10, 131):  # Before and after the first update.
            signal.raise_signal(signal.SIGINT)
        return play_frame(*arguments)

    monkeypatch.setattr(training, "_play_frame", interrupting)
    run = {"steps": 60, "recipe": "dqn_zoo", "optimizer": "rmsprop"}
    for stopped_at in 2, 32:
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path / "broken", **run)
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
    games = train(tmp_path, 700, game="space_invaders", overrides={}, warmup_steps=10**6)
    recipe, settings = recipes.get("sb3"), agents.DQNSettings(warmup_steps=10**6)
    with recipe.environment("space_invaders", 3) as environment:
        agent = DQNAgent(recipe.processor(), environment.observation_spec(), 6, settings, seed=3)
        score, frames = next(agents.play(agent, environment))
    assert score >= 25
    assert score % 5 == 0
    with open(tmp_path / "scores.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[:2] == [
        ["game", "seed", "step", "score", "frames", "recipe", "format_version"],
        ["space_invaders", "3", str(agent.steps), f"{score:.0f}", str(frames), "sb3 additional_discount=0.99", "1"],
    ]
    assert len(rows) == 1 + len(games)


def test_a_discount_that_the_user_gives_is_kept(tmp_path):
    train(tmp_path / "flag", 1, overrides={"additional_discount": 1.0})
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
        ({"overrides": {"max_episode_frames": 300}}, "sticky_actions=0.25, not 0.0"),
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
        return [agent.step(first) for _ in range(500)]

    assert actions(seed=1) == actions(seed=1) != actions(seed=2)


def test_another_recipe_must_fit_the_network(finished):
    recipe = recipes.get("gymnasium", max_episode_frames=100)  # The stack is on the other axis.
    with recipe.environment("breakout", 0) as environment:
        assert next(agents.play(agents.load_agent(finished, recipe=recipe), environment)).frames == 100
    for unfit in "dqn_light", recipes.get("sb3", full_action_space=True):
        with pytest.raises(ValueError, match="does not fit"):
            agents.load_agent(finished, recipe=unfit)


def test_changed_and_damaged_checkpoints_are_refused(finished, tmp_path):
    source, path = finished / "checkpoint.npz", tmp_path / "changed.npz"
    header = json.loads(contents(source)["header.json"])
    for change, words in [
        ({"recipe": header["recipe"] | {"resize_method": "bilinear"}}, "golden hash"),
        ({"version": 3}, "version 3"),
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
    while "inner" in game:
        game = game["inner"]
    saved = game["own"]["recording"]["$plain"]
    saved.update(SavedGame.from_state(saved)._replace(snapshot=b"another format", ale_py="9.9").as_state())
    checkpoints.write(tmp_path / "resume.npz", description, members)

    with pytest.warns(RuntimeWarning, match="starts a new game.*saved with ale-py 9.9"):
        train(tmp_path, 41)  # A step without an update.
    assert learnt(tmp_path) == (network, optimizer, num_added + 2)


def test_a_stored_run_of_version_1_plays_and_goes_on(tmp_path):
    folder = shutil.copytree(pathlib.Path(__file__).parents[1] / "data" / "version_1", tmp_path / "run")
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


@pytest.mark.parametrize("compress", [False, True])
def test_a_run_from_before_its_recipes_cap_was_corrected_keeps_its_cap(compress, tmp_path):
    stored = shutil.copytree(pathlib.Path(__file__).parents[1] / "data/d71c92f/agents", tmp_path / "stored")
    iris = {"recipe": "iris", "max_episode_frames": 400, "resize_shape": (18, 18)}
    scores = stored / "iris_checkpoint.csv"
    for episodes, named in (3, {}), (4, iris):
        agents.evaluate(stored / "iris_run", scores, num_episodes=episodes, num_workers=0, **named)
    assert [row["frames"] for row in csv.DictReader(scores.read_text().splitlines())] == ["266"] * 4

    settings = agents.DQNSettings(steps=80, batch_size=2, replay_capacity=21, warmup_steps=8, compress_replay=compress)
    games = agents.train("name_this_game", stored / "iris_run", settings=settings, device="cpu", progress=False, **iris)
    assert [game.frames for game in games] == [266]
