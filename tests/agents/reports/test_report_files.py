"""The files that a report reads, as people and spreadsheets write them."""

import pathlib

import pytest

from framestep import agents
from framestep.agents import csv_reader
from framestep.agents.reports.scores import gather

TEXT = "algorithm,run,game,score\nMine,1,ms_pacman,1210.5\nMine,2,ms_pacman,900\nMine,1,pong,-21\nMine,2,pong,3\n"
SCORES = {"ms_pacman": [1210.5, 900], "pong": [-21, 3]}
NOTED = "algorithm,run,game,score,note\n"
OURS = "game,seed,episode,score,frames,agent,recipe,algorithm,run,format_version\n"


def read(tmp_path, *texts, encoding="utf-8"):
    paths = [tmp_path / f"{number}.csv" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode(encoding))
    found = gather(paths)
    return {name: {game: runs[-1].tolist() for game, runs in found[name].games.items()} for name in found}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r").rstrip(),
        "\n" + TEXT.replace("\n", "\n\n, ,,\n"),
        TEXT.upper().replace("MINE", "Mine", 1),
        TEXT.replace(",", " , ").replace("\n", ",,\n"),
        TEXT.replace(",", "\t"),
        TEXT.replace(",", ";").replace(".", ","),
        "Results of Tuesday\n\n" + TEXT.replace("-", "\u2212"),
        "\n".join(f",{line},a note" for line in TEXT.splitlines()),
        "\n".join(",".join(line.split(",")[::-1]) for line in TEXT.splitlines()),
        "\n".join(TEXT.splitlines()[index] for index in (0, 4, 2, 0, 3, 1)),
        TEXT.replace("ms_pacman", "Ms. Pac-Man", 1).replace("pong", "PongNoFrameskip-v4", 1),
        TEXT.replace("ms_pacman", "atari_ms_pacman").replace("pong", "atari100k_pong"),
        TEXT.replace("Mine,1,pong", '\ufeff"algorithm",run,game,score\nMine,1,pong'),
        TEXT.replace("score", "score,note").replace("900", '900,"good\nlr, 0.1, gamma, 0.99\npong, alien"'),
        TEXT.replace("score", "score,note").replace("900", '900,27" screen').replace(",3", ',3,"best'),
        TEXT.replace("Mine,1,pong", "algorithm,run,game,score,note\nMine,1,pong"),
        TEXT.replace("score", "score,note").replace("900", '900,"good\nseeds: 1, 2, optimizer: adam, 3"'),
        TEXT.replace("score", "score,steps").replace("900", "900,100000"),
        TEXT.replace("\n", ",100\n").replace("score,100", "score,games"),
        TEXT.replace("\n", ",\n").replace("score,", "score,std").replace("900,", "900,12"),
        TEXT.replace("\n", ",100\n").replace("score,100", "score,games,note").replace("900,100", "900,100,best"),
    ],
)
def test_other_ways_to_write_a_file_give_the_same_scores(tmp_path, text):
    assert read(tmp_path, text) == {"Mine": SCORES}


def test_an_accent_is_one_name_however_it_is_stored(tmp_path):
    assert list(read(tmp_path, TEXT.replace("Mine", "Min\u00e9", 1).replace("Mine", "Mine\u0301"))) == ["Min\u00e9"]


def test_a_superscript_makes_another_name(tmp_path):
    assert list(read(tmp_path, "algorithm,run,game,score\nR\u00b2,1,pong,1\nR2,1,pong,2")) == ["R\u00b2", "R2"]


def test_each_way_out_of_a_split_number_gives_its_meaning(tmp_path):
    for cells, score in ("1210", 1210), ("1.210", 1.21), ("1.0,210", 1):
        assert read(tmp_path, f"{NOTED}A,1,alien,950,ok\nA,2,alien,{cells}") == {"A": {"alien": [950, score]}}


