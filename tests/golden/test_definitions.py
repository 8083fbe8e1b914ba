"""Golden files guard the stages as they are written, and blame the engine only for its own faults."""

import os
import pathlib
import shutil

import pytest
from support import run_process

import framestep
from framestep import golden, processors
from framestep.processors._engine import kernels

ORIGINAL = "observation=arithmetic.gray(frame, self.method)"


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("golden") / "pong.json"
    golden.record(path, steps=3)
    return path


def test_an_edit_to_the_source_of_a_stage_is_named(recorded, tmp_path):
    root = pathlib.Path(framestep.__file__).parent
    shutil.copytree(root, tmp_path / "framestep", ignore=shutil.ignore_patterns(".*", "tests", "docs", "build", "site"))
    source = tmp_path / "framestep" / "processors" / "pictures.py"
    assert source.read_text().count(ORIGINAL) == 1
    source.write_text(source.read_text().replace(ORIGINAL, ORIGINAL.replace("=", "=255 - ")))
    result = run_process("golden", "verify", recorded, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert result.returncode == 1
    assert "timestep 0 of the synthetic frames, in stage 5, Grayscale" in result.stdout


def test_a_patch_of_the_arithmetic_is_named(recorded, monkeypatch):
    monkeypatch.setattr(processors.arithmetic, "bilinear", processors.arithmetic.linear)
    assert golden.verify(recorded).layer == "Resize"


@pytest.mark.skipif(processors.kernel_variant() == "numpy", reason="There is no engine.")
def test_a_fault_of_the_engine_is_reported_as_that(recorded, tmp_path, monkeypatch):
    call = processors.Sequential.__call__

    def faulty(self, timestep):
        result = call(self, timestep)
        return result._replace(reward=7.0) if kernels.native() and result and result.mid() else result

    monkeypatch.setattr(processors.Sequential, "__call__", faulty)
    verdict = golden.verify(recorded)
    assert (verdict.input, verdict.timestep, verdict.layer) == ("synthetic", 1, "engine")
    with pytest.raises(ValueError, match=r"(?s)in the engine.*FRAMESTEP_KERNELS=numpy"):
        golden.record(tmp_path / "new.json", steps=3)
