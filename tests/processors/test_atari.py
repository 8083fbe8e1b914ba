"""`atari()`: its published hash, its meaning for every argument, and the contract of a processor."""

import copy
import hashlib
import json
import pickle

import dm_env
import numpy as np
import psutil
import pytest
from PIL import Image
from support import assert_same_timestep

from framestep import environments, processors, recipes

FRAME_HASHES = [
    "250557b2184381fc2ec541fc313127050098fce825a6e98a728c2993874db300",
    "db8054ca287971a0e1264bfbc5642233085f1b27efbca9082a29f5be8a24c552",
    "7016e737a257fcdb77e5f23daf96d94f9820bd7361766ca7b1401ec90984ef71",
    "356dfcf0c6eaa4e2b5e80f4611375c0131435cc22e6a413b573818d7d084e9b2",
    "73078bedd438422ad1c3dda6718aa1b54f6163f571d2c26ed714c515a6372159",
]
BLACK = np.zeros((210, 160, 3), np.uint8)


def sha256(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def test_dqn_zoos_golden_hash(variant):
    spec, random = environments.GymAtari("pong", seed=1).observation_spec()[0], np.random.RandomState(1)
    frames = [random.randint(0, 256, size=spec.shape, dtype=spec.dtype) for _ in range(5)]
    assert list(map(sha256, frames)) == FRAME_HASHES

    pipeline = processors.atari()
    pipeline(dm_env.restart((frames[0], 3)))
    *waiting, last = [
        pipeline(dm_env.transition(reward, (frame, 3), 0.9))
        for reward, frame in zip([0.5, 0.2, 0, 0.1], frames[1:], strict=True)
    ]
    assert waiting == [None] * 3
    assert last[:3] == (dm_env.StepType.MID, pytest.approx(0.8), pytest.approx(0.9**4 * 0.99))
    assert sha256(last.observation.flatten()) == "0d158a8f45aa09aa6fad0354d2eb1fc0e3f57add88e772f3b71f54819d8200aa"


def random_episode(random, shape, length):
    frame, lives, episode = random.randint(256, size=shape, dtype=np.uint8), 5, []
    for index in range(length + 1):
        frame = frame.copy()
        frame[random.randint(shape[0])] = random.randint(256, size=shape[1:])
        lives += random.choice([-1, 0, 0, 0, 0, 1])
        kind = dm_env.StepType.LAST if index == length else dm_env.StepType.MID
        step = dm_env.TimeStep(kind, random.randint(-8, 9) / 4, random.choice([1, 0.5, 0.25]), (frame, lives))
        episode.append(step if index else dm_env.restart((frame, lives)))
    return episode


def expected_episode(episode, discount, bound, size, repeats, pooled, life_loss, depth, gray):
    """What `atari()` means, worked out for a whole episode at once."""

    def picture(frames):
        x = np.max(frames, axis=0)
        if gray:
            x = np.uint8((x[..., 0] * 0.299 + x[..., 1] * 0.587) + x[..., 2] * (1 - (0.299 + 0.587)))
        for width, height in [(size[1], len(x)), size[::-1]] if size else []:
            x = np.asarray(Image.fromarray(x).resize((width, height), Image.BILINEAR))
        return x

    def stack():
        return np.stack((pictures[-depth:] + [0 * pictures[0]] * depth)[:depth], axis=-1)

    frames, lives = zip(*(step.observation for step in episode), strict=True)
    pictures = [picture(frames[:1])]
    yield dm_env.restart(stack())
    for start in range(1, len(episode), repeats):
        window = range(start, min(start + repeats, len(episode)))
        yield from [None] * (len(window) - 1)
        padded = [frames[i] for i in window] + [0 * frames[0]] * (repeats - len(window))
        pictures.append(picture(padded[-pooled:]))
        died = life_loss and any(episode[i].mid() and lives[i] < lives[i - 1] for i in window)
        product = 0 if died or len(window) < repeats else np.prod([episode[i].discount for i in window])
        reward = np.clip(sum(episode[i].reward for i in window), -(bound or np.inf), bound)
        yield dm_env.TimeStep(episode[window[-1]].step_type, reward, discount * product, stack())


@pytest.mark.sample(every=5)
def test_every_argument_means_what_it_should(variant):
    random = np.random.RandomState(0)
    for _ in range(60):
        arguments = [
            random.choice([1.0, 0.99]),
            random.choice([None, 1.0, 2.5]),
            None if random.rand() < 0.25 else tuple(random.randint(1, 50, size=2)),
            *random.randint(1, 6, size=2),
            random.rand() < 0.5,
            random.randint(1, 6),
            random.rand() < 0.6,
        ]
        pipeline = processors.atari(*arguments)
        for _ in range(2):
            episode = random_episode(random, (*random.randint(1, 45, size=2), 3), random.randint(1, 25))
            for timestep, expected in zip(episode, expected_episode(episode, *arguments), strict=True):
                assert_same_timestep(pipeline(timestep), expected)


@pytest.fixture(scope="module")
def episode():
    return random_episode(np.random.RandomState(1), (210, 160, 3), 22)


def stage_by_stage(stages):
    def process(timestep):
        for stage in stages:
            timestep = timestep and stage(timestep)
        return timestep

    return process


@pytest.mark.parametrize("name", recipes.names())
def test_joining_stages_changes_nothing(name, episode):
    build = recipes.get(name).processor
    joined, apart, nested = build(), stage_by_stage(build()), build()
    nested = processors.Sequential(nested[:4], lambda timestep: timestep, nested[4:])
    for timestep in episode:
        expected = apart(timestep)
        assert_same_timestep(joined(timestep), expected)
        assert_same_timestep(nested(timestep), expected)


@pytest.mark.parametrize("name", recipes.names())
@pytest.mark.parametrize("compose", [lambda pipeline: pipeline, stage_by_stage])
def test_callers_may_overwrite_inputs_and_outputs(name, compose, episode):
    tidy, messy = recipes.get(name).processor(), compose(recipes.get(name).processor())
    buffer, kept = BLACK.copy(), []
    for timestep in episode:
        buffer[:] = timestep.observation[0]
        expected = tidy(timestep)
        actual = messy(timestep._replace(observation=(buffer, timestep.observation[1])))
        assert np.array_equal(buffer, timestep.observation[0])
        buffer[:] = 255
        assert_same_timestep(actual, expected)
        if actual:
            kept.append((expected.observation, actual.observation.copy()))
            actual.observation[:] = 7
    assert all(np.array_equal(*pair) for pair in kept)


def through_json(pipeline, build):
    twin = build()
    twin.set_state(json.loads(json.dumps(pipeline.get_state())))
    return twin


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium", "pacman"])
@pytest.mark.parametrize(
    "clone", [lambda p, _: copy.deepcopy(p), lambda p, _: pickle.loads(pickle.dumps(p)), through_json]
)
def test_a_copy_goes_on_identically(name, clone, episode):
    build = recipes.get(name).processor
    for split in 0, 1, 4, 5, 7, 21:
        pipeline = build()
        for timestep in episode[:split]:
            pipeline(timestep)
        twin = clone(pipeline, build)
        for timestep in episode[split:]:
            assert_same_timestep(twin(timestep), pipeline(timestep))


def test_first_starts_a_clean_episode(episode):
    used, new = processors.atari(), processors.atari()
    for timestep in episode[:8]:
        used(timestep)
    for timestep in episode:
        assert_same_timestep(used(timestep), new(timestep))


def test_a_mid_needs_a_first_also_after_reset(episode):
    for pipeline in processors.atari(), processors.atari(zero_discount_on_life_loss=False):
        for _ in range(2):
            with pytest.raises(ValueError, match="before any FIRST"):
                pipeline(episode[1])
            assert pipeline(episode[0]).first()
            processors.reset(pipeline)
    processors.reset(lambda timestep: timestep)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ((BLACK.astype(np.float32), 3), "float32"),
        ((BLACK.astype(np.int64), 3), "int64"),
        ((np.zeros((210, 160, 4), np.uint8), 3), r"\(210, 160, 4\)"),
        ((BLACK[:0], 3), r"\(0, 160, 3\)"),
        ((np.zeros((2, 9000, 3), np.uint8), 3), "8192"),
        ((BLACK.ravel(), 3), r"\(100800,\)"),
        (([[1]], 3), "NumPy array"),
        (BLACK, r"\(rgb, lives\)"),
    ],
)
def test_a_bad_frame_is_refused_and_the_pipeline_stays_usable(variant, observation, message, episode):
    pipeline, new = processors.atari(), processors.atari()
    pipeline(episode[0])
    with pytest.raises((TypeError, ValueError), match=message):
        pipeline(dm_env.restart(observation))
    for timestep in episode[:6]:
        assert_same_timestep(pipeline(timestep), new(timestep))


