"""Every kernel variant against the libraries that define its arithmetic. `make sanitize` runs this file."""

import functools
import itertools
import threading

import cv2
import dm_env
import numpy as np
import pytest
from PIL import Image
from support import assert_same_timestep, random_actions

import framestep
from framestep import processors
from framestep.processors._engine import kernels
from framestep.processors._engine.passes import Pass

NATIVE = [name for name in kernels.variants() if name != "numpy"]


def apply(stage, observation):
    """In a Sequential, where the engine runs it. Each stage keeps one, and with it the engine's cache."""
    if "pipeline" not in vars(stage):
        vars(stage)["pipeline"] = processors.Sequential(stage)
    return stage.pipeline(dm_env.restart(observation)).observation


def assert_equal(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(actual, expected)


def pillow(frame, height, width):
    across = Image.fromarray(frame).resize((width, frame.shape[0]), Image.BILINEAR)
    return np.asarray(across.resize((width, height), Image.BILINEAR))


def opencv(frame, height, width):
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


def all_colors():
    """The 2**24 colours, as 16 pictures."""
    for part in np.arange(1 << 24, dtype="<u4").reshape(16, 1024, 1024):
        yield np.ascontiguousarray(part[..., None].view(np.uint8)[..., :3])


def weighted(rgb, weights):
    red, green, blue = (rgb[..., channel] * weight for channel, weight in enumerate(weights))
    return (red + green) + blue


GRAYS = {
    "float64": lambda rgb: weighted(rgb, [0.299, 0.587, 1 - (0.299 + 0.587)]).astype(np.uint8),
    "float32": lambda rgb: weighted(rgb.astype(np.float32), np.float32([0.299, 0.587, 0.114])),
    "fixed_point": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY),
    "bt709": lambda rgb: weighted(rgb, [0.2125, 0.7154, 0.0721]).astype(np.uint8),
    "emulator": lambda rgb: np.floor(weighted(rgb, [0.2989, 0.587, 0.114]) + 0.5 + 1e-9).astype(np.uint8),
}


def test_the_native_kernels_were_built():
    assert "portable" in kernels.variants()


@functools.cache
def gray_of_all_colors(method):
    return [GRAYS[method](rgb) for rgb in all_colors()]


@pytest.mark.sample(every=20)
@pytest.mark.parametrize("method", GRAYS)
def test_gray_on_every_color(variant, method):
    stage, half_still = processors.Grayscale(method), processors.Grayscale(method)
    frame = np.zeros((2048, 1024, 3), np.uint8)
    apply(half_still, frame)
    for rgb, expected in zip(all_colors(), gray_of_all_colors(method), strict=True):
        assert_equal(apply(stage, rgb), expected)
        if variant == "avx2_light":  # Its own arithmetic serves only when many rows stay as they are.
            frame[:1024] = rgb
            assert_equal(apply(half_still, frame)[:1024], expected)


