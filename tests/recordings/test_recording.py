"""What `record=` writes gives back what the agent saw, whatever happens to the environment."""

import copy
import errno
import json
import pickle
import signal

import numpy as np
import pytest
from ale_py import roms
from dm_env import StepType
from recording import assert_same_steps, play, record
from support import ScriptedGame, run_command, run_python

import framestep
from framestep import environments, processors, recipes, recordings
from framestep.environments.recorder import tape
from framestep.recipes.recorded import recorded, skipping_unrecorded_games
from framestep.recordings.verifying import verify

SHORT = {"max_episode_frames": 60}


def assert_recorded(folder, games, tallies=None):
    """With `tallies`, the games must also pass as played under their recipe."""
    loaded = recordings.load(folder)
    assert len(loaded) == len(games)
    for index in reversed(range(len(games))):
        assert_same_steps(loaded[index].steps(), games[index])
    if tallies:
        assert [(game.score, game.frames) for game in loaded] == [(tally.score, tally.frames) for tally in tallies]
        assert [verify(game, from_seed=True).failure for game in loaded] == [None] * len(games)


def finish(env, steps, timestep):
    """Plays on to the game's end, and adds to `steps`."""
    while not (timestep.last() and env.ending.ends_game):
        steps.append((timestep, None if timestep.last() else len(steps) % 4))
        timestep = env.step(steps[-1][1] or 0)
    return [*steps, (timestep, None)]


def begin(env, count):
    steps, timestep = [], env.reset()
    for step in range(count):
        steps.append((timestep, None if timestep.last() else step % 3))
        timestep = env.step(step % 3)
    return steps, timestep


@pytest.mark.sample(every=12)
@pytest.mark.parametrize("recipe", recipes.names())
def test_every_recipe_replays_what_the_agent_saw_and_plays_as_without_recording(recipe, tmp_path):
    settings = {"recipe": recipe, "seed": 2, "max_episode_frames": 260}  # Random play loses a life in that time.
    with framestep.make("breakout", record=tmp_path, **settings) as env:
        games, tallies = play(env, 2)
    assert_recorded(tmp_path, games, tallies)
    assert [game.seed for game in recordings.load(tmp_path)] == [2, None]
    assert_same_steps(games[0], play(framestep.make("breakout", **settings))[0][0])


@pytest.mark.sample(every=104)
@pytest.mark.parametrize("game", environments.games())
def test_each_game_replays_on_its_own_within_the_limit_on_size(game, tmp_path):
    settings = {"recipe": "gymnasium", "max_episode_frames": 120}
    assert_recorded(tmp_path, *play(framestep.make(game, seed=1, record=tmp_path, **settings), 2))
    assert max(path.stat().st_size for path in tmp_path.iterdir()) < 16_000


@pytest.mark.sweep
def test_freeway_whose_start_depends_on_the_game_before(tmp_path):
    games = record(tmp_path, "freeway", 3, max_noops=0, max_episode_frames=100)
    assert len({steps[20][0].observation.tobytes() for steps in games}) > 1
    assert_recorded(tmp_path, games)


@pytest.mark.sweep
@pytest.mark.parametrize("recipe", ["sb3", "bbf", "envpool_lives", "cleanrl", "diamond", "dqn_zoo"])
def test_caps_around_a_lost_life_and_in_the_opening_after_it(recipe, tmp_path):
    env = framestep.make("breakout", recipe=recipe, seed=1, episodic_life=True, max_episode_frames=300)
    first_life = next(n for n, (timestep, _) in enumerate(play(env)[0][0]) if timestep.last())
    for cap in range(4 * first_life, 4 * first_life + 60, 11):
        settings = {"recipe": recipe, "episodic_life": True, "max_episode_frames": max(cap, 140)}
        folder = tmp_path / str(cap)
        assert_recorded(folder, *play(framestep.make("breakout", seed=1, record=folder, **settings)))


