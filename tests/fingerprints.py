"""The fingerprints of the definitions as they are now. `make prove` runs this file to write them down."""

import pathlib
import sys

from framestep.environments._engine import sharing, stepping
from framestep.environments.recorder import recorder
from framestep.processors._engine import fingerprints, fusing, proof


def current():
    """The modules that define what the engine stands in for, and those that they use."""
    assert recorder  # Nothing above imports it.
    modules = {
        name: module
        for name, module in sys.modules.items()
        if name.startswith(("framestep.processors.", "framestep.environments."))
        and "._engine" not in name
        and not hasattr(module, "__path__")
    }
    defining = {
        getattr(module, kind).__module__
        for module in modules.values()
        for kind in (*fusing.KNOWN, *stepping.KNOWN, *sharing.KNOWN)
        if isinstance(getattr(module, kind, None), type)
    }
    used = {name for module in defining for name in proof.dependencies(module, modules)}
    return {name.removeprefix("framestep."): proof.fingerprint(modules[name]) for name in sorted(used)}


if __name__ == "__main__":
    rows = "".join(f'    "{name}": 0x{value:08X},\n' for name, value in current().items())
    text = f'"""{fingerprints.__doc__}"""\n\nFINGERPRINTS = {{\n{rows}}}\n'
    pathlib.Path(fingerprints.__file__).write_text(text)
