"""Dictionary observations, stages inside stages, and stored frames."""

import copy
import itertools
import json
import pickle
import tracemalloc

import dm_env
import numpy as np
import pytest
from dm_env import specs
from PIL import Image

from framestep import processors as p
from framestep import recipes

FRAMES = np.random.RandomState(0).randint(0, 256, (11, 30, 20, 3), np.uint8)
SCREEN = specs.Array((30, 20, 3), np.uint8)
PAIR = {"screen": SCREEN, "action": specs.DiscreteArray(6), "speed": specs.BoundedArray((2,), np.float32, 1, [2, 3])}, 0


def picture_stages():
    return p.ActionRepeat(), p.MaxPool(), p.Grayscale(), p.Resize((8, 8)), p.FrameStack(), p.ClipReward(3)


def keyed(*more):
    return p.Sequential(p.SelectPicture(), p.OnKey("screen", *picture_stages(), *more))


def on_both(stage):
    return p.Sequential(p.SelectPicture(), p.OnKey("left", stage), p.OnKey("right", stage))


def timesteps():
    for number, frame in enumerate(FRAMES):
        observation = {"screen": frame, "number": number}, 0
        yield dm_env.transition(1.0, observation, 0.5) if number else dm_env.restart(observation)


class Noise:
    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, timestep):
        return timestep._replace(observation=timestep.observation + self.random.random())

    def get_state(self):
        return self.random.bit_generator.state

    def set_state(self, state):
        self.random.bit_generator.state = state


def test_on_key_runs_its_stages_on_one_entry(variant):
    outputs = list(map(keyed(), timesteps()))
    assert [t and t.observation["number"] for t in outputs] == [0, None, None, None, 4, None, None, None, 8, None, None]
    assert outputs[4][1:3] == (3.0, 0.5**4)
    plain = p.stream(p.Sequential(p.SelectPicture(), *picture_stages()), FRAMES)
    for output, expected in zip(filter(None, outputs), plain, strict=True):
        np.testing.assert_array_equal(p.Select("screen")(output).observation, expected.observation, strict=True)


def test_entries_may_share_a_stage_without_state_and_a_recipe_gives_each_its_own():
    frames = [{"left": frame, "right": frame[:10]} for frame in FRAMES]
    *_, last = p.stream(on_both(p.Grayscale()), frames)
    assert last.observation["right"].shape == (10, 20)
    stack = p.FrameStack(2, axis=0)
    recipe = recipes.Recipe(stages=(p.SelectPicture(), p.OnKey("left", stack), p.OnKey("right", stack)))
    *_, last = p.stream(recipe.processor(), frames)
    np.testing.assert_array_equal(last.observation["right"], FRAMES[-2:, :10])


def test_nested_stages_are_seeded_saved_and_copied():
    pipeline, restored, played = keyed(Noise()), keyed(Noise()), list(timesteps())
    p.reseed(pipeline, 1)
    p.reseed(restored, 2)
    for timestep in played[:6]:
        pipeline(timestep)
    restored.set_state(json.loads(json.dumps(pipeline.get_state())))
    others = restored, copy.deepcopy(pipeline), pickle.loads(pickle.dumps(pipeline))
    expected, *results = ([each(timestep) for timestep in played[6:9]][-1] for each in (pipeline, *others))
    for result in results:
        np.testing.assert_equal(tuple(result), tuple(expected))


def test_a_state_refused_after_on_key_changes_nothing_inside():
    class Refusing(Noise):
        def set_state(self, state):
            if state == "bad":
                raise ValueError("no")

        def get_state(self):
            return None

    pipeline = p.Sequential(keyed(), Refusing())
    empty = pipeline.get_state()
    pipeline[0](next(timesteps()))
    before = pipeline.get_state()
    with pytest.raises(ValueError):
        pipeline.set_state(empty | {"stages": [*empty["stages"][:2], "bad"]})
    assert pipeline.get_state() == before != empty


@pytest.mark.parametrize("around", [p.MapObservation, lambda f: p.EachFrame([p.MapObservation(f)])])
def test_a_pipeline_alone_refuses_a_state_of_other_code(around):
    def build(function):
        first = p.ActionRepeat() if type(around(function)) is p.EachFrame else p.SignReward()
        return p.Sequential(p.SelectPicture(), p.OnKey("screen", first, around(function)))

    pipeline = build(lambda x: x + 1)
    pipeline(next(timesteps()))
    state = json.loads(json.dumps(pipeline.get_state()))
    build(lambda y: 1 + y).set_state(state)
    with pytest.raises(ValueError, match=r"<lambda>.* did something else"):
        build(lambda x: x + 2).set_state(state)