def test_a_game_that_ends_during_the_reset_after_a_lost_life_is_finished(tmp_path):
    env = framestep.make("breakout", recipe="sb3", seed=1)
    _, timestep = begin(env, 0)
    while not timestep.last():
        timestep = env.step(0)
    cap = env.tally.frames + 6
    env = framestep.make("breakout", recipe="sb3", seed=1, max_episode_frames=cap, record=tmp_path)
    steps, timestep = begin(env, 0)
    while not timestep.last():
        steps.append((timestep, 0))
        timestep = env.step(0)
    assert recordings.load(tmp_path) == []
    env.reset()
    assert_recorded(tmp_path, [[*steps, (timestep, None)]], [environments.Tally(0, cap)])
    *_, (last, _) = recordings.load(tmp_path)[0].steps(whole_games=True)
    assert (last.step_type, last.discount) == (StepType.LAST, 1)


@pytest.mark.parametrize("repeat", [1, 4, 9])
def test_a_step_takes_under_a_byte_with_all_actions_at_random(repeat, tmp_path):
    record(tmp_path, recipe="dreamerv3", num_action_repeats=repeat, **SHORT)
    game = tape.Tape.unpack(next(tmp_path.iterdir()).read_bytes())
    short, random = len(game.pack()), np.random.default_rng(0)
    game.buttons = bytearray(random.integers(18, size=27_000, dtype=np.uint8).repeat(repeat).data)
    game.events += [tape.Check(frame, int(random.integers(2**32))) for frame in range(512, 27_000 * repeat, 512)]
    assert short < 16_000 and len(game.pack()) - short < 27_000


@pytest.mark.sample(every=2)
@pytest.mark.parametrize(
    "recipe",
    [
        lambda: recipes.get("sb3", observe=("action", "reward", "ram", "lives")),
        lambda: recipes.Recipe(
            wrappers=(recipes.Noops(1, 5), recipes.Lives(), recipes.Observe("action", "reward", "ram", "lives")),
            stages=(processors.SelectPicture(), processors.OnKey("observation", processors.ActionRepeat(3, 2))),
        ),
    ],
)
def test_what_is_observed_beside_the_picture_comes_back(recipe, tmp_path):
    assert_recorded(tmp_path, record(tmp_path, recipe=recipe(), max_episode_frames=180))


def test_an_agent_that_holds_its_own_pipeline(tmp_path):
    recipe = recipes.get("sb3", max_episode_frames=180)
    frames = recorded(recipe.environment("breakout", 1), recipe, tmp_path)
    assert_recorded(tmp_path, *play(environments.ProcessedEnvironment(frames, recipe.processor())))


@pytest.mark.parametrize("stop", ["reset", "reseed", "close"])
def test_a_game_that_is_cut_short_is_kept_as_unfinished(stop, tmp_path):
    env = framestep.make("breakout", seed=1, record=tmp_path, **SHORT)
    steps, latest = begin(env, 9)
    env.reseed(3) if stop == "reseed" else getattr(env, stop)()
    assert_recorded(tmp_path, play(env)[0])
    cut, whole = recordings.load(tmp_path, unfinished=True)
    assert (cut.finished, whole.finished) == (False, True)
    assert_same_steps(cut.steps(), [*steps, (latest._replace(step_type=StepType.LAST), None)])


@pytest.mark.parametrize(("recipe", "pipeline"), [("pacman", None), ("dqn_zoo", 3)])
def test_an_unfinished_game_ends_on_its_last_whole_step_as_the_agent_would_see_it(recipe, pipeline, tmp_path):
    with framestep.make("breakout", recipe=recipe, seed=1, record=tmp_path) as env:
        begin(env, 20)
    pipeline = pipeline and recipes.get(recipe, num_action_repeats=pipeline)
    *steps, (last, action) = recordings.load(tmp_path, unfinished=True)[0].steps(pipeline)
    assert (len(steps), action) == (26 if pipeline else 20, None)
    assert last[:3] == (StepType.LAST, 0, 0.99 if pipeline else 1)


