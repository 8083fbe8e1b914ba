"""An evaluation's file, its statistics and its plot, on scores that are made up."""

import csv

import numpy as np
import pytest
from PIL import Image

from framestep import recipes
from framestep.agents import labels, references
from framestep.agents.evaluation import builders, resuming, score_file, summary
from framestep.agents.evaluation.episodes import Entry
from framestep.agents.evaluation.score_file import Checksum, Names, Row

NAMES = Names("random", "dqn_zoo", "random", "1")
ROWS = [
    Row("ms_pacman", 1, 1, 1210.0, 2500, *NAMES, 500, Checksum(312, 0xAB, 0x12345678)),
    Row("pong", 2**32 - 1, 2, -21.0, 3056, *NAMES, 500, None),
]
HEADER = "game,seed,episode,score,frames,agent,recipe,algorithm,run,step,checksum,format_version\n"
TEXT = (
    f"{HEADER}ms_pacman,1,1,1210,2500,random,dqn_zoo,random,1,500,312_000000ab_12345678,3\n"
    "pong,4294967295,2,-21,3056,random,dqn_zoo,random,1,500,,3\n"
)


def resumed(path, names=NAMES, games=("ms_pacman", "pong")):
    entries = [Entry(builders.Random(), game, game, recipes.get("dqn_zoo"), names) for game in games]
    scores = resuming.Scores(path, entries, step=500)
    scores.read()
    return [row._replace(number=0, game_as_written="") for row in scores.own.values()]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "scores.csv").write_bytes(text.encode(encoding))
    return resumed(tmp_path / "scores.csv")


def test_the_format(tmp_path):
    score_file.write(tmp_path / "scores.csv", reversed(ROWS))
    assert (tmp_path / "scores.csv").read_bytes() == TEXT.encode()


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
        TEXT.replace("1,500,", "1.0,500.0,"),
        TEXT + TEXT.splitlines()[1],
        "\n".join(",".join(line.split(",")[::-1]) for line in TEXT.splitlines()),
    ],
)
def test_a_file_that_a_spreadsheet_or_an_editor_saved_reads_the_same(tmp_path, text):
    assert read(tmp_path, text) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("My scores\n" + TEXT, "row 1: the title above the header would be lost"),
        (TEXT.replace("\n", ",note\n"), "row 1: the column 'note' would be lost"),
        ("," + TEXT.rstrip().replace("\n", "\n7,"), "row 2: a value in a column without a name"),
        (TEXT.replace("1210", "1.210"), "row 2: the score '1.210' could have thousands"),
        (TEXT.replace("1210", '"1,210"'), "row 2: the score '1,210' could have thousands"),
        (TEXT.replace("dqn", '"dqn', 1), "row 2: a quote"),
        (TEXT.replace("4294967295", "4.29E+09"), "row 3: seed must be a whole number"),
        (TEXT.replace("1210", ""), "row 2: the score must be .*got ''"),
        (TEXT[:-3], "row 3: format_version must be"),
        (TEXT.replace("pong", "pnog"), "row 3: .*Did you mean 'pong'"),
        (TEXT.replace(",3\n", ",2\n"), "format_version 2, and the columns of version 3"),
        (TEXT.replace("312_", ""), "row 2: the checksum .* is damaged"),
        (TEXT.replace("1,500,,", "1,,,"), "row 3: it has no step"),
        (TEXT + "ms_pacman,1,1,0,2500,random,dqn_zoo,random,1,500,,3", "row 4: .*another result"),
    ],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(ValueError, match="no CSV in UTF-8"):
        read(tmp_path, TEXT, "utf-16")


def test_scores_that_are_not_whole_come_back_exactly(tmp_path):
    scores, game = [1.125, -0.1, 1e-7, 2 / 3, 100.0], "mine:build(1, size=2)"
    rows = [Row(game, 1, episode, score, 9, *NAMES, 500, None) for episode, score in enumerate(scores)]
    score_file.write(tmp_path / "scores.csv", rows)
    assert resumed(tmp_path / "scores.csv", games=[game]) == rows


@pytest.mark.parametrize("name", ['=SUM(1,2) "é" $\\frac{$', "", "\r=1+1", "a\n@b", "\t-1", "'", "a;=2+2", 'a; "=2'])
def test_names_stay_text(tmp_path, name):
    names = Names("random", name, f"{name}a", f"{name}1")
    rows = [row._replace(**names._asdict()) for row in ROWS]
    score_file.write(path := tmp_path / "scores.csv", rows)
    lines = path.read_text("utf-8").splitlines()
    assert len(lines) == 3
    for separator, first_name in (",", 5), (";", 0):
        cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row[first_name:]]
        assert not [cell for cell in cells if cell.strip(' "').startswith(tuple("=+-@"))]
    assert resumed(path, names) == rows


def test_names_are_equal_only_where_a_spreadsheet_or_a_typist_made_the_difference():
    assert labels.name_key("R²") != labels.name_key("R2") == labels.name_key(" r2")
    assert labels.name_key("é") == labels.name_key("e\u0301")
    assert len(set(map(labels.run_key, ["1", "1.0", "01", "1,00", "10", "1.1", "1.10"]))) == 4


def test_a_name_is_no_formula_in_the_plot(tmp_path):
    name = "$\\frac{$"
    # Matplotlib would fail on this name if it took it for a formula.
    summary.draw(tmp_path / "scores.png", summary.summarize("random", name, {"pong": (1.0,)}))


def summarize(**shares):
    """Of scores that are given as shares of the way from random to human."""
    scores = {}
    for game, values in shares.items():
        random, human = references.published().games.get(game, (0, 1))
        scores[game] = tuple(random + value * (human - random) for value in values)
    return summary.summarize("agent", "recipe", scores)


def test_published_scores_normalise_to_0_and_1():
    result = summary.summarize("a", "r", {"pong": (-20.7,), "breakout": (30.5,), "skiing": (-4336.9,)})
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
    summary.draw(tmp_path / "plot.png", summarize(**{game: [20 * index] * 2 for index, game in enumerate(games)}))
    with Image.open(tmp_path / "plot.png") as plot:
        orange = (np.asarray(plot.convert("RGB")) == (255, 127, 14)).all(axis=2).any(axis=1)
    assert np.count_nonzero(np.diff(orange.astype(int)) == 1) == len(games) + 1  # And one in the legend.
