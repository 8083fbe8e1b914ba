"""Recorded games through other pipelines, as a Dataset, and in `framestep replay`."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from recording import assert_same_steps, eventful, fields_of, plain, play, record, rewrite
from support import assert_refused, run_command, run_python

import framestep
from framestep import environments, processors, recipes, recordings
from framestep.environments.wrappers.lives import MarkResumed

RECIPE = recipes.get("sb3", sticky_actions=0.25, max_episode_frames=200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    record(folder, num_games=2, recipe=RECIPE)
    return folder


def darken(timestep):
    return timestep._replace(observation=timestep.observation // 2)


@pytest.mark.sample(every=12)
@pytest.mark.parametrize("name", recipes.names())
def test_another_pipeline_gives_what_it_would_have_given_live(name, folder):
    frames = MarkResumed(RECIPE.environment("breakout", 1))
    live = environments.ProcessedEnvironment(frames, recipes.get(name).processor())
    assert_same_steps(recordings.load(folder)[0].steps(name), play(live, seed=1)[0][0])


def test_with_another_repeat_a_steps_action_is_that_of_its_first_frame(tmp_path):
    [steps] = record(tmp_path, recipe="gymnasium", max_noops=0, max_episode_frames=120)
    [game] = recordings.load(tmp_path)
    of_frames = [action for _, action in steps[:-1] for _ in range(4)]
    single = list(game.steps(lambda: processors.SelectPicture()))
    assert [action for _, action in single] == [*of_frames, None]
    slow = list(game.steps(lambda: processors.Sequential(processors.SelectPicture(), processors.ActionRepeat(7, 1))))
    assert [action for _, action in slow] == [*of_frames[::7], None]
    np.testing.assert_array_equal(slow[15][0].observation[0], single[105][0].observation)


def test_the_reader_names_a_pipeline_that_was_the_users_own(tmp_path):
    recipe = RECIPE.insert_after("Resize", darken)
    [steps] = record(tmp_path, recipe=recipe)
    [game] = recordings.load(tmp_path)
    for use in game.steps, lambda: recordings.Dataset([game]):
        with pytest.raises(ValueError, match="pass pipeline="):
            use()
    assert_same_steps(game.steps(recipe), steps)
    assert_same_steps(game.steps(recipe.processor), steps)
    with pytest.raises(TypeError, match="function that builds"):
        game.steps(recipe.processor())


def test_two_replays_can_run_side_by_side(folder):
    first, second = recordings.load(folder)
    alone = list(first.steps())
    pairs = zip(first.steps(), first.steps(), second.steps(), strict=False)
    together = [(plain(a[0].observation), plain(b[0].observation)) for a, b, _ in pairs]
    assert together == [(plain(timestep.observation),) * 2 for timestep, _ in alone[: len(together)]]


def windows_of(games, pipeline, length):
    for game in games:
        steps = list(game.steps(pipeline))
        yield from (steps[start : start + length] for start in range(len(steps) - length + 1))


@pytest.mark.parametrize(
    ("pipeline", "length"),
    [
        (None, 3),
        pytest.param("iris", 1, marks=pytest.mark.sweep),
        pytest.param("dqn_zoo", 9, marks=pytest.mark.sweep),
        pytest.param("rllib", 2, marks=pytest.mark.sweep),
        pytest.param("pacman", 2, marks=pytest.mark.sweep),
        pytest.param(recipes.get("gymnasium", grayscaling=False), 2, marks=pytest.mark.sweep),
    ],
)
def test_a_dataset_has_every_window_of_each_game_and_none_across_two(pipeline, length, folder):
    games = recordings.load(folder)
    data = pickle.loads(pickle.dumps(recordings.Dataset(games, pipeline, length)))
    for window, steps in zip(data, windows_of(games, pipeline, length), strict=True):
        expected = {
            "observation": np.stack([timestep.observation for timestep, _ in steps]),
            "action": np.int64([0 if timestep.last() else action for timestep, action in steps]),
            "reward": np.float32([0 if timestep.first() else timestep.reward for timestep, _ in steps]),
            "discount": np.float32([1 if timestep.first() else timestep.discount for timestep, _ in steps]),
            "step_type": np.int64([timestep.step_type for timestep, _ in steps]),
        }
        assert plain({key: window[key] for key in expected}) == plain(expected)
    assert plain(data[-1]) == plain(data[np.int64(len(data) - 1)])
    assert length < 2 or sum(window["step_type"][:2].tolist() == [2, 0] for window in data) >= 2


def plain_rows(games, whole_games):
    """Each game's rows, with the columns that depend on other rows worked out one by one."""
    for number, game in enumerate(games):
        steps, rows = list(game.steps(whole_games=whole_games)), []
        for index, (timestep, action) in enumerate(steps):
            first = max(i for i in range(index + 1) if steps[i][0].first())
            last = min(i for i in range(index, len(steps)) if steps[i][0].last())
            row = {
                "observation": timestep.observation,
                "action": np.int64(action or 0),
                "reward": np.float32(timestep.reward or 0),
                "discount": np.float32(1 if timestep.first() else timestep.discount),
                "step_type": np.int64(timestep.step_type),
                "game": np.int64(number),
                "position": np.int64(index - first),
                "return_to_go": np.float32(sum(later.reward for later, _ in steps[index + 1 : last + 1])),
                "mask": np.True_,
            }
            rows.append(row)
        yield rows