def test_a_game_has_its_true_score_past_the_end_of_the_counter(tmp_path):
    env = framestep.make("breakout", seed=1, record=tmp_path, **SHORT)
    counters = {3: (9, 0x99), 6: (0, 1)}

    def move_counter(step):
        for index, value in zip((76, 77), counters.get(step, ()), strict=False):
            env.ale.setRAM(index, value)

    games, [tally] = play(env, before_step=move_counter)
    assert_recorded(tmp_path, games, [tally])
    assert verify(recordings.load(tmp_path)[0]).score == tally.score == 1001


def test_only_the_first_game_of_an_untouched_console_has_a_seed(tmp_path):
    env = framestep.make("breakout", record=tmp_path, max_episode_frames=40)
    for seed, touch in (None, env.render), (5, env.render), (None, env.render), (6, lambda: env.ale.act(1)):
        if seed:
            env.reseed(seed)
        touch()
        play(env)
    games = recordings.load(tmp_path)
    assert [game.seed for game in games] == [None, 5, None, None]
    assert verify(games[1], from_seed=True).failure is None


@pytest.mark.parametrize("seed", [5, pytest.param(None, marks=pytest.mark.sweep)])
def test_a_restored_game_is_recorded_whole_without_the_steps_that_were_undone(seed, tmp_path):
    recipe = recipes.get("sb3", sticky_actions=0.25, max_episode_frames=260)
    env = framestep.make("breakout", recipe=recipe, seed=1, record=tmp_path / "a")
    steps, _ = begin(env, 40)
    state = json.loads(json.dumps(env.get_state()))
    for _ in range(9):
        env.step(3)
    other = framestep.make("breakout", recipe=recipe, record=tmp_path / "b")
    for restored, folder in (env, "a"), (other, "b"):
        game = finish(restored, list(steps), restored.set_state(state, seed=seed))
        assert_recorded(tmp_path / folder, [game])
        assert len(list((tmp_path / folder).iterdir())) == 1
    unrecorded = framestep.make("breakout", recipe=recipe)
    assert_same_steps(finish(unrecorded, list(steps), unrecorded.set_state(state, seed=seed)), game)


def test_a_state_that_lacks_its_game_or_is_damaged_is_refused_and_the_recording_goes_on(tmp_path):
    unrecorded, env = (framestep.make("breakout", seed=1, record=folder, **SHORT) for folder in (None, tmp_path))
    begin(unrecorded, 5)
    steps, latest = begin(env, 9)
    text = json.dumps(env.get_state())
    with pytest.raises(ValueError, match="saved without recording"):
        env.set_state(unrecorded.get_state())
    emptied = '"tape": "', '"tape": "", "rest": "'
    for old, new in emptied, ('"tape": "H4sIA', '"tape": "H4sIB'), ('"moves": [', '"moves": [1, '):
        with pytest.raises(ValueError, match="use it as it was saved"):
            env.set_state(json.loads(text.replace(old, new)))
    assert_recorded(tmp_path, [finish(env, steps, latest)])


def test_a_resumed_run_can_skip_the_game_that_began_without_recording(tmp_path):
    unrecorded, env = (framestep.make("breakout", seed=1, record=folder, **SHORT) for folder in (None, tmp_path))
    begin(unrecorded, 5)
    with skipping_unrecorded_games():
        latest = env.set_state(unrecorded.get_state())
    finish(env, [], latest)
    assert_recorded(tmp_path, play(env)[0])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_records_its_own_game(duplicate, tmp_path):
    env = framestep.make("breakout", seed=1, record=tmp_path, **SHORT)
    steps, latest = begin(env, 9)
    twin = duplicate(env)
    second = finish(twin, [*steps, (latest, 3)], twin.step(3))
    assert_recorded(tmp_path, [finish(env, steps, latest), second])


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("change", ["setRAM", "act", "reset_game", "restoreState", "setMode", "setDifficulty"])
def test_changes_through_ale_are_replayed(change, tmp_path):
    env = framestep.make("breakout", recipe="gymnasium", seed=1, record=tmp_path, **SHORT)
    env.reset()
    known = {"setRAM": (57, 2), "act": (3, 0.5), "restoreState": (env.ale.cloneState(),), "setMode": (8,)}
    arguments = (known | {"reset_game": (), "setDifficulty": (1,)})[change]
    games, _ = play(env, 2, before_step=lambda step: step == 3 and getattr(env.ale, change)(*arguments))
    assert_recorded(tmp_path, games)


