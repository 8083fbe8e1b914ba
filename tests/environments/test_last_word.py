"""The definition has the last word: an edit or a patch gives the same run as FRAMESTEP_KERNELS=numpy."""

import ast
import collections
import importlib
import json
import os
import pathlib
import shutil
from unittest import mock

import fingerprints
import numpy as np
import pytest
from support import ScriptedGame, assert_same_timestep, run_command, run_python

import framestep
from framestep import environments, recipes
from framestep import processors as p
from framestep.processors import arithmetic
from framestep.processors._engine import kernels, proof

ROOT = pathlib.Path(framestep.__file__).parent
# Each function that the engine stands in for, and a recipe whose usual step calls it.
DEFINITIONS = {
    "processors.pictures:Grayscale.__call__": "dqn_zoo",
    "processors.pictures:MaxPool.__call__": "dqn_zoo",
    "processors.pictures:Resize.__call__": "rllib",
    "processors.pictures:Recolor.__call__": "pacman",
    "processors.pictures:EmulatorGrayscale.__call__": "gymnasium",
    "processors.arithmetic:gray": "dqn_zoo",
    "processors.arithmetic:_weigh": "sb3",
    "processors.arithmetic:area": "sb3",
    "processors.arithmetic:bilinear": "iris",
    "processors.arrays:Crop.__call__": "pacman",
    "processors.arrays:FillRows.__call__": "pacman",
    "processors.arrays:SwapAxes.__call__": "pacman",
    "processors.arrays:TruncateToBytes.__call__": "pacman",
    "processors.arrays:ScaleToFloat.__call__": "acme",
    "processors.arrays:Rescale.__call__": "diamond",
    "processors.arrays:ChannelsFirst.__call__": "diamond",
    "processors.rewards:ZeroDiscountOnLifeLoss.__call__": "dqn_zoo",
    "processors.containers:SelectPicture.__call__": "dqn_zoo",
    "processors.repeat:ActionRepeat.__call__": "sb3",
    "processors.repeat:ActionRepeat._check": "dqn_zoo",
    "processors.containers:EachFrame.__call__": "rllib",
    "processors.stack:FrameStack.__call__": "envpool_lives",
    "processors.stack:FrameStackAcrossLives.__call__": "envpool_lives",
    "processors.rewards:ClipReward.__call__": "dqn_zoo",
    "processors.rewards:SignReward.__call__": "sb3",
    "processors.rewards:MapReward.__call__": "pacman",
    "processors.rewards:ScaleDiscount.__call__": "dqn_zoo",
    "processors.rewards:_sign": "sb3",
    "processors.inputs:picture": "sb3",
    "processors.handover:call": "sb3",
    "processors.sequential:Sequential.__call__": "sb3",
    "environments.gym_atari:GymAtari.step": "dqn_zoo",
    "environments.gym_atari:GymAtari.button_of": "sb3",
    "environments.emulator.emulator:Emulator.play": "sb3",
    "environments.emulator.emulator:Emulator.picture": "sb3",
    "environments.emulator.screen:picture": "sb3",
    "environments.emulator.history:History.play": "sb3",
    "environments.wrappers.base:EpisodeWrapper.step": "sb3",
    "environments.wrappers.lives:EpisodicLife.step": "sb3",
    "environments.wrappers.frame_cap:FrameCap.step": "envpool",
    "environments.processed:ProcessedEnvironment.step": "sb3",
    "environments.adapters.to_gymnasium:ToGymnasium.step": "sb3",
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


@pytest.fixture
def copy(tmp_path):
    """A copy of the package, which a process that starts in `tmp_path` imports."""
    left_out = shutil.ignore_patterns(".*", "__pycache__", "build", "tests", "docs", "native")
    return shutil.copytree(ROOT, tmp_path / "framestep", ignore=left_out)


def edit(package, definition, statement):
    """Puts `statement` at the start of a function's source."""
    module, _, name = definition.partition(":")
    path = package / f"{module.replace('.', '/')}.py"
    node, lines = ast.parse(path.read_text()), path.read_text().splitlines(keepends=True)
    for part in name.split("."):
        node = next(child for child in node.body if getattr(child, "name", None) == part)
    lines.insert(node.body[0].lineno - 1, f"{' ' * node.body[0].col_offset}{statement}\n")
    path.write_text("".join(lines))


def test_the_fingerprints_are_those_of_the_definitions():
    advice = "a definition has been edited, so the engine leaves it alone. If it gives the same bytes, run: make prove"
    assert fingerprints.current() == proof.FINGERPRINTS, advice


@pytest.mark.parametrize("name", recipes.names())
def test_the_engine_plays_every_part_of_a_shipped_recipe(name):
    assert [part for part in framestep.explain(framestep.make("pong", recipe=name)) if part.reason] == []


@pytest.mark.sample(every=11)
@pytest.mark.parametrize("definition", DEFINITIONS)
def test_edited_source_runs_on_every_step(copy, definition):
    edit(copy, definition, "CALLS.append(1)")
    result = run_python(COUNT_CALLS, DEFINITIONS[definition], cwd=copy.parent)
    path, actual, expected = json.loads(result.stdout or pytest.fail(result.stderr))
    assert path == str(copy / "__init__.py") and actual == expected and actual[1] >= 6


def test_an_edit_takes_effect_in_workers_and_is_explained(copy):
    edit(copy, "processors.pictures:Grayscale.__call__", "timestep = timestep._replace(observation=~timestep[3])")
    code = (
        "import framestep, zlib; envs = framestep.make_vector('pong', 2, num_workers=1); envs.reset(seed=1)\n"
        "print([zlib.crc32(envs.step([2, 3])[0].tobytes()) for _ in range(6)]); print(framestep.explain(envs))"
    )
    edited, report = run_python(code, cwd=copy.parent).stdout.split("\n", 1)
    defined = run_python(code, cwd=copy.parent, env=os.environ | {kernels.ENVIRONMENT_VARIABLE: "numpy"})
    assert edited == defined.stdout.split("\n")[0] != run_python(code).stdout.split("\n")[0]
    assert "Grayscale: as written, since the source of framestep.processors.pictures has been edited" in report
    assert "FrameStack: by the engine" in report


def test_other_line_ends_are_no_edit(copy):
    for path in copy.rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    report = run_python("import framestep; print(framestep.explain(framestep.make('pong')))", cwd=copy.parent).stdout
    assert "GymAtari: by the engine" in report and "as written" not in report


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("steps_before", [0, 5])
@pytest.mark.parametrize("definition", DEFINITIONS)
def test_a_patch_runs_from_the_next_step_until_it_is_taken_off(definition, steps_before):
    module, _, name = definition.partition(":")
    *classes, name = name.split(".")
    owner = importlib.import_module(f"framestep.{module}")
    owner = getattr(owner, classes[0]) if classes else owner
    original, calls = getattr(owner, name), collections.Counter()

    def run(label):
        def counted(*arguments, **keywords):
            calls[label] += 1
            return original(*arguments, **keywords)

        envs = framestep.make_vector("breakout", 1, recipe=DEFINITIONS[definition], num_workers=0)
        envs.reset(seed=1)
        observations = [envs.step([2])[0] for _ in range(steps_before)]
        with mock.patch.object(owner, name, counted):
            observations += [envs.step([3])[0] for _ in range(3)]
        return [*observations, *(envs.step([2])[0] for _ in range(3))], framestep.explain(envs)

    actual, report = run("engine")
    with kernels.definitions_only():
        expected, _ = run("definitions")
    np.testing.assert_array_equal(actual, expected)
    assert calls["engine"] == calls["definitions"] >= 3
    assert not any(part.reason for part in report)


def game_of(env):
    while hasattr(env, "environment"):
        env = env.environment
    return env


INSTANCE_PATCHES = {
    "button": lambda env: setattr(game_of(env), "button_of", lambda action: 4),
    "lives": lambda env: setattr(env.ale, "lives", iter(range(10**6, 0, -1)).__next__),
    "screen": lambda env: setattr(env.ale, "getScreenRGB", lambda read=env.ale.getScreenRGB: ~read()),
    "stack": lambda env: setattr(stack := env.processor["FrameStack"], "_with_zeros_after", lambda: stack.frames[::-1]),
    "frozen setting": lambda env: object.__setattr__(env.processor["Grayscale"], "method", "bt709"),
    "class": lambda env: object.__setattr__(env.processor["Grayscale"], "__class__", Inverted),
}


class Inverted(p.Grayscale):
    def __call__(self, timestep):
        return super().__call__(timestep._replace(observation=~timestep.observation))


@pytest.mark.parametrize("patch", INSTANCE_PATCHES)
def test_a_patch_on_an_instance_takes_effect(patch):
    engine, unpatched = framestep.make("breakout", seed=1), framestep.make("breakout", seed=1)
    with kernels.definitions_only():
        definitions = framestep.make("breakout", seed=1)
    for step, action in enumerate([2, 2, 3, 3] * 3):
        if step == 6:
            INSTANCE_PATCHES[patch](engine)
            INSTANCE_PATCHES[patch](definitions)
        assert_same_timestep(actual := engine.step(action), definitions.step(action))
        usual = unpatched.step(action)
    assert actual.discount != usual.discount or not np.array_equal(actual.observation, usual.observation)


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
    result = run_command("run", "--max_episode_frames=40", env=os.environ | {kernels.ENVIRONMENT_VARIABLE: "numpy"})
    assert "Grayscale" in result.stdout and "the native kernels are not in use" in result.stdout