def test_specs_of_dictionaries():
    def spec_after(*stages):
        return p.output_spec(p.Sequential(p.SelectPicture(), *stages), (PAIR[0], specs.Array((), np.int32)))

    spec = spec_after(p.OnKey("screen", *picture_stages(), p.Rescale(255, 2, -1)))
    assert spec == PAIR[0] | {"screen": specs.BoundedArray((8, 8, 4), np.float32, -1, 1)}
    assert spec["action"].num_values == 6
    assert spec_after(p.Select("speed")) == PAIR[0]["speed"]
    assert spec_after(p.Select("speed"), p.FrameStack(3)) == specs.BoundedArray((2, 3), np.float32, 0, 3)
    assert spec_after(p.OnKey("action", p.FrameStack(3)))["action"] == specs.BoundedArray((3,), np.int32, 0, 5)
    scaled = spec_after(p.Select("screen"), p.ActionRepeat(), p.EachFrame([p.ScaleToFloat()]), p.MaxPool())
    assert scaled == specs.BoundedArray((30, 20, 3), np.float32, 0, 1)
    mine = spec_after(p.MapObservation(lambda o: {"last": o["action"], "speed": -o["speed"]}))
    assert mine["last"].num_values == 6 and type(mine["speed"]) is specs.Array


def test_each_frame_shows_a_users_stage_the_real_timestep(variant):
    seen = []

    def invert(timestep):
        seen.append(timestep[:3])
        return timestep._replace(observation=255 - timestep.observation)

    pipeline = p.Sequential(p.SelectPicture(), p.ActionRepeat(), p.EachFrame([invert, p.Thin()]), p.MaxPool())
    *_, last = p.stream(pipeline, FRAMES[:5], rewards=range(5))
    assert seen == [(dm_env.StepType.FIRST, None, None), *[(dm_env.StepType.MID, 10.0, 1.0)] * 2]
    np.testing.assert_array_equal(last.observation, 255 - FRAMES[3:5].min(axis=0)[::2, ::2])


@pytest.mark.parametrize(
    "stage", [lambda t: None, lambda t: t._replace(reward=7.0), lambda t: dm_env.restart(t.observation)]
)
def test_each_frame_refuses_changes_beyond_the_picture(stage, variant):
    with pytest.raises(ValueError, match=r"inside EachFrame.*after MaxPool"):
        p.Sequential(p.EachFrame([stage]))(dm_env.transition(1.0, tuple(FRAMES[:2])))


@pytest.mark.parametrize(
    ("stage", "reason"),
    [(p.FrameStack(), "has state"), (Noise(), "has state"), (p.ClipReward(), "reward"), (p.MaxPool(), "whole tuple")],
)
def test_each_frame_refuses_stages_with_the_reason(stage, reason):
    with pytest.raises(ValueError, match=f"{reason}.*after MaxPool"):
        recipes.get("rllib").processor().insert_after("Resize", p.Sequential(stage))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: p.Select("scren")(dm_env.restart({"screen": 1})), r"'scren', got a dict with the keys \['screen'\]"),
        (lambda: p.OnKey("a", p.Thin())(dm_env.restart((1, 2))), "got a tuple of length 2. SelectPicture"),
        (lambda: p.OnKey(p.Thin()), "name of an entry"),
        (lambda: on_both(p.FrameStack()), "one FrameStack runs on both 'left' and 'right'"),
        (lambda: p.Sequential(keyed(), p.OnKey("map", p.ActionRepeat(3))), "'screen' and 'map' each.* 12 frames"),
        (lambda: p.Thin()(dm_env.restart({"a": 1})), "OnKey runs stages on one entry"),
        (lambda: p.stream(p.atari(), FRAMES, rewards=range(10)), "10 values for 11 frames"),
        (lambda: list(p.stream(p.atari(), iter(FRAMES), lives=[3])), "lives has no value for frame 1"),
        (lambda: p.stream(p.atari(), FRAMES, lives=3), "one number for each frame"),
        (lambda: p.stream(p.atari(), "video.mp4"), "iterator of pictures"),
        (lambda: p.stream(recipes.get("sb3"), FRAMES), r"\.processor\(\)"),
    ],
)
def test_misuse_is_explained(act, message):
    with pytest.raises((TypeError, ValueError), match=message):
        act()


def test_a_stream_feeds_rewards_and_lives():
    pipeline = p.atari(max_abs_reward=None)
    rewards, lives = np.full(11, 100, np.uint8), [3] * 6 + [2] * 5
    outputs = list(p.stream(pipeline, map(Image.fromarray, FRAMES), rewards, lives))
    assert [output[:3] for output in outputs] == [(0, None, None), (1, 400, 0.99), (1, 400, 0)]
    *_, plain = p.stream(pipeline, FRAMES)
    assert plain[:3] == (1, 0, 0.99)
    np.testing.assert_array_equal(plain.observation, outputs[-1].observation)


def test_streams_of_one_pipeline_do_not_mix():
    pipeline = p.atari()
    expected = list(p.stream(pipeline, FRAMES))
    side_by_side = zip(p.stream(pipeline, FRAMES), p.stream(pipeline, 255 - FRAMES), strict=True)
    np.testing.assert_equal([one for one, _ in side_by_side], expected)


def test_a_stream_reads_the_colours_of_an_image_with_a_palette():
    (first,) = p.stream(p.SelectPicture(), [Image.new("RGB", (3, 2), (200, 72, 72)).quantize()])
    np.testing.assert_array_equal(first.observation, np.full((2, 3, 3), (200, 72, 72)))


def test_a_stream_reads_lazily_in_constant_memory():
    outputs = p.stream(p.atari(), (frame.copy() for frame in itertools.cycle(FRAMES)))
    tracemalloc.start()
    try:
        sizes = [tracemalloc.get_traced_memory()[0] for _ in itertools.islice(outputs, 300)]
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[20] < 50_000
