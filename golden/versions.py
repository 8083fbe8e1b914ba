"""The versions of Python and the libraries. A report lists those that changed, as possible causes."""

from __future__ import annotations

import contextlib
import importlib.metadata
import platform

from .. import processors

_CORE = ("framestep", "ale-py", "dm-env", "gymnasium", "numpy", "pillow")
_COMMON_IN_PIPELINES = (
    "jax",
    "opencv-contrib-python",
    "opencv-python",
    "opencv-python-headless",
    "scikit-image",
    "scipy",
    "torch",
)


def installed(own_pipeline: bool) -> dict[str, str]:
    versions = {}
    for name in _CORE + _COMMON_IN_PIPELINES * own_pipeline:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    system = {"python": platform.python_version(), "machine": platform.machine()}
    return versions | system | {"kernels": processors.kernel_variant()}


def changes(recorded: dict[str, str], own_pipeline: bool) -> list[str]:
    now = installed(own_pipeline)
    pairs = ((name, recorded.get(name, "none"), now.get(name, "none")) for name in sorted(recorded | now))
    return [f"{name} {old} -> {new}" for name, old, new in pairs if old != new]
