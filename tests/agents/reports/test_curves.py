"""Learning curves: their points, their bands and their figure."""

import itertools

import numpy as np
import pytest
from scipy import stats
from support import assert_refused, run_command

from framestep import agents
from framestep.agents import references

HEADER = "algorithm,run,game,step,score\n"
TWO_STEPS = f"{HEADER}A,1,pong,100,0.1\nA,2,pong,100,0.3\nA,1,pong,200,0.5\nA,2,pong,200,0.9\n"
LOG = (
    f"{HEADER}A,1,pong,5,1\nA,1,pong,20,2\nA,1,pong,12,4\nA,1,pong,47,8\nA,2,pong,15,10\nA,2,pong,21,20\nA,2,pong,55,40"
)


@pytest.fixture
def report_on(tmp_path):
    """Scores are already normalised."""
    (tmp_path / "unit.csv").write_text("game,random,human\npong,0,1\nalien,0,1\nboxing,0,1")

    def report(*texts, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return agents.report(paths, references=tmp_path / "unit.csv", **options)

    return report


def test_every_point_is_the_report_of_its_step_alone(report_on):
    scores = np.random.default_rng(0).gamma(2, size=(60, 3, 4))
    rows = [
        f"A,{run},{['alien', 'boxing', 'pong'][game]},{step},{score}\n"
        for (step, game, run), score in np.ndenumerate(scores)
    ]
    curve = report_on(HEADER + "".join(reversed(rows)))["A"].curve
    assert curve.steps == tuple(range(60))
    assert curve.values == pytest.approx(stats.trim_mean(scores.reshape(60, -1), 0.25, axis=1))
    for step in 0, 59:
        alone = report_on(HEADER.replace("step", "note") + "".join(rows[12 * step : 12 * step + 12]))["A"]
        assert alone.interquartile_mean.interval == pytest.approx(curve.intervals[step])


@pytest.mark.parametrize(("step", "point", "mean"), [(None, 200, 0.7), (200, 200, 0.7), (199, 100, 0.2)])
def test_the_table_is_of_one_point_and_says_which(report_on, tmp_path, step, point, mean):
    report = report_on(TWO_STEPS, step=step)
    assert (report["A"].step, report["A"].mean.value) == (point, pytest.approx(mean))
    assert report["A"].curve.steps == (100, 200)
    for suffix in "md", "tex", "csv":
        report.save(tmp_path / f"table.{suffix}")
        assert f"Scores at step {point}." in (tmp_path / f"table.{suffix}").read_text()


def test_algorithms_that_end_at_other_steps_or_have_none_are_marked(report_on):
    report = report_on(TWO_STEPS, f"{HEADER}B,1,pong,50,1\nC,1,pong,,1")
    assert report.notes[0].endswith("step 200 for A; step 50 for B; an unknown step for C.")
    assert (report["B"].curve, report["C"].curve) == (((50,), (1,), None), None)


def test_episodes_are_averaged_within_a_step_and_never_over_steps(report_on):
    rows = [f"A,1,pong,{step},{step + episode},{episode},net{step}\n" for step in (0, 10) for episode in (1, 3)]
    assert report_on(HEADER.replace("\n", ",episode,agent\n") + "".join(rows))["A"].curve.values == (2, 12)


def test_an_evaluation_that_was_cut_short_is_refused_or_shows(report_on):
    header = HEADER.replace("\n", ",seed,episode,format_version\n")
    whole = header + "".join(f"A,1,pong,0,2,1,{episode},3\n" for episode in (1, 2, 3))
    assert "Episodes in each evaluation: 3." in report_on(whole).notes
    assert "Episodes in each evaluation: 1 to 3." in report_on(f"{whole}A,1,pong,100,0,1,1.0,3").notes
    with pytest.raises(ValueError, match=r"row 5: .* at step 100 has only the episodes 3\. .* cut short"):
        report_on(f"{whole}A,1,pong,100,0,1,3,3")


def test_a_window_averages_its_rows_and_an_empty_one_keeps_the_value_before(report_on):
    summary = report_on(LOG, window=10)["A"]
    assert summary.curve[:2] == ((20, 30, 40), ((3 + 10) / 2, (3 + 20) / 2, (3 + 20) / 2))
    assert summary.scores == {"pong": (3, 20)}


def test_a_window_takes_games_that_end_at_one_step_and_a_score_at_step_0(report_on):
    curve = report_on(f"{HEADER}A,1,pong,0,5\nA,1,pong,8,1\nA,1,pong,8,2\nA,1,pong,10,6", window=10)["A"].curve
    assert curve[:2] == ((0, 10), (5, 3))


@pytest.mark.parametrize("step", ["2e5", "2.00E+05", "200000.0", '"200000,0"', " 200000 "])
def test_a_step_may_be_written_as_a_float(report_on, step):
    assert report_on(f"{HEADER}A,1,pong,{step},1")["A"].step == 200_000


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([LOG], {}, "run '1' of 'A' in pong has a score at step 5, and run '2' .* has none.* --window=20"),
        ([LOG], {"window": 50}, "no multiple of window=50 lies between step 15, .* and step 47"),
        ([LOG], {"window": 0}, "window must be a whole number"),
        ([LOG, LOG], {"window": 10}, r"1\.csv, row 2: .* at step 5 is already in .*0\.csv, row 2"),
        ([f"{HEADER}A,1,pong,1,1\nA,1,pong,1e9,1"], {"window": 1}, "past the limit of 10,000"),
        ([TWO_STEPS], {"step": 99}, "step=99 lies before the first point of 'A': give at least 100"),
        ([f"{TWO_STEPS}A,1,pong,200,0.6"], {}, "row 6: .* at step 200 is already in .*row 4"),
        ([f"{TWO_STEPS}A,3,pong,,0.6"], {}, "row 6: it has no step, but 'A' has steps"),
        ([f"{HEADER}A,1,pong,,1"], {"step": 5}, "step=5 needs steps"),
        *(
            ([f"{HEADER}A,1,pong,{step},1"], {}, "row 2: the step must be")
            for step in ("250.000", 1.5, -1, "2M", "nan")
        ),
    ],
)
def test_what_makes_no_curve_is_refused(report_on, texts, options, message):
    with pytest.raises(ValueError, match=message):
        report_on(*texts, **options)