def test_what_cannot_be_recorded_through_ale_is_refused(tmp_path):
    env = framestep.make("breakout", seed=1, record=tmp_path)
    with pytest.raises(RuntimeError, match="loading a ROM"):
        env.ale.loadROM(roms.get_rom_path("breakout"))
    env.ale.setFloat("repeat_action_probability", 0.5)
    with pytest.raises(RuntimeError, match="settings were changed"):
        env.reseed(1)


def test_a_game_with_a_lost_move_is_kept_up_to_there_and_its_end_raises_once(tmp_path):
    env = framestep.make("breakout", seed=1, record=tmp_path, **SHORT)
    steps, latest = begin(env, 9)
    env.ale.history.hand_over()
    env.ale.history.buttons.append(0)  # As when Ctrl-C comes between noting a frame and playing it.
    with pytest.raises(RuntimeError, match="not recorded to its end, since a step was interrupted"):
        finish(env, [], latest)
    assert env.step(0).last()
    [cut] = recordings.load(tmp_path, unfinished=True)
    assert_same_steps(cut.steps(), [*steps, (latest._replace(step_type=StepType.LAST), None)])
    assert (cut.finished, cut.score) == (False, 0)
    assert_recorded(tmp_path, play(env)[0])


def test_what_cannot_be_replayed_is_refused_at_once(tmp_path):
    class Mine(environments.Wrapper):
        pass

    with pytest.raises(ValueError, match="own wrapper Mine"):
        framestep.make("breakout", recipe=recipes.get("sb3").with_wrappers(Mine), record=tmp_path)
    with pytest.raises(ValueError, match="put it last"):
        framestep.make("breakout", wrappers=(recipes.Observe("action"), recipes.Noops(1, 5)), record=tmp_path)
    with pytest.raises(ValueError, match="Atari game"):
        framestep.make(ScriptedGame, record=tmp_path)
    for folder in True, "":
        with pytest.raises(ValueError, match="path of a folder"):
            framestep.make("breakout", record=folder)
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"cannot record into the folder .*file"):
        framestep.make("breakout", record=tmp_path / "file")


class RandomRepeat(processors.ActionRepeat):
    def __init__(self, draw):
        super().__init__()
        self.draw = draw

    def __call__(self, timestep):
        if not self.count:
            self.num_repeats = self.draw(timestep)
        return super().__call__(timestep)


