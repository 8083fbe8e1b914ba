"""The stages outside `atari()`, and users' own stages in a Sequential."""

import json

import dm_env
import numpy as np
import pytest
from dm_env import specs

from framestep import processors as p

GRID = np.arange(12, dtype=np.uint8).reshape(3, 4)
RAW_SPEC = specs.Array((210, 160, 3), np.uint8), specs.Array((), np.int32)


@pytest.mark.parametrize(
    ("stage", "given", "expected"),
    [
        (p.Crop((1, 3), (2, 3)), GRID, np.uint8([[6], [10]])),
        (p.Crop(columns=(3, 4)), GRID, np.uint8([[3], [7], [11]])),
        (p.FillRows((0, 2), 145), GRID, np.uint8([[145] * 4, [4, 5, 6, 7], [145] * 4])),
        (p.SwapAxes(), GRID[:2, :2], np.uint8([[0, 4], [1, 5]])),
        (p.TruncateToBytes(), np.float32([0.9, 255.5]), np.uint8([0, 255])),
        (p.ScaleToFloat(), np.uint8([0, 51, 255]), np.float32([0, 0.2, 1])),
        (p.Grayscale(), GRID[..., None], GRID),
        (p.MaxPool(), (np.float64([1, 5]), np.float64([2, 3])), np.float64([2, 5])),
        (p.Recolor((9, 9, 9), tolerance=2), np.uint8([[[8, 9, 10], [7, 9, 9]]]), np.uint8([[[0, 0, 0], [7, 9, 9]]])),
    ],
)
def test_values(stage, given, expected):
    actual = stage(dm_env.restart(given)).observation
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.flags.c_contiguous and not np.shares_memory(actual, given)


@pytest.mark.parametrize(
    ("padding", "expected"),
    [
        ("zeros_after", [[1, 0, 0], [1, 2, 0], [1, 2, 3], [2, 3, 4]]),
        ("zeros_before", [[0, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4]]),
        ("repeat_first", [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4]]),
    ],
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_stack_padding(padding, expected, dtype):
    stage, frames = p.FrameStack(3, padding), np.arange(1, 5, dtype=dtype)[:, None]
    stacks = [stage(dm_env.transition(0, f) if i else dm_env.restart(f)).observation for i, f in enumerate(frames)]
    assert np.concatenate(stacks).tolist() == expected


@pytest.mark.parametrize("depth", [1, 3])
def test_a_stack_refuses_another_shape_or_type(depth):
    stage = p.FrameStack(depth)
    stage(dm_env.restart(GRID))
    for other in GRID[:2], GRID.astype(np.float32):
        with pytest.raises(ValueError, match="changed from"):
            stage(dm_env.transition(0, other))


def test_reward_stages():
    def rewards(stage, values, make=dm_env.transition):
        assert stage(dm_env.restart(None)).reward is None
        return [stage(make(value, None)).reward for value in values]

    table = p.MapReward({10: 0.5, 50: 0}, at_end=-2, above=(200, 4))
    assert rewards(table, [10, 50, 400, 200, 0, -3]) == [0.5, 0, 4, 1, 0, -1]
    assert rewards(table, [10, 400, 0], dm_env.termination) == [0.5, -2, -2]
    assert rewards(p.SignReward(), [0.1, 0, -7]) == [1, 0, -1]
    assert rewards(p.ClipReward(2), [0.5, 3, -3]) == [0.5, 2, -2]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: p.Resize((4, 4), "area")(dm_env.restart(GRID)), "bilinear"),
        (lambda: p.Resize((4, 4), "bilnear"), "Did you mean 'bilinear'"),
        (lambda: p.Crop((1, 9))(dm_env.restart(GRID)), r"at least 9 by 1, got shape \(3, 4\)"),
        (lambda: p.Crop((2, 2)), "start below stop"),
        (lambda: p.TruncateToBytes()(dm_env.restart(np.float32([np.nan]))), "from 0 to 255"),
        (lambda: p.MaxPool()(dm_env.restart(GRID)), "tuple of frames"),
        (lambda: p.MaxPool()(dm_env.restart((GRID, GRID[:1]))), "changed from"),
        (lambda: p.Sequential(p.MaxPool), r"MaxPool\(\)"),
        (lambda: p.Sequential(lambda t: t.observation)(dm_env.restart(GRID)), "<lambda> must return a TimeStep"),
        (lambda: p.atari()(GRID), "takes a dm_env.TimeStep"),
    ],
)
def test_misuse_is_explained(act, message):
    with pytest.raises((TypeError, ValueError), match=message):
        act()


def halve(timestep):
    return timestep._replace(observation=timestep.observation[::2] / 2)


class Counter:
    def __init__(self):
        self.reset()

    def reset(self):
        self.total = np.zeros(1)

    def __call__(self, timestep):
        self.total = self.total + 1
        return timestep._replace(reward=self.total[0])


class SavedCounter(Counter):
    def get_state(self):
        return self.total

    def set_state(self, state):
        self.total = state


