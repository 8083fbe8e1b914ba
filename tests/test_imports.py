"""Finding the user's `module:function`."""

import sys

import pytest

from framestep._internal.imports import load_function


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "own_project").mkdir()
    (tmp_path / "own_project" / "setups.py").write_text("SIZE = 3\ndef build(): return 7\n")
    (tmp_path / "own_project" / "needy.py").write_text("import not_installed_anywhere\n")
    (tmp_path / "own_script.py").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    yield
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def test_a_module_in_the_current_folder_is_found():
    assert load_function("own_project.setups:build")() == 7


@pytest.mark.parametrize(
    ("reference", "error", "words"),
    [
        ("own_project.setups", ValueError, "module:function"),
        ("own_project/setups.py:build", ValueError, "write mine.setups:build"),
        ("own_script.py:build", ImportError, "without .py"),
        ("own_projetc.setups:build", ImportError, "No module named 'own_projetc'.*PYTHONPATH"),
        ("own_project.needy:build", ImportError, "cannot import.*not_installed_anywhere"),
        ("own_project.setups:biuld", ImportError, "no attribute 'biuld'.*top level"),
        ("own_project.setups:SIZE", TypeError, "must be a function, got a int"),
    ],
)
def test_a_wrong_reference_is_explained(reference, error, words):
    with pytest.raises(error, match=words):
        load_function(reference)