def test_the_command_draws_each_game_and_algorithm(tmp_path):
    (tmp_path / "log.csv").write_text(f"{LOG}\n_B$,1,pong,,3\n_B$,1,alien,,300")
    result = run_command("report", "log.csv", "--window=10", "--step=35", "--curves=curves.svg", cwd=tmp_path)
    assert "step 30 for A" in result.stdout and "Wrote curves.svg" in result.stdout
    figure = (tmp_path / "curves.svg").read_text()
    assert all(f"<!-- {text}" in figure for text in ("Interquartile mean, with", "Pong", "Alien", "A -->", "_B$"))
    assert "Alien (missing for A)" in figure

    (tmp_path / "final.csv").write_text("algorithm,run,game,score\nA,1,pong,1")
    assert_refused(run_command("report", "final.csv", "--curves=final.png", cwd=tmp_path), "add a column `step`")
    assert_refused(run_command("report", "log.csv", "--window=10", "--curves=curves.md", cwd=tmp_path), ".png, .pdf")


@pytest.mark.sweep
@pytest.mark.parametrize(("num_algorithms", "num_games", "num_steps"), [(2, 1, 1), (8, 12, 3)])
def test_a_pdf_has_fonts_that_publishers_take(tmp_path, num_algorithms, num_games, num_steps):
    games = references.suites()["atari57"][:num_games]
    cells = itertools.product(range(num_algorithms), (1, 2), games, range(num_steps))
    rows = (f"{algorithm},{run},{game},{step},{run * step + algorithm}\n" for algorithm, run, game, step in cells)
    (tmp_path / "in.csv").write_text(HEADER + "".join(rows))
    agents.report(tmp_path / "in.csv").save_curves(tmp_path / "curves.pdf")
    assert b"/CIDFontType2" in (tmp_path / "curves.pdf").read_bytes()


def test_atari5():
    assert references.suites()["atari5"] == ["battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert"]
