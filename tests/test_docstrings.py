"""Everything public has a docstring that describes each argument and the result. The site's reference shows them."""

import dataclasses
import importlib
import inspect
import re
import typing

MODULES = ["", ".agents", ".environments", ".flags", ".golden", ".processors", ".recipes"]
PUBLIC = {
    f"framestep{name}.{export}": getattr(module, export)
    for name in MODULES
    for module in [importlib.import_module(f"framestep{name}")]
    for export in module.__all__
    if inspect.isroutine(getattr(module, export)) or inspect.isclass(getattr(module, export))
}


def described(target):
    """The names under `Args:` or `Attributes:`, and the fields whose flag's help describes them."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", inspect.cleandoc(target.__doc__), re.MULTILINE)
    fields = dataclasses.fields(target) if dataclasses.is_dataclass(target) else ()
    names = re.findall(r"^    \**(\w+):", "".join(sections), re.MULTILINE)
    return {*names, *(field.name for field in fields if "help" in field.metadata)}


def gaps(target, is_called=True):
    """What the docstring of `target` leaves out."""
    if not target.__doc__:
        return ["a docstring"]
    if not is_called:
        return []
    signature, known = inspect.signature(target), described(target) | {"self", "cls"}
    missing = [name for name in signature.parameters if name not in known]
    has_result = not inspect.isclass(target) and signature.return_annotation not in (None, "None")
    return missing + ["Returns"] * (has_result and not re.search(r"^ *(Returns|Yields):", target.__doc__, re.MULTILINE))


def implements_an_interface(cls, name):
    """A base class says what the method does. For a stage, the contract of processors does."""
    is_stage = cls.__module__.startswith("framestep.processors") and name in ("reset", "get_state", "set_state")
    return is_stage or any(getattr(base, name).__doc__ for base in cls.__mro__[1:] if hasattr(base, name))


def gaps_by_name(name, target):
    if not inspect.isclass(target):
        return {name: gaps(target)}
    is_built = typing.Protocol not in target.__bases__ and {"__init__", "_fields"} & set(vars(target))
    found = {name: gaps(target, is_built)}
    for attribute, member in vars(target).items():
        member = getattr(member, "__func__", member)
        is_method = inspect.isfunction(member) or isinstance(member, property)
        if is_method and not attribute.startswith("_") and not implements_an_interface(target, attribute):
            found[f"{name}.{attribute}"] = gaps(member, inspect.isfunction(member))
    return found


def test_public_names_describe_their_arguments_and_results():
    found = {member: missing for item in PUBLIC.items() for member, missing in gaps_by_name(*item).items()}
    assert {"framestep.golden.record", "framestep.agents.Replay.sample"} <= found.keys()
    assert {name: missing for name, missing in found.items() if missing} == {}


def test_a_missing_argument_and_result_are_found():
    def resize(picture, shape) -> int:
        """Resizes.

        Args:
            picture: An array, of any
                shape: at all.
        """

    assert gaps(resize) == ["shape", "Returns"]
