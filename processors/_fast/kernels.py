"""Picks the kernel variant: the best for this CPU, or the one named in FRAMESTEP_KERNELS."""

from __future__ import annotations

import functools
import importlib
import os
import warnings
from typing import Any

ENVIRONMENT_VARIABLE = "FRAMESTEP_KERNELS"


@functools.cache
def variants() -> dict[str, Any]:
    """The variants that run here, best first. "numpy" has no native kernels."""
    try:
        return importlib.import_module("._native", __package__).VARIANTS | {"numpy": None}
    except ImportError as error:
        if not os.environ.get(ENVIRONMENT_VARIABLE):
            warnings.warn(
                f"framestep's native kernels are missing ({error}). Results are the same, but slower. "
                "Install a C++ compiler and reinstall framestep, or set "
                f"{ENVIRONMENT_VARIABLE}=numpy to silence this.",
                RuntimeWarning,
                stacklevel=2,
            )
        return {"numpy": None}


@functools.cache
def kernel_variant() -> str:
    """The name of the kernels in use: "avx2", "avx2_light", "portable" or "numpy". All give the same bytes."""
    name = os.environ.get(ENVIRONMENT_VARIABLE, "").strip().lower() or next(iter(variants()))
    if name not in variants():
        raise ValueError(f"{ENVIRONMENT_VARIABLE}={name} cannot run here. Choose from: {', '.join(variants())}")
    return name


@functools.cache
def native() -> Any:
    """The native kernels in use, or None."""
    return variants()[kernel_variant()]