def test_a_change_of_shape_is_refused_and_the_episode_goes_on(episode):
    pipeline, undisturbed = processors.atari(), processors.atari()
    for timestep in episode[:10]:
        assert_same_timestep(pipeline(timestep), undisturbed(timestep))
        with pytest.raises(ValueError, match=r"from \(210, 160, 3\) to \(200, 160, 3\)"):
            pipeline(dm_env.transition(1.0, (BLACK[:200], timestep.observation[1])))
        with pytest.raises(ValueError, match="from uint8 to float32"):
            pipeline(dm_env.transition(1.0, (BLACK.astype(np.float32), timestep.observation[1])))
        with pytest.raises(ValueError, match="reward=None"):
            pipeline(dm_env.transition(None, timestep.observation))


@pytest.mark.parametrize("name", recipes.names())
@pytest.mark.parametrize("lost_at", [1, 2, 3, 4])
def test_a_refused_frame_neither_hides_nor_invents_a_lost_life(name, lost_at):
    recipe = recipes.get(name, zero_discount_on_life_loss=True)
    pipeline, undisturbed = recipe.processor(), recipe.processor()
    played = [dm_env.restart((BLACK, 3))]
    played += [dm_env.transition(0.0, (BLACK, 3 if frame < lost_at else 2)) for frame in range(1, 13)]
    zero_discounts = 0
    for timestep in played:
        if not timestep.first():
            for lives in timestep.observation[1], 5, timestep.observation[1]:
                with pytest.raises((TypeError, ValueError), match="float32"):
                    pipeline(dm_env.transition(0.0, (BLACK.astype(np.float32), lives)))
        result = pipeline(timestep)
        assert_same_timestep(result, undisturbed(timestep))
        zero_discounts += result is not None and result.discount == 0
    assert zero_discounts == 1