def test_a_sequential_is_a_sequence_of_named_stages():
    pipeline = p.Sequential(*p.atari(), halve)
    assert " ".join(map(p.stage_name, pipeline)) == (
        "ZeroDiscountOnLifeLoss SelectPicture ActionRepeat MaxPool Grayscale Resize FrameStack ClipReward "
        "ScaleDiscount halve"
    )
    assert repr(pipeline[-2:]) == "Sequential(\n    ScaleDiscount(factor=0.99),\n    halve,\n)"


def test_a_sequential_stops_at_none():
    counter = Counter()
    assert p.Sequential(lambda _: None, counter)(dm_env.restart(0)) is None
    assert counter.total == 0


def test_a_subclass_of_a_joined_stage_is_called():
    class Inverted(p.Grayscale):
        def __call__(self, timestep):
            timestep = super().__call__(timestep)
            return timestep._replace(observation=255 - timestep.observation)

    pipeline = p.Sequential(p.MaxPool(), Inverted(), p.Resize((1, 1)))
    assert pipeline(dm_env.restart((np.zeros((4, 4, 3), np.uint8),))).observation == 255


def test_specs_are_derived_without_touching_the_processor():
    counter = Counter()
    pipeline = p.Sequential(p.atari(resize_shape=(64, 96)), halve, counter)
    assert p.output_spec(pipeline, RAW_SPEC) == specs.Array((32, 96, 4), np.float64)
    assert counter.total == 0
    scaled = p.output_spec(p.Sequential(p.atari(), p.ScaleToFloat(), p.SignReward()), RAW_SPEC)
    assert scaled == specs.BoundedArray((84, 84, 4), np.float32, 0, 1)


@pytest.mark.parametrize("kind", [SavedCounter, Counter])
def test_a_users_state_is_saved(kind):
    saved, restored = p.Sequential(kind()), p.Sequential(p.Sequential(kind()))
    saved(dm_env.restart(0))
    restored.set_state(json.loads(json.dumps(saved.get_state())))
    assert restored(dm_env.transition(0, 0)).reward == 2


def test_a_state_of_other_stages_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        p.atari(num_stacked_frames=3).set_state(p.atari().get_state())


@pytest.mark.parametrize("kind", [p.FrameStack, p.FrameStackAcrossLives])
def test_a_stack_with_the_newest_picture_first(kind):
    stack = kind(4, "zeros_before", newest_first=True)
    stack(dm_env.restart(np.array([1])))
    assert stack(dm_env.transition(0.0, np.array([2]))).observation.tolist() == [[2, 1, 0, 0]]
    assert repr(stack) == f"{kind.__name__}(num_frames=4, padding='zeros_before', axis=-1, newest_first=True)"
    assert repr(kind()) == f"{kind.__name__}(num_frames=4, padding='zeros_after', axis=-1)"


def test_adding_an_axis():
    timestep = dm_env.restart(np.array([[1, 2]]))
    assert p.AddAxis(0)(timestep).observation.tolist() == [[[1, 2]]]
    assert p.AddAxis()(timestep).observation.tolist() == [[[1], [2]]]
    with pytest.raises(ValueError, match="from -3 to 2"):
        p.AddAxis(3)(timestep)


@pytest.mark.parametrize(
    "stages",
    [
        (p.FrameStack(10, axis=0), p.Crop(rows=(2, 6))),
        (p.Sequential(p.FrameStack(axis=0), p.SignReward()), p.ScaleToFloat(), p.Thin()),
        (p.ChannelsFirst(), p.FillRows((0,), 0)),
        (p.OnKey("a", p.AddAxis(0)), p.Select("a"), p.Crop()),
        (p.OnKey("a", p.FrameStack(axis=0)), p.OnKey("a", p.Crop())),
    ],
)
def test_rows_are_not_read_behind_a_leading_axis(stages):
    with pytest.raises(ValueError, match=r"takes the first axis for the height.*put \w+ before"):
        p.Sequential(*stages)


def test_a_crop_works_where_the_height_is_first():
    crop, picture = p.Crop(rows=(1, 3)), dm_env.restart(GRID)
    assert p.Sequential(p.FrameStack(10), crop)(picture).observation.shape == (2, 4, 10)
    assert p.Sequential(p.FrameStack(10, axis=0), p.SwapAxes(), crop)(picture).observation.shape == (2, 10, 4)
    two = p.Sequential(p.OnKey("a", p.FrameStack(axis=0)), p.OnKey("b", crop))
    assert two(dm_env.restart({"a": GRID, "b": GRID})).observation["b"].shape == (2, 4)


@pytest.mark.parametrize(
    "stage",
    [
        *p.atari(), p.EmulatorGrayscale(), p.Crop(), p.SignReward(), p.HealthReward(), p.Select("a"), p.OnKey("a"),
        p.EachFrame([p.Thin()]), p.MapObservation(abs), p.FrameStackAcrossLives(), p.ChannelHistory(), p.atari(),
    ],
    ids=p.stage_name,
)  # fmt: skip
def test_an_array_in_place_of_a_timestep_is_explained(stage):
    with pytest.raises(TypeError, match=r"A stage takes a TimeStep.*stream\(Sequential\(SelectPicture"):
        stage(GRID)


def test_a_wrong_tuple_is_told_by_its_length():
    with pytest.raises(TypeError, match="got a tuple of length 3"):
        p.SelectPicture()(dm_env.restart((GRID, 1, 2)))
