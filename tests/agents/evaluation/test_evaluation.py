"""Evaluation with real games in real processes, from Python and from the command line."""

import contextlib
import os
import pathlib
import re
import signal
import socket
import statistics
import time

import psutil
import pytest
import sample_agents
from evaluating import SHORT, WATCHED, play_job, results_in, rows_of, start
from PIL import Image
from support import assert_refused, run_command, run_python

from framestep import agents, processors, recipes
from framestep._internal.processes import MAX_ATTEMPTS
from framestep.agents.evaluation import evaluating as evaluation
from framestep.agents.evaluation import score_file


def flags(path, **changes):
    return ["evaluate", f"--output={path}", *(f"--{name}={value}" for name, value in (SHORT | changes).items())]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    path = tmp_path_factory.mktemp("unbroken") / "new folder" / "scores.csv"
    return path, agents.evaluate("random", path, plot=path.with_name("plot.png"), **SHORT | {"num_workers": 0})


@pytest.fixture
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv(sample_agents.NOTES, str(tmp_path))
    monkeypatch.chdir(pathlib.Path(__file__).parents[2])
    return tmp_path


def test_the_file_the_result_and_the_plot_agree(unbroken):
    path, result = unbroken
    rows = rows_of(path)
    assert [(row["game"], row["episode"]) for row in rows] == [(g, e) for g in ("alien", "qbert") for e in "12"]
    assert {(row["agent"], row["recipe"]) for row in rows} == {("random", "dqn_zoo max_episode_frames=500")}
    assert [float(row["score"]) for row in rows] == [*result.scores["alien"], *result.scores["qbert"]]
    assert len({row["score"] for row in rows}) > 2
    assert result.normalized["alien"] == pytest.approx((statistics.fmean(result.scores["alien"]) - 227.8) / 6899.9)
    with Image.open(path.with_name("plot.png")) as plot:
        assert len(plot.getcolors(1 << 24)) > 50


def test_only_named_files_are_written_and_a_tilde_is_the_home_folder(tmp_path):
    (tmp_path / "scores.png").write_text("mine")
    short = flags("~/scores.csv", games="alien", num_episodes=1, num_workers=0, record="~/games", step=500)
    result = run_command(*short, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert (result.returncode, result.stderr) == (0, "")  # No progress bar either.
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"scores.csv", "scores.png", "games"}
    assert (tmp_path / "scores.png").read_text() == "mine"
    assert [row["step"] for row in rows_of(tmp_path / "scores.csv")] == ["500"]
    result = run_command(*short, "--progress", "--plot=~/plot.pdf", env={"HOME": str(tmp_path)})
    assert "episodes" in result.stderr
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")


def test_scores_are_raw_and_cover_all_lives():
    # sb3 gives the agent the sign of each reward, and ends an episode with each life.
    seen = []

    def note(timestep):
        seen.append(timestep)
        return timestep

    recipe = recipes.get("sb3", pipeline=lambda: processors.Sequential(recipes.get("sb3").processor(), note))
    result = play_job("random", recipe, "ms_pacman")
    assert sum(timestep.last() for timestep in seen) == 3
    assert result.score >= 10 * sum(timestep.reward or 0 for timestep in seen) > 0  # A dot is worth 10.


@pytest.mark.sweep
def test_the_command_gives_the_same_games_on_two_workers_and_prints_them(unbroken, tmp_path):
    path, expected = unbroken
    result = run_command(*flags(tmp_path / "scores.csv", num_workers=2, games="Qbert,AlienNoFrameskip-v4"))
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "scores.csv").read_bytes() == path.read_bytes()
    mean = statistics.fmean(expected.scores["alien"])
    assert re.search(rf"alien +2 +{mean:.1f} +\S+ +227.8 +7127.7 +{expected.normalized['alien']:.1%}", result.stdout)
    for name, (value, (low, high)) in ("median", expected.median), ("interquartile mean", expected.interquartile_mean):
        assert f"{name:20}{value:.1%} (95% bootstrap interval {low:.1%} to {high:.1%})" in result.stdout
    assert "DQN Zoo" in result.stdout


@pytest.mark.sweep
def test_every_seed_and_episode_is_another_game():
    recipe = recipes.get("dqn_zoo")
    assert len({play_job("random", recipe, "breakout", *key) for key in [(1, 1), (1, 2), (2, 1), (0, 1)]}) == 4


