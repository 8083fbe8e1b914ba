"""Everything public has a docstring, and no docstring describes an argument that does not exist."""

import importlib
import inspect
import re

MODULES = ["", ".agents", ".environments", ".flags", ".golden", ".processors", ".recipes", ".recordings"]
PUBLIC = {
    f"framestep{name}.{export}": getattr(module, export)
    for name in MODULES
    for module in [importlib.import_module(f"framestep{name}")]
    for export in module.__all__
    if inspect.isroutine(getattr(module, export)) or inspect.isclass(getattr(module, export))
}


def faults(target):
    if not target.__doc__:
        return ["no docstring"]
    sections = re.findall(r"^Args:\n((?:    .*\n?)+)", inspect.cleandoc(target.__doc__), re.MULTILINE)
    described = re.findall(r"^    \**(\w+):", "".join(sections), re.MULTILINE)
    return [name for name in described if name not in inspect.signature(target).parameters]


def implements_an_interface(cls, name):
    """A base class says what the method does. For a stage, the contract of processors does."""
    is_stage = cls.__module__.startswith("framestep.processors") and name in ("reset", "get_state", "set_state")
    return is_stage or any(getattr(base, name).__doc__ for base in cls.__mro__[1:] if hasattr(base, name))


def with_methods(name, target):
    yield name, target
    for attribute, member in vars(target).items() if inspect.isclass(target) else ():
        member = getattr(member, "__func__", member)
        is_method = inspect.isfunction(member) or isinstance(member, property)
        if is_method and not attribute.startswith("_") and not implements_an_interface(target, attribute):
            yield f"{name}.{attribute}", member


def test_public_names_have_docstrings_that_fit_their_signatures():
    found = {name: faults(target) for item in PUBLIC.items() for name, target in with_methods(*item)}
    assert {"framestep.golden.record", "framestep.agents.Replay.sample"} <= found.keys()
    assert {name: problems for name, problems in found.items() if problems} == {}


def test_a_description_of_a_missing_argument_is_found():
    def resize(picture):
        """Resizes.

        Args:
            picture: An array, of any
                size: at all.
            shape: The new size.
        """

    assert faults(resize) == ["shape"]