def test_titles_as_papers_print_them(tmp_path):
    titles = [
        "H.E.R.O.",
        "James Bond",
        "Montezuma's Revenge",
        "Pitfall!",
        "Pitfall II",
        "Q*bert",
        "Robot Tank",
        "Up and Down",
        "Yars\u2019 Revenge",
    ]
    [mine] = read(tmp_path, "algorithm,run,game,score\n" + "".join(f"a,1,{title},0\n" for title in titles)).values()
    assert " ".join(mine) == "hero jamesbond montezuma_revenge pitfall pitfall2 qbert robotank up_n_down yars_revenge"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("1210.5", '"1,210"'), "row 2: the score '1,210' could have thousands or decimals"),
        (TEXT.replace(",", ";").replace("1210.5", "1.210"), "row 2: the score '1.210' could have"),
        (TEXT.replace("1210.5", "1.210").replace("900", '"980,5"'), "row 3 has '980,5', .* row 2 has '1.210'"),
        (TEXT.replace(",", "\t").replace("-21", "-1.210"), "row 4: .* write -1210, or for decimals -1.2100"),
        (f"{NOTED}A,1,alien,950,ok\nA,2,alien,1,210", "row 3: .* Write 1210 for thousands, .* 1.0,210 for two cells"),
        (f"{NOTED}A,1,alien,1,210\nA,2,alien,950,ok", "row 2: '1,210' could be one number"),
        (f"{NOTED}A,1,alien,950,\nA,2,alien,1,210", "row 3: '1,210' could be one number"),
        (f"{NOTED}A,1,alien,-1,210.5\nA,2,alien,950,", "row 2: '-1,210.5' could be one number"),
        ("algorithm,run,game,step,score,note\nA,1,pong,500,3\nA,1,pong,1,000,4", "row 3: '1,000' could be one number"),
        ("algorithm,run,game,step,score,note\nA,1,pong,500,3,\nA,1,pong,1,000,4", "row 3: '1,000' could be one"),
        (f"{TEXT}Mine,1.0,pong,4", "row 6: run '1' of 'Mine' in pong is already in .*row 4"),
        (f"{TEXT}Mine,01,pong,4", "row 6: run '1' of 'Mine' in pong is already in .*row 4"),
        (TEXT.replace("1210.5", "1,210"), "row 2: it has more values than there are columns"),
        ("algorithm,run,game,score,note\na,1,pong,1,210,\n", "row 2: it has more values"),
        (f'{NOTED}A,1,pong,1,"best so far\nA,2,pong,2\n', "row 2: a quote .* swallow the row 'A,2,pong,2'"),
        (f'{NOTED}A,1,pong,1\nA,2,pong,1,"best\nA,3,pong,2,27" screen\nA,4,pong,3', "row 3: a quote"),
        (f'{NOTED}A,1,pong,1,"best\n"B, 3-step",2,Ms. Pac-Man,2\n', "row 2: a quote"),
        ('note;algorithm;run;game;score\r"best;A;1;pong;1,5\r27";A;2;pong;2', "row 2: a quote"),
        pytest.param(f'{NOTED}A,1,pong,1,"best\n' + "A,2,pong,2\n" * 20_000, "row 2: .* stray quote", id="long"),
        (f"{NOTED}A,1,alien,900\nA,2,alien,1,210", "row 3: '1,210' could be one number"),
        (f"{NOTED}A,1,alien,-1,210.5\nA,2,alien,900", "row 2: '-1,210.5' could be one number"),
        (f"{NOTED}A,1,pong,9\nA,2,pong,2,best\nA,3,pong,12,5", "row 4: '12,5' could be one number"),
        ("algorithm,run,game,score,games,note\nA,1,alien,900,30\nA,2,alien,1,210,30", "row 3: '1,210' could be"),
        (f'{NOTED}A,1,pong,1,"best\nA,2,pnog,NaN\n', "row 2: a quote .* swallow the row 'A,2,pnog,NaN'"),
        ('algorithm,run,game,lr,score,note\nA,1,pong,"1, 2, a",1,"x\nA,2,pong,,2,27"\n', "row 2: a quote"),
        (f"{NOTED}A,1,pong,1\n{TEXT}", "row 3: it is a header with other columns than row 1"),
        (TEXT.replace("pong", "bank"), "Did you mean 'bank_heist'"),
        (TEXT.replace("pong", "Kung"), "Did you mean 'kung_fu_master'"),
        (f"{OURS}pong,1,1,1,9,x,,a [SB3],1,2\npong,1,1,1,9,x,sb3,A,1,2\npong,1,1,2,9,x,r,A,1,2", "has that name too"),
        (f"{OURS}pong,1,1,5,9,x,r,a,1,2\nThe end", "row 3: its algorithm is missing"),
        (TEXT.replace("900", ""), "row 3: the score must be .* got ''"),
        (TEXT.replace("900", "NaN"), "row 3: the score must be"),
        (TEXT.replace("900", "90%"), "row 3: the score must be"),
        ("\n" + TEXT.replace("\nMine,2,pong", "\n,2,pong"), "row 6: its algorithm is missing"),
        (TEXT.replace("pong", "pnog"), "row 4: .*Did you mean 'pong'"),
        (TEXT + "MINE,2,Pong,3", "row 6: run '2' of 'Mine' in pong is already in .*row 5: keep one row"),
        (TEXT.replace("run", "seed"), "Row 1 is .* which lacks run"),
        (TEXT.replace("score", "score,Score"), "row 1: two columns are called score"),
        (TEXT.replace("Mine", "M" * 1001), "row 2: .* limit of 1,000 characters"),
        ("Mine,3,pong,7\n" + TEXT, "row 1 has values, but the header is row 2"),
        (TEXT[:25], "there are no scores"),
        ("", "It is empty"),
        (f"{OURS}pong,1,1,5,9,x,r,a,1,9", "row 2: it has format_version '9'"),
        (f"{OURS}pong,1,1,5,9,x,r,a,1,2\npong,1,1,6,9,x,r,a,1,2", "row 3: .* another score for episode '1'"),
        (f"{OURS}pong,1,1,5,9,x,r,a,1,2\npong,1,2,6,9,y,r,a,1,2", "row 3: .* by another agent"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_row(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_another_encoding_and_too_many_lines_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"0\.csv is no CSV in UTF-8"):
        read(tmp_path, TEXT, encoding="utf-16")
    with pytest.raises(ValueError, match="limit of 10,000,000 lines"):
        read(tmp_path, TEXT, "\n" * csv_reader.MAX_LINES)


def test_episodes_are_averaged_over_files_and_count_once(tmp_path):
    first = f"{OURS}pong,1,1,1,9,x,r,'=a,10,2\npong,1,2,2,9,x,r,'=a,10,2\npong,1,1,7,9,y,r,'=a,9,2\n"
    second = f"{OURS}pong,1,2,2,9,x,r,'=a,10,2\npong,2,1,9,9,x,r,'=a,10,2\n"
    assert read(tmp_path, first, second) == {"=a": {"pong": [7, 4]}}


def test_three_decimals_read_in_a_file_with_evaluates_columns(tmp_path):
    """pandas writes a score file so with `float_format="%.3f"`."""
    assert read(tmp_path, f"{OURS}alien,1,1,900.000,9,x,r,a,1,2")["a"] == {"alien": [900]}


def test_each_game_may_have_a_recipe_of_its_own(tmp_path):
    found = read(tmp_path, f"{OURS}pong,1,1,1,9,x,sb3,a,1,2\nalien,1,1,2,9,x,dopamine,a,1,2")
    assert found == {"a": {"alien": [2], "pong": [1]}}


@pytest.mark.parametrize("run", [1, 2])
def test_one_game_under_two_recipes_is_two_algorithms(tmp_path, run):
    found = read(tmp_path, f"{OURS}pong,1,1,1,9,x,sb3,a,1,2", f"{OURS}pong,1,1,2,9,x,dopamine,a,{run},2")
    assert {name: each["pong"] for name, each in found.items()} == {"a [sb3]": [1], "a [dopamine]": [2]}


def test_a_score_file_of_version_1_is_one_run_of_its_agent():
    summary = agents.report(pathlib.Path(__file__).parents[2] / "data/version_1/evaluation.csv")["random"]
    assert (summary.scores, summary.recipes) == ({"alien": (50,)}, ("dqn_zoo max_episode_frames=500",))


def test_an_old_training_log_is_named_by_the_checkpoint_beside_it():
    report = agents.report(pathlib.Path(__file__).parents[2] / "data/f4cba89/checkpoints")
    [(name, summary)] = report.items()
    assert name == "DQN in training batch_size=2 replay_capacity=21 warmup_steps=8"
    assert (summary.step, summary.scores) == (47, {"breakout": (1,)})


def test_a_folder_without_scores_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no scores\.csv in or below"):
        agents.report(tmp_path)
