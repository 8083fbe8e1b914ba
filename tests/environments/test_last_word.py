"""The definition has the last word: an edit or a patch gives the same run as FRAMESTEP_KERNELS=numpy."""

import ast
import collections
import compileall
import functools
import inspect
import json
import pathlib
import shutil
import sys
from unittest import mock

import fingerprints
import gymnasium
import numpy as np
import pytest
from support import ScriptedGame, digest, run_command, run_python

import framestep
from framestep import environments, recipes
from framestep import processors as p
from framestep.environments.base import layers
from framestep.processors import arithmetic
from framestep.processors._engine import kernels, proof

ROOT = pathlib.Path(framestep.__file__).parent
# Between them, these have every part that the engine stands in for.
SETUPS = {
    "dqn_zoo": {"observe": ("action", "reward", "lives", "ram")},
    **{name: {} for name in ("sb3", "rllib", "pacman", "acme", "diamond", "iris", "envpool_lives")},
    "gymnasium": {"game": lambda: gymnasium.make("ale_py:ALE/Breakout-v5", frameskip=1)},
}


def started(recipe):
    """A vector, which has the most layers, well into its first life."""
    settings = {"game": "breakout"} | SETUPS[recipe]
    envs = framestep.make_vector(settings.pop("game"), 1, recipe=recipe, num_workers=0, **settings)
    envs.reset(seed=1)
    play(envs, 5)
    return envs


def play(envs, steps):
    return [digest(envs.step([2])) for _ in range(steps)]


def functions():
    """Our functions and methods by their code, each with the namespace that holds it and its name there."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("framestep.")]
    classes = [kind for module in modules for kind in vars(module).values() if isinstance(kind, type)]
    return {
        function.__code__: (owner, name)
        for owner in (*modules, *classes)
        for name, function in vars(owner).items()
        if inspect.isfunction(function) and function.__module__ == inspect.getmodule(owner).__name__
    }


def called_in_a_step(envs):
    called = set()
    sys.setprofile(lambda frame, event, _: event == "call" and called.add(frame.f_code))
    try:
        play(envs, 1)
    finally:
        sys.setprofile(None)
    folders = [str(ROOT / name) for name in ("_internal", "processors", "environments")]
    ours = {code for code in called if code.co_filename.startswith(tuple(folders))}
    return {code for code in ours if pathlib.Path(code.co_filename).parent.name not in ("_engine", "vector")}


def test_the_fingerprints_are_those_of_the_definitions():
    advice = "a definition has been edited, so the engine leaves it alone. If it gives the same bytes, run: make prove"
    assert fingerprints.current() == proof.FINGERPRINTS, advice


def test_the_engine_plays_every_part_of_each_shipped_recipe():
    for name in recipes.names():
        assert [part for part in framestep.explain(framestep.make("pong", recipe=name)) if part.reason] == [], name


def test_the_engine_plays_in_a_fresh_process_and_in_a_worker():
    """No test tool has looked at the classes there, so Python adds its own entries to them late."""
    code = """