def test_an_agent_without_a_processor_gets_processed_timesteps():
    recipe = recipes.get("dqn_zoo", max_episode_frames=1000)
    crossings = play_job("sample_agents:always_up", recipe, "freeway").score
    assert crossings > 0 == play_job("random", recipe, "freeway").score


def test_an_agent_that_uses_global_generators_is_repeatable():
    job = "sample_agents:unseeded", recipes.get("dqn_zoo", max_episode_frames=400), "alien"
    assert play_job(*job) == play_job(*job)


@pytest.mark.sweep
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_evaluation_keeps_its_games_and_goes_on(stop, unbroken, notes):
    path = notes / "scores.csv"
    (notes / "wait").touch()
    with start(flags(path, agent=WATCHED, progress=False)) as process:
        try:
            while not (path.exists() and sample_agents.starts(notes, "qbert")):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            worker = psutil.Process(*sample_agents.starts(notes, "qbert"))
            # A terminal sends Ctrl-C to the workers too.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
            errors = process.communicate(timeout=120)[1]  # Ends only when the worker has gone as well.
        finally:
            process.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)
    if stop == signal.SIGINT:
        assert process.returncode == 130
        assert errors == f"Stopped. Finished games are kept in {path}, and the same command goes on.\n"
    assert results_in(path) == results_in(unbroken[0])[:1]

    (notes / "wait").unlink()
    agents.evaluate(WATCHED, path, **SHORT)
    assert results_in(path) == results_in(unbroken[0])
    assert len(sample_agents.starts(notes, "alien")) == 3  # The start of the finished game was repeated.


@pytest.mark.sweep
def test_a_worker_that_dies_is_replaced(unbroken, notes):
    (notes / "die_once").touch()
    agents.evaluate(WATCHED, notes / "scores.csv", **SHORT)
    assert len(set(sample_agents.starts(notes, "qbert"))) == 2
    assert results_in(notes / "scores.csv") == results_in(unbroken[0])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("fault", "message", "attempts"),
    [
        ("die", "died 4 times in qbert, seed 1, episode 1; the last one was killed by SIGKILL", MAX_ATTEMPTS),
        ("raise", r"qbert, seed 1, episode 1: KeyError: 'no such policy' \(.*sample_agents.py, line \d+\)", 1),
    ],
)
def test_a_game_that_cannot_be_played_is_named_and_the_others_are_kept(fault, message, attempts, unbroken, notes):
    (notes / fault).touch()
    with pytest.raises(RuntimeError, match=message):
        agents.evaluate(WATCHED, notes / "scores.csv", **SHORT | {"num_episodes": 1})
    assert len(sample_agents.starts(notes, "qbert")) == attempts
    assert results_in(notes / "scores.csv") == results_in(unbroken[0])[:1]


@pytest.mark.sweep
def test_another_request_adds_to_the_file_and_reports_only_its_own_games(unbroken, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_bytes(unbroken[0].read_bytes())
    result = agents.evaluate("random", path, **SHORT | {"games": ["alien"], "seeds": [5, 1], "num_episodes": 1})
    assert set(results_in(path)) > set(results_in(unbroken[0]))
    [added] = [float(row["score"]) for row in rows_of(path) if row["seed"] == "5"]
    assert result.scores == {"alien": (unbroken[1].scores["alien"][0], added)}


def test_a_file_of_another_recipe_or_agent_or_in_use_is_left_alone(unbroken):
    path = unbroken[0]
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"recipe 'dqn_zoo max_episode_frames=500'.* sticky_actions=0.25"):
        agents.evaluate("random", path, **SHORT, sticky_actions=0.25)
    with pytest.raises(ValueError, match=r"agent 'random'.*another output"):
        agents.evaluate("sample_agents:like_random", path, **SHORT)
    with pytest.raises(ValueError, match=r"run '1', and this evaluation has '2'"):
        agents.evaluate("random", path, **SHORT, run=2)
    (link := path.parents[1] / "link.csv").symlink_to(path)
    with score_file.locked(path):
        for name in path, link:
            with pytest.raises(RuntimeError, match="another evaluation is writing"):
                agents.evaluate("random", name, **SHORT | {"num_episodes": 3})
    assert path.read_bytes() == before


def test_an_agent_with_a_pipeline_of_its_own_is_told_how_to_get_raw_frames():
    with pytest.raises(RuntimeError, match="take the argument `processor`"):
        play_job("sample_agents:own_atari", recipes.get("dqn_zoo"), "pong")


