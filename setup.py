"""Builds the native kernels, and installs the repository root as the one package `framestep`."""

import sys
from glob import glob

from pybind11.setup_helpers import Pybind11Extension
from setuptools import find_packages, setup
from setuptools.command.build_py import build_py


class BuildWithoutSetup(build_py):
    def find_package_modules(self, package: str, package_dir: str) -> list[tuple[str, str, str]]:
        modules = super().find_package_modules(package, package_dir)
        return [module for module in modules if module[:2] != ("framestep", "setup")]


native = Pybind11Extension(
    "framestep.processors._engine._native",
    sorted(glob("processors/_engine/native/*.cpp")),
    depends=sorted(glob("processors/_engine/native/*.h")),
    cxx_std=17,
    # A fused multiply-add rounds once where the protocols round twice, which changes pixels.
    extra_compile_args=["/fp:strict"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fno-fast-math"],
    optional=True,  # Without a compiler the NumPy definitions serve.
)

setup(
    package_dir={"framestep": "."},
    packages=["framestep", *(f"framestep.{name}" for name in find_packages())],
    package_data={"framestep": ["py.typed"], "": ["data/*", "*.pyi"]},
    include_package_data=False,
    ext_modules=[native],
    cmdclass={"build_py": BuildWithoutSetup},
)
