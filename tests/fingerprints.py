"""The fingerprints of the definitions as they are now. `make prove` runs this file to write them down."""

import importlib.util
import pathlib
import sys

from framestep.environments._engine import sharing, stepping
from framestep.environments.recorder import recorder
from framestep.processors._engine import fingerprints, fusing, proof

assert recorder  # Nothing above imports it.
# What the known classes call in a usual step. test_last_word.py traces such steps, and names any file that is missing.
HELPERS = (
    "run_stages",
    "linear_taps",
    "same_form",
    "origin_of",
    "action_index",
    "converter_for",
    "Emulator",
    "RecordedALE",
    "History",
)
HELPER_MODULES = ("framestep.environments.emulator.screen",)


def definitions(name):
    """The classes and functions of this name, wherever they are defined."""
    return [
        found
        for home, module in list(sys.modules.items())
        if home.startswith(("framestep.processors.", "framestep.environments.")) and "._engine" not in home
        if getattr(found := vars(module).get(name), "__module__", None) == home
    ]


def current():
    """The modules that define what the engine stands in for."""
    known = [
        found for name in (*fusing.KNOWN, *stepping.KNOWN, *sharing.KNOWN, *HELPERS) for found in definitions(name)
    ]
    homes = {base.__module__ for found in known for base in getattr(found, "__mro__", [found])}
    ours = sorted(name for name in homes.union(HELPER_MODULES) if name.startswith("framestep."))
    return {name.removeprefix("framestep."): proof.fingerprint(sys.modules[name]) for name in ours}


if __name__ == "__main__":
    rows = "".join(f'    "{name}": 0x{value:08X},\n' for name, value in current().items())
    text = f'"""{fingerprints.__doc__}"""\n\nFINGERPRINTS = {{\n{rows}}}\n'
    pathlib.Path(fingerprints.__file__).write_text(text)
    # Python would take its cache for current if the file has changed twice in a second, since its size stays the same.
    pathlib.Path(importlib.util.cache_from_source(fingerprints.__file__)).unlink(missing_ok=True)