@pytest.mark.sweep
def test_a_pipeline_of_ones_own_reaches_the_workers_and_is_named_by_its_hash(tmp_path):
    options = SHORT | {"games": "alien", "num_episodes": 1}
    result = agents.evaluate("random", tmp_path / "a.csv", pipeline=lambda: processors.atari(0.5), **options)
    assert re.search(r" pipeline=[0-9a-f]{12}$", result.recipe)
    with pytest.raises(ValueError, match="was played with recipe"):
        agents.evaluate("random", tmp_path / "a.csv", pipeline=lambda: processors.atari(0.6), **options)


def test_the_suites_name_playable_games():
    by_label = evaluation._games_by_label
    assert len(by_label("Atari 100k").keys() & by_label("atari57")) == 26
    names = by_label("Atari-57, pong, air_raid")
    assert len(names) == 58
    assert by_label(list(names)) == names


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"agent": "randm"}, "'random', 'module:function' or the path.*'randm'"),
        ({"agent": "sample_agents:like_randm"}, "has no attribute 'like_randm'"),
        ({"agent": "sample_agents:needs_more"}, "can only ask for.*learning_rate"),
        ({"games": "pnog"}, "Did you mean 'pong'"),
        ({"agent": r"C:\runs\dqn"}, r"no checkpoint at C:.runs.dqn"),
        ({"agent": "d:/runs/dqn"}, "no checkpoint at d:.runs.dqn"),
        ({"games": [lambda: 1, lambda: 2]}, "two games are called"),
        ({"games": []}, "at least one game"),
        ({"seeds": [1, 1]}, r"different numbers, got \[1, 1\]"),
        ({"seeds": [-1]}, "got -1"),
        ({"seeds": 3}, "must be a list"),
        ({"seeds": range(10**12)}, "limit of 100,000"),
        ({"num_episodes": 10**12}, "limit of 100,000"),
        ({"num_episodes": 0}, "at least 1, got 0"),
        ({"num_workers": -1}, "from 0 to 1024, got -1"),
        ({"agent": "."}, "no checkpoint in or below"),
        ({"agent": agents.RandomAgent(4)}, "give num_workers=0"),
        ({"agent_arguments": {"action": 1}}, "only a function"),
        ({"agent": "sample_agents:holds", "agent_arguments": {"action": 1, "nte": 2}}, "unexpected keyword.*nte"),
        ({"agent": "sample_agents:holds", "agent_arguments": {"action": object()}}, "must be a number, text"),
        ({"agent": "sample_agents:like_random", "agent_arguments": {"seed": 1}}, "gives the agent its seed"),
        ({"algorithm": " "}, "algorithm must be a name"),
        ({"ray_address": "nowhere"}, "leave out num_workers"),
        ({"step": -1}, "step must be .* got -1"),
        ({"plot": "scores.csv"}, "plot must be a file that ends in .png"),
        ({"output": "scores.png"}, "ends in .csv"),
        ({"max_noop": 3}, "Did you mean 'max_noops'"),
        ({"mode": 99}, "alien has no mode 99"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(changes, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError, FileNotFoundError, ImportError), match=message):
        agents.evaluate(**{"agent": "random", "output": "scores.csv"} | SHORT | changes)
    assert not list(tmp_path.iterdir())


def test_a_function_that_builds_no_agent_is_told_so():
    with pytest.raises(RuntimeError, match=r"must return an agent.*got 7"):
        play_job("sample_agents:no_agent", recipes.get("dqn_zoo"), "pong")


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("extra", "word"),
    [
        ("--environment_name=pong", "not both"),
        ("--seeds=1,x", "'1,x'"),
        ("pong", "--flag=value"),
        ("--agent_argument=fast", "NAME=VALUE"),
    ],
)
def test_the_command_refuses_in_one_line(extra, word, tmp_path):
    assert_refused(run_command(*flags(tmp_path / "scores.csv"), extra), word)


def test_a_ray_address_where_nothing_listens_is_refused():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        for address in f"127.0.0.1:{taken.getsockname()[1]}", "127.0.0.1", "local":
            with pytest.raises(ConnectionError, match=f"no Ray cluster at '{address}'"):
                evaluation.ray_workers._check_reachable(address)


@pytest.mark.sweep
def test_importing_agents_loads_no_extra():
    code = "import sys, framestep.agents; print({'torch', 'scipy', 'matplotlib', 'ray', 'filelock'} & set(sys.modules))"
    assert run_python(code).stdout == "set()\n"
