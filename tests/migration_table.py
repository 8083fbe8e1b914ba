"""The table of libraries in docs/migrating.md, so that tests run its calls as they are printed."""

import collections
import functools
import pathlib
import re
import types

import framestep

PAGE = (pathlib.Path(__file__).parents[1] / "docs" / "migrating.md").read_text(encoding="utf-8")
Line = collections.namedtuple("Line", "library old call reset")

_ROWS = re.search(r"^\| Library \| Old \|.*\n.*\n((?:\|.*\n)+)", PAGE, re.MULTILINE)[1].splitlines()
LINES = {line.library: line for line in (Line(*map(str.strip, row.strip("|").split("|"))) for row in _ROWS)}


def run(library, names, **more_arguments):
    """What the library's line gives, with `names` defined and with further arguments such as pinned no-ops."""
    makers = {
        name: functools.partial(getattr(framestep, name), **more_arguments)
        for name in ("make", "make_gymnasium", "wrap")
    }
    makers["make_vector"] = functools.partial(framestep.make_vector, num_workers=0, **more_arguments)
    return eval(LINES[library].call.strip("`"), {"framestep": types.SimpleNamespace(**makers), **names})
