"""Picks the kernel variant: the best for this CPU, or the one named in FRAMESTEP_KERNELS."""

from __future__ import annotations

import contextlib
import contextvars
import functools
import importlib
import os
import pathlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

ENVIRONMENT_VARIABLE = "FRAMESTEP_KERNELS"
OFF = "the native kernels are not in use"
_ENGINE_IS_OFF = contextvars.ContextVar("engine_is_off", default=False)


@functools.cache
def module() -> Any:
    return importlib.import_module("._native", __package__)


@functools.cache
def variants() -> dict[str, Any]:
    """The variants that run here, best first. "numpy" has no native kernels.

    None uses AVX-512, which lowers a Skylake Xeon's clock: the kernels gain about 15%, but a step loses 11 to 15%.
    """
    try:
        return module().VARIANTS | {"numpy": None}
    except ImportError as error:
        if not os.environ.get(ENVIRONMENT_VARIABLE):
            message = f"framestep's native kernels are missing ({error}). Results are the same, but slower. {_advice()}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return {"numpy": None}


def _advice() -> str:
    package = pathlib.Path(__file__).absolute().parents[2]
    if (package / "setup.py").exists() and package.parent in (pathlib.Path(entry).absolute() for entry in sys.path):
        return (
            f"Python imported the unbuilt checkout {package}, which shadows any installed framestep: "
            "run from another folder, or rename the checkout."
        )
    return f"Install a C++ compiler and reinstall framestep, or set {ENVIRONMENT_VARIABLE}=numpy to silence this."


@functools.cache
def kernel_variant() -> str:
    """Names the kernels in use. All give the same bytes.

    Returns:
        "avx2", "avx2_light", "portable" or "numpy".
    """
    name = os.environ.get(ENVIRONMENT_VARIABLE, "").strip().lower() or next(iter(variants()))
    if name not in variants():
        raise ValueError(f"{ENVIRONMENT_VARIABLE}={name} cannot run here. Choose from: {', '.join(variants())}")
    return name


def native() -> Any:
    """The native kernels in use, or None."""
    return None if _ENGINE_IS_OFF.get() else variants()[kernel_variant()]


@contextlib.contextmanager
def definitions_only() -> Iterator[None]:
    """What is built and run inside this block runs as under FRAMESTEP_KERNELS=numpy."""
    token = _ENGINE_IS_OFF.set(True)
    try:
        yield
    finally:
        _ENGINE_IS_OFF.reset(token)