import dm_env, framestep
print(framestep.explain(framestep.make("pong")).summary())
envs = framestep.make_vector("pong", 1, num_workers=1)
print(framestep.explain(envs).summary())
envs.close()
timestep = framestep.processors.Sequential(framestep.processors.SignReward())(dm_env.transition(2.0, 7))
print(hash(timestep) == hash(dm_env.transition(1.0, 7)))
"""
    result = run_python(code)
    assert result.stdout == "The engine plays every part.\n" * 2 + "True\n", result.stderr


@pytest.mark.parametrize("entry", ["__annotate_func__", "__annotations__", "__slotnames__"])
def test_what_python_adds_to_a_class_is_no_patch(entry):
    with mock.patch.object(environments.Wrapper, entry, {}, create=True):
        assert not any(part.reason for part in framestep.explain(framestep.make("pong")))


@pytest.mark.sample(every=9)
@pytest.mark.parametrize("recipe", SETUPS)
def test_each_function_that_the_engine_spares_has_a_fingerprint_and_can_be_patched(recipe):
    """A patch runs from the next step on, wherever the definitions call it, until it is taken off."""
    engine = started(recipe)
    with kernels.definitions_only():
        definitions = started(recipe)
        needed = called_in_a_step(definitions)
    spared, known = needed - called_in_a_step(engine), functions()
    files = {str(ROOT / f"{name.replace('.', '/')}.py") for name in proof.FINGERPRINTS}
    assert len(spared) > 20 and {code.co_filename for code in spared} <= files

    for owner, name in sorted((known[code] for code in spared if code in known), key=repr):
        with mock.patch.object(owner, name, counted := counting(vars(owner)[name])):
            actual, calls = play(engine, 1), counted.calls.pop("calls", 0)
            with kernels.definitions_only():
                assert actual == play(definitions, 1) and calls >= counted.calls["calls"], (owner, name)
    assert not any(part.reason for part in framestep.explain(engine))


def counting(function):
    def counted(*arguments, **keywords):
        counted.calls["calls"] += 1
        return function(*arguments, **keywords)

    counted.calls = collections.Counter()
    return counted


def test_a_patch_that_is_there_before_the_first_step_runs():
    with mock.patch.object(p.SignReward, "__call__", counted := counting(p.SignReward.__call__)):
        envs = started("sb3")
        counted.calls.clear()
        play(envs, 3)
    assert counted.calls["calls"] == 3 and not any(part.reason for part in framestep.explain(envs))


@pytest.fixture
def copy(tmp_path):
    """A copy of the package, which a process that starts in `tmp_path` imports."""
    left_out = shutil.ignore_patterns(".*", "build", "tests", "docs", "native", "agents", "benchmarks", "examples")
    return shutil.copytree(ROOT, tmp_path / "framestep", ignore=left_out)


def edit(package, definition, statement):
    """Puts `statement` at the start of a function's source. `definition` is its name, or its class's and its own."""
    first, *others = definition.split(".")
    (function,) = fingerprints.definitions(first)
    code = functools.reduce(getattr, others, function).__code__
    path = package / pathlib.Path(code.co_filename).relative_to(ROOT)
    lines = path.read_text().splitlines(keepends=True)
    nodes = [node for node in ast.walk(ast.parse("".join(lines))) if isinstance(node, ast.FunctionDef)]
    start = next(node for node in nodes if node.lineno == code.co_firstlineno).body[0]
    lines.insert(start.lineno - 1, f"{' ' * start.col_offset}{statement}\n")
    path.write_text("".join(lines))


# One function for each way in which a plan comes to rest on a file, and a recipe whose usual step calls it.
EDITS = {
    "History.play": "sb3",
    "Grayscale.__call__": "dqn_zoo",
    "area": "sb3",
    "Crop.__call__": "pacman",
    "SelectPicture.__call__": "dqn_zoo",
    "ActionRepeat.__call__": "sb3",
    "FrameStackAcrossLives.__call__": "envpool_lives",
    "SignReward.__call__": "sb3",
    "same_form": "sb3",
    "run_stages": "sb3",
    "Sequential.__call__": "sb3",
    "GymAtari.step": "dqn_zoo",
    "Emulator.play": "sb3",
    "has_odd_index": "sb3",
    "EpisodeWrapper.step": "sb3",
    "EpisodicLife.step": "sb3",
    "FrameCap.step": "envpool",
    "ProcessedEnvironment.step": "sb3",
    "ToGymnasium.step": "sb3",
}
COUNT_CALLS = """
import builtins, json, sys, zlib
import framestep
from framestep.processors._engine import kernels

def run():
    builtins.CALLS = []
    envs = framestep.make_vector("breakout", 1, recipe=sys.argv[1], num_workers=0)
    envs.reset(seed=1)
    CALLS.clear()
    return [zlib.crc32(envs.step([2])[0].tobytes()) for _ in range(6)], len(CALLS)

with kernels.definitions_only():
    expected = run()
