"""A report's statistics, notes, tables and figure, on scores that are made up."""

import csv
import pathlib
import shutil

import numpy as np
import pytest
from PIL import Image
from support import assert_refused, run_command

from framestep import agents
from framestep.agents import estimates
from framestep.agents.references import published

SHARES = {
    "A": {"alien": [0, 0.2, 0.4], "boxing": [0.5, 0.6, 4], "pong": [1, 2, 0.3]},
    "B": {"alien": [0.2, 0.3], "boxing": [5, 6], "pong": [0, 0.1]},
}


def write(path, shares, recipes=None):
    """Scores are given as shares of the way from random to human."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["algorithm", "run", "game", "score", "recipe"])
        for name, games in shares.items():
            for game, runs in games.items():
                random, human = published().games.get(game, (0, 1))
                for run, share in enumerate(runs):
                    writer.writerow([name, run, game, random + share * (human - random), (recipes or {}).get(name)])
    return path


def report_on(tmp_path, shares, recipes=None):
    return agents.report([write(tmp_path / "in.csv", shares, recipes)])


def test_the_aggregates_are_those_worked_out_by_hand(tmp_path):
    report = report_on(tmp_path, SHARES)
    a = report["a"]
    assert (list(report), a.games, a.curve) == (["A", "B"], ("alien", "boxing", "pong"), None)
    np.testing.assert_allclose(a.matrix, np.transpose(list(SHARES["A"].values())), atol=1e-12)
    assert a.median.value == pytest.approx(1.1)
    assert a.mean.value == pytest.approx(1.0)
    assert a.interquartile_mean.value == pytest.approx((0.3 + 0.4 + 0.5 + 0.6 + 1) / 5)
    assert a.optimality_gap.value == pytest.approx(4 / 9)
    # B wins 3.5 of 6 pairs in Alien, where one is a tie, all in Boxing and none in Pong.
    assert report.probability_of_improvement("B", "A").value == pytest.approx((3.5 / 6 + 1 + 0) / 3)


def test_runs_are_resampled_within_each_game(tmp_path):
    runs = np.random.default_rng(0).normal([[0.2], [30]], 0.1, (2, 200))
    shares = {"A": {"alien": runs[0], "pong": runs[1], "boxing": [1, 1]}}
    value, interval = report_on(tmp_path, shares)["A"].mean
    margin = 1.96 * np.sqrt(runs.var(axis=1).sum() / 200) / 3
    assert interval == pytest.approx((value - margin, value + margin), abs=margin / 10)


def test_wins_and_profiles_agree_with_plain_counting():
    rng = np.random.default_rng(1)
    for _ in range(20):
        pairs = [tuple(rng.integers(5, size=size) / 2 for size in rng.integers(1, 7, size=2)) for _ in range(3)]
        wins = np.mean([np.mean((x[:, None] > y) + (x[:, None] == y) / 2) for x, y in pairs])
        assert estimates.probability_of_improvement(pairs, 10).value == pytest.approx(wins)
        games, thresholds = [x for x, _ in pairs], np.arange(-1, 10) / 4
        shares = [np.mean(np.concatenate(games) > threshold) for threshold in thresholds]
        assert [value for value, _ in estimates.performance_profile(games, thresholds, 10)] == pytest.approx(shares)


def test_an_algorithm_gains_nothing_by_lacking_a_hard_game(tmp_path):
    (tmp_path / "in.csv").write_text("algorithm,run,game,score\nA,1,pong,14.6\nA,1,alien,227.8\nB,1,pong,10\n")
    report = agents.report(tmp_path / "in.csv")
    assert [summary.mean.value for summary in report.values()] == [1, pytest.approx(0.87, abs=0.005)]
    assert (report["A"].games, list(report["A"].scores)) == (("pong",), ["alien", "pong"])
    with pytest.raises(ValueError, match="no game has scores of all algorithms: 'B' lacks alien"):
        report_on(tmp_path, {"A": {"alien": [1]}, "B": {"pong": [1]}})


def test_every_table_and_figure_says_what_a_reader_must_know(tmp_path):
    a = {"alien": [0, 1, 2], "boxing": [1], "pong": [1, 2], "qbert": [0, 0, 0], "air_raid": [1]}
    report = report_on(tmp_path, {"A": a, "B": dict.fromkeys(["alien", "pong", "qbert"], (3, 4))}, {"A": "sb3"})
    assert report.notes[:-1] == (
        "Aggregates over 3 of 5 games. Left out: Air Raid (no human score); Boxing (missing for B).",
        "Runs of each game for A: 3, but 2 of Pong. Games with fewer runs weigh less.",
        "Runs of each game for B: 2.",
        "Recipes differ, so the tasks may too: sb3 for A; none named for B.",
    )
    np.testing.assert_allclose(report["A"].matrix, [[0, 1, 0], [1, 2, 0], [2, np.nan, 0]], atol=1e-12)
    for suffix in "md", "tex", "csv", "svg":
        report.save(path := tmp_path / f"out.{suffix}")
        assert all(words in path.read_text() for words in ("3 of 5 games", "no human score", "less", "sb3"))


def test_one_game_with_a_single_run_leaves_no_interval(tmp_path):
    report = report_on(tmp_path, {"A": {"alien": [1], "boxing": [4], "pong": [1, 1.1]}, "B": SHARES["B"]})
    assert [getattr(report["A"], field).interval for field in estimates.AGGREGATES] == [None] * 4
    assert report.probability_of_improvement("A", "B").interval is None
    assert report["B"].mean.interval
    assert "Runs of each game for A: 1, but 2 of Pong. A single run gives no intervals." in report.notes


@pytest.mark.parametrize(
    ("second", "note"),
    [
        ("sb3 fire_reset=False", "Recipes differ, so the tasks may too: sb3 for A; sb3 fire_reset=False for B."),
        ("SB3", "Recipe: sb3."),
        ("sb3 additional_discount=0.99", "Recipe: sb3."),
    ],
)
def test_recipes_are_named(tmp_path, second, note):
    assert note in report_on(tmp_path, SHARES, {"A": "sb3", "B": second}).notes


@pytest.mark.sweep
def test_names_stay_text_in_every_output(tmp_path):
    names = ["=1+1", r"_a|<b>$\frac{$ 5% & x^2"]
    report = report_on(tmp_path, dict(zip(names, SHARES.values(), strict=True)))
    for suffix in "md", "tex", "csv", "png":
        report.save(tmp_path / f"out.{suffix}")
    markdown, latex, table = ((tmp_path / f"out.{suffix}").read_text().splitlines() for suffix in ("md", "tex", "csv"))
    assert markdown[0] == r"| Game | Random | Human | =1+1 | \_a\|\<b\>\$\\frac{\$ 5% \& x^2 |"
    assert markdown[4] == "| Pong | -20.7 | 14.6 | 18.1 | -18.9 |"
    assert latex[3].endswith(
        r"\_a\textbar{}\textless{}b\textgreater{}\$\textbackslash{}frac\{\$ 5\% \& x\textasciicircum{}2 \\"
    )
    assert latex[7] == r"Pong & $-$20.7 & 14.6 & 18.1 & $-$18.9 \\"
    rows = {row["game"]: row["'=1+1"] for row in csv.DictReader(table)}
    assert (float(rows["mean_low"]), float(rows["mean_high"])) == report["=1+1"].mean.interval
    with Image.open(tmp_path / "out.png") as figure:
        colors = {color for _, color in figure.convert("RGB").getcolors(1 << 24)}
    assert {(31, 119, 180), (255, 127, 14)} <= colors


def test_other_reference_scores_normalise_and_every_output_names_them(tmp_path):
    scores, mine = tmp_path / "scores.csv", tmp_path / "my_$cale$.csv"
    scores.write_text("algorithm,run,game,score\nA,1,video_pinball,30508.9\nA,1,pong,3\n")
    mine.write_text("Game;Human;Random;note\nVideo Pinball;17667,9;0\n")
    assert agents.report(scores)["A"].matrix[0, 1] == pytest.approx(10.10, abs=0.005)
    report = agents.report(scores, references=mine)
    assert report["A"].matrix.tolist() == [[pytest.approx(1.73, abs=0.005)]]
    cited = {"md": r"my\_\$cale\$.csv", "tex": r"my\_\$cale\$.csv", "csv": mine.name}
    for suffix, name in cited.items():
        report.save(out := tmp_path / f"out.{suffix}")
        assert name in out.read_text() and "DQN Zoo" not in out.read_text()
        agents.report(scores).save(out)
        assert "DQN Zoo" in out.read_text()
    with pytest.raises(ValueError, match="was made from"):
        report.save(mine)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("pong,3,3", "row 2: the human score must be above"),
        ("pong,1,2\nPong,1,3", "row 3: pong has other scores"),
        ("pong,1", "row 2: the score must be"),
        ("pong,1,2\nalien,227,7,127", "row 3: '7,127' could be one number"),
        ('pong,1,2,"old\nalien,1,2', "row 2: a quote"),
        ("", "no reference scores"),
    ],
)
def test_reference_scores_that_could_be_misread_are_refused(tmp_path, rows, message):
    (tmp_path / "mine.csv").write_text(f"game,random,human,note\n{rows}")
    with pytest.raises(ValueError, match=message):
        agents.report(write(tmp_path / "in.csv", SHARES), references=tmp_path / "mine.csv")


def test_a_released_table_is_replaced_by_one_with_the_same_values(tmp_path):
    stored = pathlib.Path(__file__).parents[2] / "data/d71c92f/agents"
    path = pathlib.Path(shutil.copy(stored / "table.csv", tmp_path))
    agents.report(stored / "iris_random.csv").save(path)
    old, new = (list(csv.reader(each.read_text().splitlines())) for each in (stored / "table.csv", path))
    assert [row[:-1] for row in old] == [row[:-3] for row in new]
    assert (old[1][-1], new[0][-3:-1], new[1][-1]) == ("1", ["references", "notes"], "3")


def test_no_file_of_scores_is_overwritten(tmp_path):
    report, other = report_on(tmp_path, SHARES), write(tmp_path / "other.csv", SHARES)
    for path, message in (tmp_path / "in.csv", "was made from"), (other, "may hold scores"), ("a.doc", "end in one of"):
        with pytest.raises(ValueError, match=message):
            report.save(path)
    assert other.read_bytes() == (tmp_path / "in.csv").read_bytes()
    other.write_text("game,random,human,note\npong,0,1,mine\n")
    with pytest.raises(ValueError, match="may hold scores"):
        report.save(other)
    for _ in range(2):
        report.save(tmp_path / "table.csv")


def test_the_command(tmp_path):
    path = write(tmp_path / "in.csv", SHARES, {"A": "sb3", "B": "dopamine"})
    result = run_command("report", path, "--output", tmp_path / "table.md", "--baseline=b")
    assert not result.stderr and "sb3 for A; dopamine for B" in result.stdout
    assert "A (games: 3, runs of each: 3)\n  median              1.100 (" in result.stdout
    assert "A over b: 0.472 (" in result.stdout
    assert "| Optimality gap |  |  | 0.444 (" in (tmp_path / "table.md").read_text()
    assert_refused(run_command("report"), "at least one file")


def test_a_name_stays_text_for_a_spreadsheet_that_splits_at_semicolons(tmp_path):
    report_on(tmp_path, {"a;=2+2": SHARES["A"]}).save(tmp_path / "table.csv")
    assert ',"a;\'=2+2",' in (tmp_path / "table.csv").read_text()


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    write(tmp_path / "in.csv", SHARES)
    (tmp_path / "mine.csv").write_text("game,random,human\npong,0,1")
    report = agents.report("~/in.csv", references="~/mine.csv")
    report.save("~/table.md")
    assert "Pong" in (tmp_path / "table.md").read_text()
    with pytest.raises(ValueError, match="was made from"):
        report.save("~/mine.csv")
