"""Every way to install, each run from outside the checkout."""

import os
import pathlib
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.heavy

ROOT = pathlib.Path(__file__).parents[2]
PLAY = "framestep", "run", "--environment_name=pong", "--num_episodes=1", "--max_episode_frames=200"


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of its own, without anything built."""
    folder = tmp_path_factory.mktemp("source") / "a-checkout"
    built = shutil.ignore_patterns(".*", "build", "dist", "*.so", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder, ignore=built)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The scripts folder of an environment that gets the core's dependencies alone."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def install_and_play(scripts, target, folder, **variables):
    run(scripts / "pip", "uninstall", "-y", "framestep")
    run(scripts / "pip", "install", target, env=os.environ | variables)
    files = run(scripts / "pip", "show", "--files", "framestep").stdout.split("Files:")[1].split()
    assert {name.split("/")[0].split("-")[0] for name in files if not name.startswith("..")} == {"framestep"}
    assert "framestep/py.typed" in files and "framestep/setup.py" not in files
    return run(scripts / PLAY[0], *PLAY[1:], cwd=folder)


@pytest.mark.parametrize("way", ["git", "wheel from the sdist"])
def test_an_installation_plays_natively(way, source, scripts, tmp_path):
    target = f"git+file://{source}"
    if way != "git":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, source)
        (target,) = tmp_path.glob("*.whl")
    result = install_and_play(scripts, target, tmp_path)
    assert "kernels" in result.stdout and "numpy" not in result.stdout
    assert "Warning" not in result.stderr and "A.L.E" not in result.stderr
    run(scripts / "framestep", "golden", "verify", cwd=tmp_path)


def test_without_a_compiler_numpy_serves_with_one_warning(source, scripts, tmp_path):
    result = install_and_play(scripts, source, tmp_path, CC="false", CXX="false")
    assert "numpy" in result.stdout
    assert result.stderr.count("native kernels are missing") == 1


def test_the_plugin_works_under_pytest_6(tmp_path):
    run(sys.executable, "-m", "pip", "install", "--target", tmp_path / "old", "pytest==6.2.5")
    (tmp_path / "test_mine.py").write_text(
        "import pytest\n"
        "def test_unrelated(): assert pytest.__version__ == '6.2.5'\n"
        "def test_golden(framestep_golden): framestep_golden('pong.json', steps=1)\n"
    )
    paths = os.pathsep.join([str(tmp_path / "old"), *sys.path])
    # The other plugins that are installed here need a newer pytest.
    variables = os.environ | {"PYTHONPATH": paths, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = sys.executable, "-m", "pytest", "-p", "framestep.pytest_plugin", "test_mine.py"
    for options in ["--framestep-update"], []:
        assert "2 passed" in run(*command, *options, cwd=tmp_path, env=variables).stdout
