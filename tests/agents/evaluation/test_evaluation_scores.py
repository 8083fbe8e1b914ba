"""An evaluation's file, its statistics and its plot, on scores that are made up."""

import csv

import numpy as np
import pytest
from PIL import Image

from framestep import recipes
from framestep.agents import GameResult, references
from framestep.agents.evaluation import score_file, score_plot, score_summary
from framestep.agents.evaluation.agent_builders import Random
from framestep.agents.evaluation.jobs import Entry, Job

RESULTS = {Job("ms_pacman", 1, 1): GameResult(1210.0, 2500), Job("pong", 2**32 - 1, 2): GameResult(-21.0, 3056)}
HEADER = "game,seed,episode,score,frames,agent,recipe,format_version\n"
TEXT = f"{HEADER}ms_pacman,1,1,1210,2500,random,dqn_zoo,1\npong,4294967295,2,-21,3056,random,dqn_zoo,1\n"


ENTRY = Entry(Random(), recipes.get("dqn_zoo"), "random", "1")


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "scores.csv").write_bytes(text.encode(encoding))
    results = score_file.ScoreFile(tmp_path / "scores.csv", [ENTRY]).read()
    return {job: result for (_, job), result in results.items()}


def test_the_format(tmp_path):
    results = {(ENTRY, job): result for job, result in reversed(RESULTS.items())}
    score_file.ScoreFile(tmp_path / "scores.csv", [ENTRY]).write(results)
    text = TEXT.replace("recipe,", "recipe,algorithm,run,").replace("zoo,1", "zoo,random,1,2")
    assert (tmp_path / "scores.csv").read_bytes() == text.encode()
    assert read(tmp_path, text) == RESULTS


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n" + TEXT.replace("\n", "\n\n,,,\n"),
        TEXT.upper(),
        TEXT.replace(",", ";"),
        TEXT.replace("pong", f"\ufeff{HEADER}pong"),
        TEXT.replace(",", " , ").replace("\n", ",,\n"),
        TEXT.replace("1210", "1210.00").replace("ms_pacman", '"MsPacman"'),
        TEXT + TEXT.splitlines()[1],
        "\n".join(",".join(line.split(",")[::-1]) for line in TEXT.splitlines()),
    ],
)
def test_a_file_that_a_spreadsheet_or_an_editor_saved_reads_the_same(tmp_path, text):
    assert read(tmp_path, text) == RESULTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My scores\n" + TEXT, "row 1: the title above the header would be lost"),
        (TEXT.replace("\n", ",note\n"), "row 1: the column 'note' would be lost"),
        ("," + TEXT.rstrip().replace("\n", "\n7,"), "row 2: a value in a column without a name"),
        (TEXT.replace("1210", "1.210"), "row 2: the score '1.210' could have thousands"),
        (TEXT.replace("1210", '"1,210"'), "row 2: the score '1,210' could have thousands"),
        (TEXT.replace("random", '"random'), "row 2: a quote"),
        (TEXT.replace("4294967295", "4.29E+09"), "row 3: seed must be a whole number"),
        (TEXT.replace("1210", ""), "row 2: the score must be .*got ''"),
        (TEXT[:-12], "row 3: format_version must be"),
        (TEXT.replace("pong", "pnog"), "row 3: .*Did you mean 'pong'"),
        (TEXT.replace("zoo,1", "zoo,2"), "format_version 2, and the columns of version 1"),
        (TEXT + "ms_pacman,1,1,0,2500,random,dqn_zoo,1", "row 4: .*another result"),
    ],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no CSV in UTF-8"):
        read(tmp_path, TEXT, "utf-16")


def test_scores_that_are_not_whole_come_back_exactly(tmp_path):
    file = score_file.ScoreFile(tmp_path / "scores.csv", [ENTRY])
    scores = [1.125, -0.1, 1e-7, 2 / 3, 100.0]
    results = {(ENTRY, Job("mine:build", 1, episode)): GameResult(score, 9) for episode, score in enumerate(scores)}
    file.write(results)
    assert file.read() == results


@pytest.mark.parametrize("name", ['=SUM(1,2) "é" $\\frac{$', "", "\r=1+1", "a\n@b", "\t-1", "'"])
def test_names_stay_text(tmp_path, name):
    entry = Entry(Random(), recipes.get("dqn_zoo").replace(name=name), f"{name}a", f"{name}1")
    file = score_file.ScoreFile(tmp_path / "scores.csv", [entry])
    results = {(entry, job): result for job, result in RESULTS.items()}
    file.write(results)
    rows = list(csv.reader(file.path.read_text("utf-8").splitlines()))
    assert len(rows) == 3
    assert not [cell for row in rows for cell in row[5:] if cell.strip().startswith(tuple("=+-@"))]
    assert file.read() == results


def test_a_name_is_no_formula_in_the_plot(tmp_path):
    name = "$\\frac{$"
    # Matplotlib would fail on this name if it took it for a formula.
    score_plot.draw(tmp_path / "scores.png", score_summary.summarize("random", name, {"pong": (1.0,)}))


def summarize(**shares):
    """Of scores that are given as shares of the way from random to human."""
    scores = {}
    for game, values in shares.items():
        random, human = references.published().games.get(game, (0, 1))
        scores[game] = tuple(random + value * (human - random) for value in values)
    return score_summary.summarize("agent", "recipe", scores)


def test_published_scores_normalise_to_0_and_1():
    result = score_summary.summarize("a", "r", {"pong": (-20.7,), "breakout": (30.5,), "skiing": (-4336.9,)})
    assert result.normalized == pytest.approx({"pong": 0, "breakout": 1, "skiing": 1})
    assert result.median == (pytest.approx(1), None)


def test_aggregates_are_over_each_games_mean_and_leave_out_games_without_a_human_score():
    games = ["alien", "amidar", "assault", "asterix", "boxing", "breakout", "pong", "qbert", "air_raid"]
    means = dict(zip(games, [-5, 0, 0.1, 0.2, 0.4, 1.3, 2, 90, 7], strict=True))
    result = summarize(**{game: [mean - 0.1, mean - 0.1, mean + 0.2] for game, mean in means.items()})
    assert "air_raid" not in result.normalized
    assert result.median.value == pytest.approx(0.3)
    assert result.interquartile_mean.value == pytest.approx(0.5)
    for value, (low, high) in result.median, result.interquartile_mean:
        assert value - 0.11 < low < value < high < value + 0.21  # Episodes are resampled, and games are not.
    assert summarize(air_raid=[1, 2]).median is None


def test_the_interval_of_one_game_is_that_of_its_mean_and_is_repeatable():
    shares = np.random.default_rng(0).normal(0.5, 0.2, 400)
    margin = 1.96 * shares.std() / 20
    interval = summarize(pong=shares).median.interval
    assert interval == pytest.approx((shares.mean() - margin, shares.mean() + margin), abs=margin / 10)
    assert summarize(pong=shares).median.interval == interval


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("games", [["pong"], ["air_raid"], ["pong", "air_raid", "alien"]])
def test_the_plot_marks_a_mean_for_every_game(tmp_path, games):
    score_plot.draw(tmp_path / "plot.png", summarize(**{game: [20 * index] * 2 for index, game in enumerate(games)}))
    with Image.open(tmp_path / "plot.png") as plot:
        orange = (np.asarray(plot.convert("RGB")) == (255, 127, 14)).all(axis=2).any(axis=1)
    assert np.count_nonzero(np.diff(orange.astype(int)) == 1) == len(games) + 1  # And one in the legend.