print(json.dumps([framestep.__file__, run(), expected]))
"""


@pytest.mark.sample(every=len(EDITS))
@pytest.mark.parametrize("definition", EDITS)
def test_edited_source_runs_on_every_step(copy, definition):
    edit(copy, definition, "CALLS.append(1)")
    result = run_python(COUNT_CALLS, EDITS[definition], cwd=copy.parent)
    path, actual, expected = json.loads(result.stdout or pytest.fail(result.stderr))
    assert path == str(copy / "__init__.py") and actual == expected and actual[1] >= 6


@pytest.mark.sweep
def test_an_edit_takes_effect_in_workers_and_is_explained(copy):
    edit(copy, "Grayscale.__call__", "timestep = timestep._replace(observation=timestep[3] * 0)")
    code = (
        "import framestep; envs = framestep.make_vector('pong', 1, num_workers=1); envs.reset(seed=1)\n"
        "print([int(envs.step([2])[0].max()) for _ in range(3)]); print(framestep.explain(envs))"
    )
    brightest, report = run_python(code, cwd=copy.parent).stdout.split("\n", 1)
    assert brightest == "[0, 0, 0]"
    assert f"Grayscale: as written, since the source of {p.Grayscale.__module__} has been edited" in report
    assert "FrameStack: by the engine" in report


EXPLAIN = "import framestep; print(framestep.explain(framestep.make('pong')).summary())"


@pytest.mark.sweep
def test_other_line_ends_and_an_edit_of_the_saving_code_leave_the_engine_on(copy):
    for name in proof.FINGERPRINTS:
        path = copy / f"{name.replace('.', '/')}.py"
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    edit(copy, "GameSnapshots.take", "pass")
    assert run_python(EXPLAIN, cwd=copy.parent).stdout == "The engine plays every part.\n"


@pytest.mark.sweep
def test_an_install_without_sources_is_named(copy):
    compileall.compile_dir(copy, legacy=True, quiet=1)
    for path in list(copy.rglob("*.py")):
        path.unlink()
    report = run_python(EXPLAIN, cwd=copy.parent).stdout
    assert "installed without its .py files" in report and "edited" not in report


def game_of(env):
    return list(layers(env))[-1]


INSTANCE_PATCHES = {
    "button": lambda env: setattr(game_of(env), "button_of", lambda action: 4),
    "lives": lambda env: setattr(env.ale, "lives", iter(range(10**6, 0, -1)).__next__),
    "screen": lambda env: setattr(env.ale, "getScreenRGB", lambda read=env.ale.getScreenRGB: ~read()),
    "wrapper": lambda env: setattr(env.inner, "_hand_on", lambda timestep: timestep._replace(discount=0.5)),
    "frozen setting": lambda env: object.__setattr__(env.processor["Grayscale"], "method", "bt709"),
    "class": lambda env: object.__setattr__(env.processor["Grayscale"], "__class__", Inverted),
}


class Inverted(p.Grayscale):
    def __call__(self, timestep):
        return super().__call__(timestep._replace(observation=~timestep.observation))


@pytest.mark.parametrize("patch", INSTANCE_PATCHES)
def test_a_patch_on_an_instance_takes_effect(patch):
    def run(change):
        env = framestep.make("breakout", seed=1)
        timesteps = [env.step(action) for action in (2, 2, 3, 3, 2, 2)]
        change(env)
        return digest([*timesteps, *(env.step(action) for action in (3, 3, 2, 2))])

    with kernels.definitions_only():
        expected = run(INSTANCE_PATCHES[patch])
    assert run(INSTANCE_PATCHES[patch]) == expected != run(lambda env: None)


def test_a_patched_formula_takes_effect():
    pipeline, frames = p.Sequential(p.SelectPicture(), p.Grayscale()), [np.full((4, 4, 3), 9, np.uint8)] * 2
    assert all(timestep.observation.max() in (8, 9) for timestep in p.stream(pipeline, frames))
    with mock.patch.dict(arithmetic.GRAY, float64=lambda rgb: rgb[..., 0] + 1):
        assert all((timestep.observation == 10).all() for timestep in p.stream(pipeline, frames))
        assert framestep.explain(pipeline)[1] == (
            "Grayscale",
            "framestep.processors.arithmetic.GRAY.float64 is patched",
        )


def test_users_parts_are_explained():
    class Mine(environments.Wrapper):
        pass

    def spy(timestep):
        return timestep

    env = environments.ProcessedEnvironment(Mine(environments.GymAtari("pong")), p.atari().insert_after("Resize", spy))
    report = dict(framestep.explain(environments.ToGymnasium(env)))
    assert report["GymAtari"] == report["Mine"] == "Mine must see every frame (the engine has no fast form of it)"
    assert (report["spy"], report["Resize"]) == ("the engine has no fast form of it", None)
    nested = p.Sequential(p.OnKey("screen", p.Grayscale(), spy))
    assert framestep.explain(nested) == (("Grayscale", None), ("spy", "the engine has no fast form of it"))
    assert dict(framestep.explain(framestep.wrap(ScriptedGame(), max_noops=0)))["MaxPool"] is None
    with pytest.raises(TypeError, match="runs a pipeline, got 3"):
        framestep.explain(3)


def test_run_says_what_the_engine_plays():
    result = run_command("run", "--max_episode_frames=40")
    assert "The engine plays every part" in result.stdout
    with kernels.definitions_only():
        result = run_command("run", "--max_episode_frames=40")
    assert "Grayscale" in result.stdout and "the native kernels are not in use" in result.stdout