@pytest.mark.sample(every=8)
@pytest.mark.parametrize("recipe", ["sb3", "bbf", "pacman", "tianshou", "envpool_lives", "diamond", "spr", "dqn_zoo"])
def test_padded_windows_and_whole_games_under_every_rule_for_lives(recipe, tmp_path):
    env = framestep.make("breakout", recipe=recipe, seed=3, record=tmp_path, max_noops=2, max_episode_frames=100)
    play(env, 2, before_step=eventful(env))
    games = recordings.load(tmp_path)
    for whole_games in False, True:
        data, rows = recordings.Dataset(games, length=5, pad=True, whole_games=whole_games), []
        for some in plain_rows(games, whole_games):
            zeros = {key: np.zeros_like(value) for key, value in some[0].items()}
            rows += [[*some, *[zeros] * 4][start : start + 5] for start in range(len(some))]
        for window, expected in zip(data, rows, strict=True):
            assert plain(window) == plain({key: np.stack([row[key] for row in expected]) for key in expected[0]})
        episodes = sum(row[0]["position"] == 0 for row in rows)
        assert episodes == 2 if whole_games or recipe == "dqn_zoo" else episodes > 2
        assert any(row[0]["return_to_go"] for row in rows)


@pytest.mark.sample(every=6)
@pytest.mark.parametrize("recipe", ["sb3", "bbf", "pacman", "tianshou", "envpool_lives", "diamond"])
def test_a_whole_game_is_what_the_same_buttons_give_where_lives_end_no_episode(recipe, tmp_path):
    record(tmp_path, recipe=recipe, max_episode_frames=None)  # The limit may not count the frames between lives.
    [game] = recordings.load(tmp_path)
    every_frame = list(game.steps(processors.SelectPicture, whole_games=True))
    actions = iter([action for _, action in every_frame])

    class Scripted(environments.Wrapper):
        def step(self, action):
            return self.environment.step(next(actions))

    frames = game.recipe.replace(episodic_life=False).environment("breakout", 1)
    live = environments.ProcessedEnvironment(Scripted(frames), game.recipe.processor())
    timesteps = [live.reset()]
    while not timesteps[-1].last():
        timesteps.append(live.step(0))
    assert (live.tally.score, live.tally.frames) == (game.score, game.frames)
    assert_same_steps([(t, None) for t, _ in game.steps(whole_games=True)], [(t, None) for t in timesteps])


def test_a_dataset_of_dictionaries_from_workers_is_small_and_its_windows_are_copies(folder):
    games, recipe = recordings.load(folder), recipes.get("dqn_zoo", observe=("action", "ram"))
    data = recordings.Dataset(games, recipe, 2, num_workers=1)
    for array in *data[0]["observation"].values(), data[0]["action"]:
        array[...] = 9
    for window, steps in zip(data, windows_of(games, recipe, 2), strict=True):
        expected = {key: np.stack([t.observation[key] for t, _ in steps]) for key in ("observation", "action", "ram")}
        assert plain(window["observation"]) == plain(expected)
    assert len(pickle.dumps(data)) < 500 * len(data)


def test_a_dataset_refuses_what_gives_no_windows_or_uneven_ones(folder, tmp_path):
    games = recordings.load(folder)
    record(tmp_path, recipe="iris", max_episode_frames=60)
    for arguments, error, words in [
        (([],), ValueError, "no games"),
        ((str(folder),), TypeError, "recordings.load"),
        ((games, None, 0), ValueError, "length must be"),
        ((games[:1], None, 10_000), ValueError, r"too few for a window of length=10000: pass pad=True"),
        ((games + recordings.load(tmp_path), "iris", 30), ValueError, f"{tmp_path.name}.* timesteps, too few"),
        ((games, "irsi"), ValueError, "Did you mean 'iris'"),
        ((games[:1] + recordings.load(tmp_path),), ValueError, "one size for all"),
    ]:
        with pytest.raises(error, match=words):
            recordings.Dataset(*arguments)


def test_a_dataset_refuses_two_numberings_of_one_games_actions(tmp_path):
    for full in False, True:
        record(tmp_path, full_action_space=full, max_episode_frames=20)
    games = recordings.load(tmp_path)
    assert [game.action_meanings[2] for game in games] == ["RIGHT", "UP"]
    with pytest.raises(ValueError, match=r"has 4 actions and .* 18"):
        recordings.Dataset(games, pipeline="iris")


@pytest.mark.sweep
def test_a_dataset_imports_no_torch_and_writes_no_progress_bar_into_a_file(folder):
    program = "import sys, framestep; r = framestep.recordings; r.Dataset(r.load(sys.argv[1])); print(*sys.modules)"
    result = run_python(program, folder)
    assert "zstandard" in result.stdout.split() and "torch" not in result.stdout.split()
    assert not result.stderr


