"""The table of a paper: a row for each game and aggregate, and a column for each algorithm."""

from __future__ import annotations

import pathlib
import re
import statistics
import textwrap
from collections.abc import Callable, Mapping, Sequence

from ..estimates import AGGREGATES, describe
from ..labels import as_text, csv_line
from ..references import References, title
from .summaries import Summary

_Rows = list[list[str]]
_CSV_VERSION = 3
_LATEX_NOTE_WIDTH = 80
_LATEX_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def markdown(summaries: Mapping[str, Summary], references: References, notes: Sequence[str]) -> str:
    header, games, totals = _cells(summaries, references, _in_markdown)
    rule = ["---", *["---:"] * (len(header) - 1)]
    table = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *games, *totals])
    return table + "".join(f"\n{_in_markdown(note)}\n" for note in notes)


def latex(summaries: Mapping[str, Summary], references: References, notes: Sequence[str]) -> str:
    header, games, totals = _cells(summaries, references, _in_latex)
    for row in *games, *totals:
        row[1:] = [cell.replace("-", "$-$") for cell in row[1:]]
    parts = ("".join(" & ".join(row) + " \\\\\n" for row in rows) for rows in ([header], games, totals))
    body = "\\midrule\n".join(parts)
    lines = [line for note in notes for line in textwrap.wrap(note, _LATEX_NOTE_WIDTH)]
    foot = "".join(f"\\multicolumn{{{len(header)}}}{{l}}{{\\footnotesize {_in_latex(line)}}} \\\\\n" for line in lines)
    return (
        f"% Needs \\usepackage{{booktabs}}\n\\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}\n"
        f"\\toprule\n{body}\\bottomrule\n{foot}\\end{{tabular}}\n"
    )


def comma_separated(summaries: Mapping[str, Summary], references: References, notes: Sequence[str]) -> str:
    """Unrounded, and with each end of an interval in a row of its own, so that every value is a number."""
    rows: list[list[object]] = [[as_text(game), *means] for game, means in _means(summaries, references).items()]
    for field in AGGREGATES:
        estimates = [getattr(summary, field) for summary in summaries.values()]
        ends = zip(*(interval or (None, None) for _, interval in estimates), strict=True)
        for suffix, values in zip(("", "_low", "_high"), ([value for value, _ in estimates], *ends), strict=True):
            rows.append([field + suffix, None, None, *values])
    header = ["game", "random", "human", *map(as_text, summaries), "references", "notes", "format_version"]
    for index, row in enumerate(rows):
        row += as_text(references.name), "" if index else as_text(" ".join(notes)), _CSV_VERSION
    return csv_line(header) + "".join(map(csv_line, rows))


FORMATS = {".md": markdown, ".tex": latex, ".csv": comma_separated}


def is_report_table(path: pathlib.Path) -> bool:
    """Whether a CSV file is empty, or a table of any version. Reference scores start with the same columns."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(1 << 22).strip()
    return path.stat().st_size == 0 or (header.startswith("game,random,human,") and header.endswith(",format_version"))


def _in_markdown(name: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$!#@]|:(?! )", r"\\\g<0>", name)


def _in_latex(name: str) -> str:
    return name.translate(_LATEX_ESCAPES).replace("--", "-{}-{}")


def _means(summaries: Mapping[str, Summary], references: References) -> dict[str, list[float | None]]:
    """For each game, the random and the human score, and each algorithm's mean raw score."""
    columns = [summary.scores for summary in summaries.values()]
    return {
        game: [
            *references.games.get(game, (None, None)),
            *(statistics.fmean(scores[game]) if game in scores else None for scores in columns),
        ]
        for game in sorted(set().union(*columns))
    }


def _cells(
    summaries: Mapping[str, Summary], references: References, escape: Callable[[str], str]
) -> tuple[list[str], _Rows, _Rows]:
    games = [
        [escape(title(game)), *("" if mean is None else f"{mean:,.1f}" for mean in means)]
        for game, means in _means(summaries, references).items()
    ]
    totals = [
        [name, "", "", *(describe(getattr(summary, field)) for summary in summaries.values())]
        for field, name in AGGREGATES.items()
    ]
    return ["Game", "Random", "Human", *map(escape, summaries)], games, totals