def test_a_stage_that_repeats_at_random_is_refused_and_one_that_goes_by_the_image_is_replayed(tmp_path):
    def under(draw):
        return recipes.get("dopamine", **SHORT).replace_stage("ActionRepeat", RandomRepeat(draw))

    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match="RandomRepeat"):
        framestep.make("breakout", recipe=under(lambda _: int(random.integers(2, 5))), record=tmp_path)
    recipe = under(lambda timestep: 2 + int(timestep.observation.sum()) // 7 % 3)
    [steps] = record(tmp_path, "pong", recipe=recipe)
    [game] = recordings.load(tmp_path)
    assert_same_steps(game.steps(recipe), steps)


def test_the_trial_of_the_users_stages_leaves_the_run_as_it_is(tmp_path):
    def run(folder):
        random = np.random.default_rng(0)

        def noisy(timestep):
            return timestep._replace(observation=timestep.observation + np.uint8(random.integers(9)))

        return record(folder, recipe=recipes.get("sb3", max_episode_frames=60).insert_after("Resize", noisy))[0]

    assert_same_steps(run(tmp_path), run(None))


def test_a_game_keeps_the_sticky_actions_of_its_gymnasium_id(tmp_path):
    assert_recorded(tmp_path, record(tmp_path, "ALE/Breakout-v5", **SHORT))
    assert recordings.load(tmp_path)[0].recipe.sticky_actions == 0.25


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    record("~/games", max_episode_frames=40)
    [game] = recordings.load("~/games")
    assert game.path.parent == tmp_path / "games"
    assert recordings.Game(f"~/games/{game.path.name}").frames == game.frames
    assert run_command("replay", "~/games", "--output=~/a.gif").returncode == 0
    assert (tmp_path / "a.gif").exists()


@pytest.mark.sweep
def test_a_kill_loses_no_finished_game(tmp_path):
    program = """
import os, sys, framestep
env = framestep.make("breakout", seed=1, record=sys.argv[1], max_episode_frames=100)
for _ in range(2):
    while not env.step(1).last():
        pass
os.kill(os.getpid(), 9)
"""
    assert run_python(program, tmp_path).returncode == -signal.SIGKILL
    assert [len(list(game.steps())) for game in recordings.load(tmp_path)] == [26, 26]


def test_on_a_full_disk_the_step_raises_until_its_game_is_written(tmp_path):
    resource = pytest.importorskip("resource")
    env, twin = (framestep.make("breakout", seed=1, record=folder, **SHORT) for folder in (tmp_path, None))
    steps, limits = finish(twin, *begin(twin, 0)), resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        for call in lambda: finish(env, *begin(env, 0)), lambda: env.step(0), env.close:
            with pytest.raises(OSError, match="only in memory: 1") as refusal:
                call()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (refusal.value.errno, list(tmp_path.iterdir())) == (errno.EFBIG, [])
    assert_same_steps([(env.step(0), None)], steps[-1:])
    assert_recorded(tmp_path, [steps, *play(env)[0]])


def test_a_reset_that_could_not_write_its_game_gives_the_same_new_game_when_it_is_repeated(tmp_path):
    folder = tmp_path / "games"
    env, twin = (framestep.make("breakout", seed=1, record=folder, **SHORT) for folder in (folder, None))
    begin(env, 3), begin(twin, 3)
    folder.rmdir()
    folder.touch()
    with pytest.raises(OSError, match="only in memory: 1"):
        env.reset()
    folder.unlink()
    assert_same_steps(play(env)[0][0], play(twin)[0][0])
    assert [game.finished for game in recordings.load(folder, unfinished=True)] == [False, True]


@pytest.mark.parametrize("num_workers", [0, pytest.param(2, marks=pytest.mark.sweep)])
def test_closing_a_vector_raises_if_its_games_cannot_be_written(tmp_path, capfd, num_workers):
    folder = tmp_path / "games"
    envs = framestep.make_vector("breakout", 2, num_workers=num_workers, record=folder, max_episode_frames=100)
    folder.rmdir()
    folder.touch()
    envs.reset(seed=0)
    envs.step([1, 1])
    with pytest.raises(OSError) as refusal:
        envs.close()
    assert envs.closed and "only in memory: 1" in f"{refusal.value} {capfd.readouterr().err}"
    envs.close()


@pytest.mark.sweep
def test_a_game_that_waits_for_the_disk_is_written_when_the_program_ends_without_closing(tmp_path):
    program = """
import pathlib, sys, framestep
folder = pathlib.Path(sys.argv[1])
env = framestep.make("breakout", seed=1, record=folder, max_episode_frames=100)
folder.rmdir()
folder.touch()
try:
    while not env.step(1).last():
        pass
finally:
    folder.unlink()
"""
    result = run_python(program, tmp_path / "games")
    assert result.returncode == 1 and "only in memory: 1" in result.stderr
    assert [len(list(game.steps())) for game in recordings.load(tmp_path)] == [26]


def test_a_folder_that_is_moved_away_during_the_run_is_made_again(tmp_path):
    with framestep.make("breakout", seed=1, record=tmp_path / "games", **SHORT) as env:
        (tmp_path / "games").rename(tmp_path / "earlier")
        assert_recorded(tmp_path / "games", play(env)[0])


def test_environments_share_a_folder_that_stays_put_when_the_working_one_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (framestep.make("breakout", seed=1, record="games", **SHORT) for _ in range(2))
    monkeypatch.chdir(tmp_path / "games")
    games = [play(env, seed=seed)[0][0] for seed, env in enumerate([second, first, second, first])]
    assert_recorded(tmp_path / "games", [games[1], games[3], games[0], games[2]])