@pytest.mark.sweep
def test_vectors_record_each_members_games(tmp_path):
    settings = {"recipe": "sb3", "max_episode_frames": 200, "autoreset_mode": "SameStep"}
    envs = framestep.make_vector("breakout", 3, num_workers=2, record=tmp_path, **settings)
    envs.reset(seed=1)
    finals = []
    for step in range(100):
        infos = envs.step(np.arange(step, step + 3) % 4)[-1]
        if "game" in infos.get("final_info", {}):
            finals += [plain(final) for final in infos["final_obs"][infos["final_info"]["_game"]]]
    replayed = [plain(list(game.steps())[-1][0].observation) for game in recordings.load(tmp_path)]
    envs.close()
    assert len(finals) >= 3 and sorted(replayed) == sorted(finals)


def test_replay_prints_the_scores_that_run_printed(tmp_path):
    flags = "--environment_name=breakout", "--recipe=sb3", "--max_episode_frames=60", "--num_episodes=2"
    output = run_command("run", *flags, f"--record={tmp_path}").stdout
    scores = [line.partition(": ")[2] for line in output.splitlines()[:2]]
    result = run_command("replay", tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    facts = "frame skip 4, sticky actions 0, 1 to 30 no-op frames, frame limit 60"
    *lines, mean, total = result.stdout.splitlines()
    assert lines == [
        f"game {index}: breakout, sb3 with max_episode_frames=60 ({facts}): {score} (reached the frame limit)"
        for index, score in enumerate(scores)
    ]
    assert mean.endswith("over 2 finished games") and total == "2 verified"


def test_replay_tells_of_forged_scores_damaged_files_and_help_from_outside(folder, tmp_path):
    for index, source in enumerate(sorted(folder.iterdir()) * 2):
        shutil.copy(source, tmp_path / f"{index}.game.gz")
    rewrite(tmp_path / "0.game.gz", score=400)
    rewrite(tmp_path / "1.game.gz", recipe=fields_of(tmp_path / "1.game.gz")["recipe"] | {"name": "a\n9 verified"})
    (tmp_path / "2.game.gz").write_bytes(b"")
    env = framestep.make("breakout", seed=1, record=tmp_path / "helped", max_episode_frames=100)
    env.ale.setMode(8)
    play(env, before_step=lambda step: step == 3 and env.ale.setRAM(57, 9))
    result = run_command("replay", tmp_path)
    lines = result.stdout.splitlines()
    assert (result.returncode, len(lines), lines[-1]) == (
        1,
        6,
        "3 verified (1 changed from outside the game, and in no mean), 2 FAILED",
    )
    assert "2.game.gz is cut off" in lines[0] and "in place of 400" in lines[1] and r"a\n9 verified" in lines[2]
    assert lines[4].endswith("(reached the frame limit; changed to mode 8; changed by setRAM)")


def test_replay_leaves_a_changed_game_out_of_the_mean_and_says_how_any_recipe_was_played(tmp_path):
    stages = processors.SelectPicture(), processors.ActionRepeat(1, 1), processors.MaxPool()
    recipe = recipes.Recipe("mine", stages=stages, sticky_actions=0.5, max_episode_frames=30)
    env = framestep.make("breakout", recipe=recipe, seed=1, record=tmp_path)
    play(env, 2)
    play(env, before_step=lambda step: step == 3 and env.ale.setRAM(77, 9))
    *_, changed, mean, _ = run_command("replay", tmp_path, tmp_path).stdout.splitlines()
    assert "score 9 " in changed
    facts = "frame skip 1, sticky actions 0.5, no no-ops, frame limit 30"
    assert mean == f"breakout, mine ({facts}): mean score 0.0 over 2 finished games"


def test_replay_writes_a_gif_of_the_games_own_pixels_and_length(folder, tmp_path):
    assert run_command("replay", folder, "--index=1", f"--output={tmp_path / 'a.gif'}").returncode == 0
    game = recordings.load(folder)[1]
    frames = [timestep.observation for timestep, _ in game.steps(processors.SelectPicture, whole_games=True)]
    with Image.open(tmp_path / "a.gif") as gif:
        milliseconds = sum(gif.seek(index) or gif.info["duration"] for index in range(gif.n_frames))
        np.testing.assert_array_equal(gif.convert("RGB"), np.maximum(*frames[-2:]))
    assert milliseconds == pytest.approx(len(frames) * 1000 / 60, rel=0.05)


def test_replay_refuses_in_one_line(folder, tmp_path):
    assert_refused(run_command("replay"), "name the folder")
    assert_refused(run_command("replay", tmp_path), "no recorded game")
    assert_refused(run_command("replay", tmp_path / "none"), "there is no")
    assert_refused(run_command("replay", folder, "--index=1"), "--output")
    assert_refused(run_command("replay", folder, "--output=a.avi", cwd=tmp_path), ".mp4 or .gif")
    assert_refused(run_command("replay", folder, "--output=a.gif", "--index=2", cwd=tmp_path), "from 0 to 1")