@pytest.mark.sweep
def test_float64_gray_is_not_the_integer_formula():
    stage = processors.Grayscale()
    integer = (weighted(rgb.astype(np.int32), [299, 587, 114]) // 1000 != apply(stage, rgb) for rgb in all_colors())
    assert sum(map(np.count_nonzero, integer)) == 892


def random_sizes(random, count, shrinking):
    yield from [((210, 160), (84, 84)), ((250, 160), (84, 84)), ((210, 160), (64, 96)), ((210, 160), (110, 84))]
    yield from [((1, 1), (1, 1)), ((300, 400), (1, 1)), ((3, 2000), (2, 7)), ((210, 160), (210, 160))]
    for _ in range(count):
        source = random.randint(1, random.choice([12, 70, 260]), size=2)
        yield tuple(source), tuple(random.randint(1, source + 1 if shrinking else [2 * side + 9 for side in source]))


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("channels", [(), (3,)])
def test_bilinear_equals_pillow(variant, channels):
    random = np.random.RandomState(1)
    for source, target in random_sizes(random, 80, shrinking=False):
        frame = random.randint(256, size=source + channels, dtype=np.uint8)
        stage = processors.Resize(target)
        assert_equal(apply(stage, frame), pillow(frame, *target))
        frame[: len(frame) // 2] ^= 85
        assert_equal(apply(stage, frame), pillow(frame, *target))


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_area_equals_opencv(variant, channels, dtype):
    random = np.random.RandomState(2)
    factors = itertools.product([1, 2, 3, 7, 49], repeat=2)
    whole = [((5 * tall, 19 * wide), (5, 19)) for tall, wide in factors]
    for source, target in [*random_sizes(random, 60, shrinking=True), *whole]:
        frame = (random.rand(*source, *channels) * 256).astype(dtype)
        stage = processors.Resize(target, "area")
        apply(stage, frame)
        frame[: len(frame) // 2] = frame[: len(frame) // 2, ::-1]  # Half of the rows come from the first call.
        actual, expected = apply(stage, frame), opencv(frame, *target)
        if dtype is np.float32 and source[0] % target[0] == source[1] % target[1] == 0:
            np.testing.assert_allclose(actual, expected, rtol=1e-4)
        else:
            assert_equal(actual, expected)


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_linear_and_nearest_equal_opencv(variant, channels, method):
    random, interpolation = np.random.RandomState(8), getattr(cv2, f"INTER_{method.upper()}")
    for source, target in random_sizes(random, 50, shrinking=False):
        frame, stage = random.randint(256, size=source + channels, dtype=np.uint8), processors.Resize(target, method)
        for _ in range(2):
            expected = cv2.resize(frame, (int(target[1]), int(target[0])), interpolation=interpolation)
            assert_equal(apply(stage, frame), expected)
            frame[: len(frame) // 2] ^= 85


@pytest.mark.parametrize("method", ["bilinear", "area"])
def test_one_channel_keeps_its_axis(variant, method):
    frame = np.random.RandomState(3).randint(256, size=(210, 160, 1), dtype=np.uint8)
    expected = {"bilinear": pillow, "area": opencv}[method](frame[..., 0], 84, 84)
    assert_equal(apply(processors.Resize((84, 84), method), frame), expected[..., None])


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_stack_equals_numpy(variant, axis, dtype):
    random = np.random.RandomState(4)
    for depth, shape in itertools.product([1, 2, 4, 5], [(84, 84), (7, 5), (33, 2, 3), (1, 1)]):
        frames = random.randint(256, size=(depth + 1, *shape)).astype(dtype)
        stage = processors.Sequential(processors.FrameStack(depth, axis=axis))
        outputs = [stage(dm_env.transition(0, f) if i else dm_env.restart(f)) for i, f in enumerate(frames)]
        assert_equal(outputs[-1].observation, np.stack(frames[1:], axis))


def random_chain(random, shape):
    """Stages that get joined, and the same picture by other libraries."""
    gray = random.choice([None, *GRAYS])
    resize = random.choice([None, "area"] + ["bilinear"] * (gray != "float32"))
    size, recolor = tuple(random.randint(1, np.add(shape, 1))), random.rand() < 0.3
    stages = [
        processors.MaxPool(),
        processors.Recolor((128, 128, 128), (1, 2, 3), 90) if recolor else None,
        processors.Grayscale(gray) if gray else None,
        processors.Resize(size, resize) if resize else None,
    ]

    def check(actual, frames):
        frame = np.max(frames, axis=0)
        if recolor:
            frame[(abs(frame - 128.0) < 90).all(axis=-1)] = 1, 2, 3
        frame = GRAYS[gray](frame) if gray else frame
        frame = {"area": opencv, "bilinear": pillow}[resize](frame, *size) if resize else frame
        if gray == "float32" and shape[0] % size[0] == shape[1] % size[1] == 0:
            np.testing.assert_allclose(actual, frame, rtol=1e-4)
        else:
            assert_equal(actual, frame)

    return processors.Sequential(*filter(None, stages)), check


@pytest.mark.sample(every=5)
def test_redoing_only_changed_rows_is_exact(variant):
    """Few pixels change between calls, while the frame count and the kind of input, RGB or indices, vary."""
    random = np.random.RandomState(5)
    for _ in range(40):
        shape = tuple(random.randint(1, random.choice([9, 60, 200]), size=2))
        pipeline, check = random_chain(random, shape)
        native = kernels.native() and Pass(kernels.native(), pipeline)
        colors, indices = np.zeros((256, 3), np.uint8), random.randint(256, size=(3, *shape), dtype=np.uint8)
        for step in range(12):
            if step % 8 == 0:
                colors[:] = random.randint(256, size=(256, 3))
            for _ in range(random.randint(3)):
                indices[tuple(map(random.randint, indices.shape))] = random.randint(256)
            chosen = indices[: random.randint(1, 4)].copy()
            frames = colors[chosen]
            if native and native.renderer and random.rand() < 0.6:
                check(native.renderer.indices(tuple(chosen), colors), frames)
            else:
                check((native or pipeline)(dm_env.restart(tuple(frames))).observation, frames)


def test_arranging_in_the_native_pass_equals_numpy(variant):
    random = np.random.RandomState(7)
    for _ in range(60):
        shape = (*random.randint(2, 50, size=2), *[(), (1,), (3,)][random.randint(3)])
        frame = (random.rand(*shape) * 255).astype(random.choice([np.uint8, np.float32]))
        rows, columns = (tuple(sorted(random.choice(side + 1, 2, replace=False))) for side in shape[:2])
        axes = random.randint(-len(shape), len(shape), size=2)
        crop, truncate, fill, swap = chosen = random.rand(4) < 0.7
        stages = processors.Crop(rows, columns), processors.TruncateToBytes(), processors.FillRows((0,), 9)
        pipeline = processors.Sequential(*itertools.compress([*stages, processors.SwapAxes(*axes)], chosen))
        for _ in range(4):
            frame[tuple(map(random.randint, shape))] = random.rand() * 255
            expected = frame[slice(*rows), slice(*columns)] if crop else frame
            expected = expected.astype(np.uint8 if truncate else frame.dtype)
            expected[: int(fill)] = 9
            assert_equal(apply(pipeline, frame), expected.swapaxes(*axes) if swap else expected)


@pytest.mark.parametrize("value", [-0.5, 256, np.nan, np.inf])
def test_a_value_that_is_no_byte_is_refused_for_as_long_as_it_stays(variant, value):
    stage, frame = processors.TruncateToBytes(), np.full((5, 7), 255.9, np.float32)
    frame[3, 6] = value
    for _ in range(2):
        with pytest.raises(ValueError, match="from 0 to 255"):
            apply(stage, frame)
    frame[3, 6] = 255
    assert_equal(apply(stage, frame), np.full((5, 7), 255, np.uint8))


def test_an_infinite_value_reaches_only_the_pixels_that_cover_it(variant):
    frame = np.zeros((210, 160), np.float32)
    frame[np.arange(160), np.arange(160)] = np.inf
    assert_equal(apply(processors.Resize((110, 84), "area"), frame), opencv(frame, 110, 84))


def test_strided_and_read_only_frames(variant):
    whole = np.random.RandomState(6).randint(256, size=(80, 60, 4), dtype=np.uint8)
    whole.flags.writeable = False
    rgb = whole[..., :3]
    pipeline = processors.atari(resize_shape=(21, 17))
    for view in rgb, rgb[::-1, ::-1, ::-1], rgb[::2], np.asfortranarray(rgb), np.broadcast_to(rgb[:1], rgb.shape):
        assert_equal(apply(pipeline, (view, 1))[..., 0], pillow(GRAYS["float64"](view.copy()), 21, 17))


def test_threads_may_share_a_stateless_stage(variant):
    stage, wrong = processors.Resize((30, 30)), []

    def work(value):
        frame = np.full((210, 160), value, np.uint8)
        wrong.extend(value for _ in range(200) if (apply(stage, frame) != value).any())

    threads = [threading.Thread(target=work, args=(value,)) for value in (10, 200)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == []


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("recipe", ["dqn_zoo", "gymnasium"])
def test_a_game_played_natively_equals_its_rgb_frames(variant, recipe):
    env = framestep.make("laser_gates", recipe=recipe, seed=1, max_noops=0)
    game, pipeline = env.environment, framestep.recipes.get(recipe).processor()
    twin = framestep.recipes.get(recipe, max_noops=0).environment("laser_gates", 1)
    assert_same_timestep(env.reset(), pipeline(twin.reset()._replace(observation=(twin.render(), twin.lives))))
    for action in random_actions(game, 20):
        for _ in range(4):
            expected = pipeline(twin.step(action)._replace(observation=(twin.render(), twin.lives)))
        assert_same_timestep(env.step(action), expected)


@pytest.mark.parametrize("name", NATIVE)
def test_a_screen_reader_notices_any_new_index_anywhere(name):
    class Game:
        index = position = 0
        getScreenDims = staticmethod(lambda: (3, 135))

        def getScreen(self, screen):
            screen[:] = 255 - self.index
            screen.flat[self.position] = self.index

    game, known, noticed = Game(), np.ones(256, np.uint8), []
    reader = kernels.variants()[name].screen_reader(game, known, lambda _: noticed.append(game.index))
    for game.index in range(256):
        game.position = game.index * 7 % 405
        for flag in 0, 1:
            known[game.index] = flag
            reader.read()
    assert noticed == list(range(256))


TAPS = [0], [2], [0.5, 0.5]


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize(
    "options",
    [
        {"shape": (0, 4)},
        {"shape": (-1, 4)},
        {"shape": (4,)},
        {"shape": (4, 9000)},
        {"shape": (4, 4, 4)},
        {"gray": "float64"},
        {"gray": "sepia"},
        {"recolor": ((0, 0, 0), (0, 0, 0), 1)},
        {"crop": (0, 5, 0, 4)},
        {"crop": (0, 4, 2, 2)},
        {"filled_rows": [4]},
        {"filled_rows": [0], "floats": True},
        {"values": [0.0] * 256, "floats": True},
        {"axes": "sideways"},
        {"result_shape": (4, 5)},
        {"result_shape": (-4, -4)},
        {"resize": "linear", "across": ([0], [2], [2048, 2048]), "down": TAPS},
        {"resize": "linear", "across": TAPS, "down": ([0], [1], [2048])},
        {"resize": "area"},
        {"resize": "area", "across": ([3], [2], [0.5, 0.5]), "down": TAPS},
        {"resize": "area", "across": TAPS, "down": ([-1], [2], [0.5, 0.5])},
        {"resize": "area", "across": ([0], [3], [0.5, 0.5]), "down": TAPS},
        {"resize": "area", "across": ([0], [2], [np.nan, 0.5]), "down": TAPS},
        {"resize": "bilinear", "across": ([0], [2], [1e9, 1e9]), "down": TAPS},
        {"resize": "bilinear", "across": TAPS, "down": TAPS, "floats": True},
        {"resize": "blocks", "across": ([0] * 3, [1] * 3, [1.0] * 3), "down": TAPS},
    ],
)
def test_native_code_refuses_a_plan_that_does_not_fit(name, options):
    size = (len(options["down"][0]), len(options["across"][0])) if "down" in options else (4, 4)
    with pytest.raises(ValueError):
        kernels.variants()[name].renderer(**{"shape": (4, 4), "result_shape": size, "floats": False, **options})


@pytest.mark.parametrize("name", NATIVE)
def test_native_code_declines_arrays_that_do_not_fit(name):
    native, good, table = kernels.variants()[name], np.zeros((4, 6), np.uint8), np.zeros(256, np.uint8)
    renderer = native.renderer((4, 6), (4, 6), floats=False)
    for bad in good[:3], good.T, np.zeros((4, 12), np.uint8)[:, ::2], good.astype(np.int8), good[..., None], None:
        assert renderer.pixels((good, bad)) is None
        assert renderer.indices((good, bad), table) is None
    assert renderer.pixels(()) is None
    assert renderer.indices((good,), table[:255]) is None


def test_a_variant_can_be_forced_and_a_wrong_one_is_named(monkeypatch):
    choose = kernels.kernel_variant.__wrapped__  # Without its cache.
    monkeypatch.setenv("FRAMESTEP_KERNELS", "Portable")
    assert choose() == "portable"
    monkeypatch.setenv("FRAMESTEP_KERNELS", "sse9")
    with pytest.raises(ValueError, match=r"FRAMESTEP_KERNELS=sse9 cannot run here\. Choose from:"):
        choose()