def failing_once(when):
    failures = [RuntimeError("once")]

    def stage(timestep):
        if failures and when(timestep):
            raise failures.pop()
        return timestep

    return stage


def test_an_error_after_the_repeat_invents_no_lost_life():
    pipeline = processors.Sequential(*processors.atari(), failing_once(lambda timestep: timestep.observation.any()))
    pipeline(dm_env.restart((BLACK, 5)))
    with pytest.raises(RuntimeError, match="once"):
        pipeline(dm_env.restart((BLACK + 9, 3)))
    assert [pipeline(dm_env.transition(0.0, (BLACK, 3))) for _ in range(4)][-1].discount == 0.99


def test_an_environment_keeps_a_life_lost_on_a_refused_frame():
    stages = processors.atari()
    failing = failing_once(lambda timestep: timestep.discount == 0)
    pipeline = processors.Sequential(*stages[:2], failing, *stages[2:])
    with environments.ProcessedEnvironment(environments.GymAtari("breakout", 1), pipeline) as env:
        env.reset()
        with pytest.raises(RuntimeError, match="once"):
            for _ in range(500):
                env.step(1)
        assert env.step(1).discount == 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[(name, value) for name in ("num_action_repeats", "num_pooled_frames", "num_stacked_frames")
          for value in (0, -1, 2.5, float("nan"), 10**9, None, True)],
        *[("resize_shape", value) for value in ((0, 84), (84,), 84, (84, 84.5), (84, 10**6), "84")],
        *[("additional_discount", value) for value in (float("nan"), -0.1, 1.1, None)],
        *[("max_abs_reward", value) for value in (float("nan"), 0, -1, "1")],
        ("grayscaling", "no"),
    ],
)  # fmt: skip
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        processors.atari(**{name: value})


def test_a_huge_stack_is_refused():
    with pytest.raises(ValueError, match="1 GiB"):
        processors.atari(resize_shape=(2000, 2000), num_stacked_frames=1000)(dm_env.restart((BLACK, 1)))


def test_one_moving_dot_with_repeat_one():
    for name in "dqn_zoo", "sb3":
        pipeline = recipes.get(name, num_action_repeats=1, resize_shape=None, num_stacked_frames=1).processor()
        for position in range(5):
            frame = BLACK.copy()
            frame[9, position] = 255
            output = pipeline(dm_env.transition(0.0, (frame, 1)) if position else dm_env.restart((frame, 1)))
            assert np.argwhere(output.observation).tolist() == [[9, position, 0]]


@pytest.mark.sweep
def test_memory_is_flat():
    pipeline, frame = processors.atari(resize_shape=(8, 8), num_action_repeats=2), BLACK[:16, :16].copy()
    pipeline(dm_env.restart((frame, 1)))
    sizes = []
    for _ in range(300):
        for _ in range(1000):
            pipeline(dm_env.transition(0.0, (frame, 1)))
        sizes.append(psutil.Process().memory_info().rss)
    assert sizes[-1] - sizes[20] < 1e6
