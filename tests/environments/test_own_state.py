"""Users' stages and wrappers: each is saved exactly or refused by name, and a state knows when their code differs."""

# ruff: noqa: NPY002
import collections
import copy
import dataclasses
import functools
import itertools
import json
import logging
import queue
import random
import threading

import dm_env
import numpy as np
import pytest
import stored_states
from support import digest, play, run_python

from framestep import environments, processors
from framestep.environments import trials
from framestep.processors import MapObservation, Sequential


class Game(stored_states.Counter):
    """Small frames, and an end every now and then."""

    def step(self, action):
        timestep = super().step(action)
        return dm_env.termination(1.0, timestep.observation) if self.count % 23 == 0 else timestep

    def _picture(self):
        return np.arange(self.count, self.count + 48).astype(np.uint8).reshape(6, 8)

    def observation_spec(self):
        return dm_env.specs.Array((6, 8), np.uint8)


def with_stage(stage):
    return environments.ProcessedEnvironment(Game(), Sequential(stage, processors.FrameStack(2)))


def moved(timestep, by):
    return timestep._replace(observation=timestep.observation + np.uint8(by))


class Noise:
    def reseed(self, seed):
        self.seed, self.random = seed, np.random.default_rng(seed)

    def __call__(self, timestep):
        return moved(timestep, self.random.integers(9))


class OtherGenerators:
    __slots__ = ("legacy", "several")

    def __init__(self):
        self.legacy, self.several = np.random.RandomState(), [random.Random(), np.random.Generator(np.random.SFC64())]

    def __call__(self, timestep):
        return moved(timestep, self.legacy.randint(9) + self.several[0].randrange(9) + self.several[1].integers(9))


@dataclasses.dataclass
class Mean:
    total: float = 0.0


class Statistics:
    """It remembers across episodes, in a helper, a Counter and an attribute that comes late."""

    def __init__(self):
        self.mean, self.seen = Mean(), collections.Counter()

    def __call__(self, timestep):
        self.mean.total += float(timestep.observation.mean())
        self.seen[int(timestep.observation[0, 0]) % 5] += 1
        if timestep.last():
            self.ended = True
        return moved(timestep, int(self.mean.total) % 7 + self.seen[2] % 9 + hasattr(self, "ended"))


class NoisyStack(processors.FrameStack):
    def __init__(self):
        super().__init__(2)
        self.random = np.random.default_rng()

    def __call__(self, timestep):
        return moved(super().__call__(timestep), self.random.integers(9))


class Pipeline(Sequential):
    def __init__(self):
        super().__init__(Noise(), Statistics())


class Flicker:
    def __init__(self):
        self.count = 0

    def __call__(self, picture):
        self.count += 1
        return picture * np.uint8(self.count % 3)


class Delay(environments.Wrapper):
    def __init__(self, environment, by=2):
        super().__init__(environment)
        self.actions, self.random = collections.deque([0] * by, maxlen=by + 1), np.random.default_rng()

    def step(self, action):
        self.actions.append(action)
        return moved(super().step(self.actions.popleft()), self.random.integers(9))


class Divide(environments.Wrapper):
    def __init__(self, environment, by=2, label=""):
        super().__init__(environment)
        self.by, self.label = by, label

    def step(self, action):
        timestep = super().step(action)
        return timestep._replace(observation=timestep.observation // self.by)


class NoisyCap(environments.FrameCap):
    def __init__(self, environment):
        super().__init__(environment, 7)
        self.random = random.Random()

    def step(self, action):
        return super().step(self.random.randrange(3))


@dataclasses.dataclass
class Shaken(environments.Wrapper):
    environment: dm_env.Environment
    random: np.random.Generator = dataclasses.field(default_factory=np.random.default_rng)

    def step(self, action):
        return super().step(self.random.integers(3))


class Turning(environments.ProcessedEnvironment):
    turn = 0

    def step(self, action):
        self.turn += 1
        return super().step((action + self.turn) % 3)


class ShakenGame(environments.GymAtari):
    def __init__(self):
        super().__init__("breakout", 1, sticky_actions=0.25)
        self.random, self.count = np.random.default_rng(), 0

    def step(self, action):
        self.count += 1
        return super().step(self.random.integers(4))._replace(reward=float(self.count))


SAVED = {
    "subclass of GymAtari": ShakenGame,
    "subclass of ProcessedEnvironment": lambda: Turning(Game(), Noise()),
    "dataclass": lambda: Shaken(Game()),
    "reseed": lambda: with_stage(Noise()),
    "unseeded generators": lambda: with_stage(OtherGenerators()),
    "helpers": lambda: with_stage(Statistics()),
    "subclass of a stack": lambda: with_stage(NoisyStack()),
    "subclass of Sequential": lambda: with_stage(Pipeline()),
    "object in MapObservation": lambda: with_stage(MapObservation(Flicker())),
    "on a key": lambda: with_stage(
        Sequential(MapObservation(lambda x: {"a": x}), processors.OnKey("a", Noise()), processors.Select("a"))
    ),
    "queue outside": lambda: Delay(with_stage(processors.SignReward())),
    "queue inside": lambda: environments.FrameCap(Delay(Game()), 9),
    "settings": lambda: Divide(Game(), label=str(random.random())),
    "subclass of a cap": lambda: NoisyCap(Game()),
    "subclass of GymAtari in a pipeline": lambda: environments.AtariEnvironmentWrapper(ShakenGame()),
}


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("case", SAVED)
def test_a_part_without_get_state_goes_on_exactly(case):
    env, other = SAVED[case](), SAVED[case]()
    early = env.get_state()
    expected_early = play(env, 9)
    latest = play(env, 30, seed=1)[-1]
    state, twin = json.loads(json.dumps(env.get_state())), copy.deepcopy(env)
    expected = play(env, 40)
    assert play(twin, 40) == expected
    for each in env, other, twin:
        assert digest(each.set_state(state)) == latest
        assert play(each, 40) == expected
    other.set_state(early)
    assert play(other, 9) == expected_early


@pytest.mark.parametrize("build", [Delay, lambda game: with_stage(OtherGenerators())])
def test_a_seed_gives_other_draws_to_their_generators(build, monkeypatch):
    monkeypatch.delattr(stored_states.Counter, "reseed")
    env = build(Game())
    play(env, 3)
    state, runs = env.get_state(), []
    for seed in None, 1, 2, 1:
        env = build(Game())
        env.set_state(state, seed=seed)
        runs.append(repr(play(env, 9)))
    assert len(set(runs)) == 3 and runs[1] == runs[3]


def test_a_subclass_of_a_game_is_refused_what_it_cannot_save():
    class Queued(environments.GymAtari):
        def step(self, action):
            self.held = queue.Queue()
            return super().step(action)

    game = Queued("pong", 1)
    game.reset(), game.step(0)
    with pytest.raises(TypeError, match=r"the class Queued cannot be saved, since self\.held holds a Queue"):
        game.get_state()


@pytest.mark.parametrize(
    ("base", "argument"),
    [(environments.GymAtari, lambda: "pong"), (environments.Wrapper, lambda: environments.GymAtari("pong"))],
)
def test_a_class_that_goes_back_in_its_game_keeps_its_own_memory(base, argument):
    class Starts(base):
        def __init__(self):
            super().__init__(argument())
            self.random, self.starts, self.episodes = np.random.default_rng(0), [], 0
            super().reset()
            for _ in range(5):
                super().step(1)
                self.remember()

        def remember(self):
            self.starts.append(self.get_state())

        def reset(self):
            self.episodes += 1
            return self.set_state(self.starts[self.random.integers(5)])

    def frames_at_starts(env):
        return [env.reset() and env.tally.frames for _ in range(8)]

    env, draws = Starts(), (np.random.default_rng(0).integers(5, size=16) + 1).tolist()
    assert (frames_at_starts(env), env.episodes) == (draws[:8], 8)
    assert len(json.dumps(env.starts[-1])) < 1.5 * len(json.dumps(env.starts[0]))
    (other := Starts()).set_state(env.get_state())
    assert frames_at_starts(other) == frames_at_starts(env) == draws[8:]
    other.set_state(env.starts[2])
    assert (other.tally.frames, other.episodes) == (3, 16)


class Checkpoints(environments.Wrapper):
    def save(self):
        self.checkpoint = self.get_state()

    def load(self):
        return self.set_state(self.checkpoint)


def test_a_wrappers_other_methods_save_and_restore_only_where_that_has_one_meaning():
    env = Checkpoints(Game())
    play(env, 3)
    env.save()
    expected = play(env, 5)
    assert [env.load() and play(env, 5) for _ in range(2)] == [expected] * 2

    class Delayed(Checkpoints, Delay):
        pass

    with pytest.raises(TypeError, match=r"Delayed saves or restores itself in save\(\).* self\.random"):
        Delayed(Game()).save()


def test_a_mixin_goes_back_in_its_game_too():
    class Starts:
        start, episodes = None, 0

        def reset(self):
            self.start = self.start or (super().reset() and self.get_state())
            self.episodes += 1
            return self.set_state(self.start)

    env = type("Mine", (Starts, environments.Wrapper), {})(Game())
    assert [env.reset() and env.episodes for _ in range(3)] == [1, 2, 3]


def test_states_pass_between_a_game_and_subclasses_that_have_changed_nothing():
    @dataclasses.dataclass(repr=False)
    class Configured(environments.GymAtari):
        agent: Agent

        def __post_init__(self):
            super().__init__("breakout", 1, sticky_actions=0.25)
            self.mean = Mean()

        def step(self, action):
            self.spec = self.observation_spec()
            return super().step(action)

    agent = Agent()
    games = Configured(agent), environments.GymAtari("breakout", 2, sticky_actions=0.25)
    for one, other in (*itertools.permutations(games), games[:1] * 2):
        play(one, 9)
        state, expected = one.get_state(), play(one, 9)
        agent.weights += 1
        other.set_state(state)
        assert play(other, 9) == expected
    assert agent.weights[0] == 3
    with pytest.raises(ValueError, match="saved from the class ShakenGame and does not fit the class Configured"):
        games[0].set_state(ShakenGame().get_state())


def test_a_scripts_wrapper_picks_its_starts_in_a_worker_too(tmp_path):
    program = """
import framestep, numpy as np
class Starts(framestep.environments.Wrapper):
    start, episodes = None, 0
    def reset(self):
        first = super().reset()
        self.start = self.start or self.get_state()
        self.episodes += 1
        self.set_state(self.start)
        return first._replace(observation=(np.full_like(first.observation[0], self.episodes), first.observation[1]))
envs = framestep.make_vector("pong", 1, recipe=framestep.recipes.get("gymnasium").with_wrappers(Starts), num_workers=1)
print(*(envs.reset()[0].max() for _ in range(3)))
envs.close()
"""
    assert run_python(program, tmp_path).stdout.split() == ["1", "2", "3"]


def test_a_restore_leaves_a_shared_list_and_an_open_file_alone(tmp_path):
    class Logging(environments.Wrapper):
        def __init__(self, environment, actions):
            super().__init__(environment)
            self.actions, self.file = actions, None

        def step(self, action):
            self.actions.append(action)
            self.file = self.file or file
            return super().step(action)

    env = Logging(Game(), actions := [])
    with open(tmp_path / "log", "w") as file:
        state = env.get_state()
        env.step(1)
        env.set_state(state)
        assert env.file is file and env.actions is actions and actions == [1]


class Agent:
    def __init__(self):
        self.weights, self.replay = np.zeros(3), []


class Curious(environments.Wrapper):
    def __init__(self, environment, agent, log):
        super().__init__(environment)
        self.agent, self.log = agent, log

    def step(self, action):
        self.log.append(action)
        return moved(super().step(action), self.agent.weights[0])


def test_a_restore_never_rewinds_the_agent_that_a_wrapper_was_given():
    agent, log = Agent(), []
    env = Curious(Game(), agent, log)
    state = env.get_state()
    agent.weights += 1
    agent.replay.append(play(env, 3))
    env.set_state(state)
    Curious(Game(), agent, log).set_state(env.get_state())
    assert (agent.weights.tolist(), len(agent.replay), len(log)) == ([1, 1, 1], 1, 3)


def test_a_wrapper_that_depends_on_changing_what_it_was_given_is_refused():
    class Waiting(environments.Wrapper):
        def __init__(self, environment, actions):
            super().__init__(environment)
            self.actions = actions

        def step(self, action):
            self.actions.append(action)
            return super().step(self.actions.pop(0))

    with pytest.raises(TypeError, match=r"Waiting cannot be saved.*an argument"):
        Waiting(Game(), [0, 1, 2, 0, 1, 2, 2, 2]).get_state()


def test_code_that_follows_a_schedule_resumes_and_its_trial_logs_nothing(caplog):
    schedule = {"by": 2}

    def scheduled(timestep):
        logging.getLogger("mine").warning("a step")
        return moved(timestep, schedule["by"])

    env, other = with_stage(scheduled), with_stage(scheduled)
    play(env, 3)
    caplog.clear()
    env.get_state()
    assert not caplog.records
    schedule["by"] = 8
    other.set_state(env.get_state())
    assert play(other, 5) == play(env, 5)


def test_a_wrapper_that_reads_the_ram_is_tried_too():
    visits = collections.Counter()

    class Novelty(environments.Wrapper):
        def step(self, action):
            visits[cell := int(self.ale.getRAM()[70]) % 4] += 1
            return super().step(action)._replace(reward=1 / visits[cell])

    class Paid(environments.Wrapper):
        def __init__(self, environment, by):
            super().__init__(environment)
            self.by = by

        def step(self, action):
            return super().step(action)._replace(reward=self.ale.getRAM()[70] / self.by)

    game = environments.GymAtari("pong", 1)
    with pytest.raises(TypeError, match="Novelty cannot be saved"):
        Novelty(game).get_state()
    with pytest.raises(ValueError, match="Paid did something else"):
        Paid(game, 8).set_state(Paid(game, 2).get_state())


def counting_closure():
    count = 0

    def stage(timestep):
        nonlocal count
        count += 1
        return moved(timestep, count % 7)

    return stage


SHARED = np.random.default_rng(1)


def global_noise(timestep):
    return moved(timestep, SHARED.integers(9))


def noise_from(generator, timestep):
    return moved(timestep, generator.integers(9))


class Holding(environments.Wrapper):
    def __init__(self, environment, held):
        super().__init__(environment)
        self.held = held


class Remembering(environments.Wrapper):
    def step(self, action):
        self.held = Mean(action)
        return super().step(action)


def warming_up():
    frames = 0

    def stage(timestep):
        nonlocal frames
        frames += 1
        return moved(timestep, frames > 10_000)

    return stage


class Scheduled:
    frames = 0

    def __call__(self, timestep):
        Scheduled.frames += 1
        return moved(timestep, Scheduled.frames > 10_000)


def counting_in(holder):
    def stage(timestep):
        holder[0] += 1
        return moved(timestep, holder[0] > 10_000)

    return stage


def flickering(period):
    seen = []

    def stage(timestep):
        seen.append(None)
        return moved(timestep, len(seen) % period)

    return stage


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: with_stage(warming_up()), "the stage stage cannot be saved"),
        (lambda: with_stage(Scheduled()), "the stage Scheduled cannot be saved"),
        (lambda: with_stage(counting_in([0])), "the stage stage cannot be saved"),
        (lambda: with_stage(counting_in({0: 0})), "the stage stage cannot be saved"),
        *((lambda k=k: with_stage(flickering(k)), "the stage stage cannot be saved") for k in range(2, 13)),
        (lambda: with_stage(counting_closure()), "the stage stage cannot be saved.*closure"),
        (lambda: with_stage(global_noise), "the stage global_noise cannot be saved"),
        (lambda: with_stage(functools.partial(noise_from, np.random.default_rng())), "partial cannot be saved"),
        (lambda: Holding(Game(), queue.Queue()), "the class Holding cannot be saved, since self.held holds a Queue"),
        (lambda: Holding(Game(), itertools.cycle([1, 2])), "self.held holds a cycle"),
        (lambda: Holding(Game(), (n for n in range(3))), "self.held holds a generator"),
        (lambda: Remembering(Game()), "Remembering cannot be saved, since self.held holds a Mean.*get_state"),
    ],
)
def test_a_part_that_cannot_be_saved_is_named(build, message):
    env = build()
    play(env, 3)
    with pytest.raises(TypeError, match=message):
        env.get_state()


def test_what_is_no_state_does_not_stop_a_save(tmp_path):
    with open(tmp_path / "log", "w") as file:
        for held in file, threading.Lock(), tmp_path, np.flipud, Game(), np.ones((3, 3)):
            env = Holding(Game(), held)
            play(env, 3)
            env.set_state(env.get_state())
            assert env.held is held


def test_a_count_for_a_log_does_not_stop_a_save_and_stays_as_it_is():
    totals, log = {"frames": 0}, np.zeros(1000)

    class Logged:
        frames = 0

        def __call__(self, timestep):
            Logged.frames += 1
            totals["frames"] += 1
            log[Logged.frames] = 1
            return timestep

    env = with_stage(Logged())
    play(env, 3)
    before = Logged.frames
    env.set_state(env.get_state())
    assert Logged.frames == totals["frames"] == log.sum() == before > 0


def test_a_trial_leaves_no_trace():
    calls, env = [], with_stage(counting_closure())

    def logged(timestep):
        calls.append(len(calls))
        return moved(timestep, np.random.randint(9) + random.randrange(9))

    logging = with_stage(logged)
    play(logging, 3)
    before = len(calls), digest(np.random.get_state()), random.getstate()
    with_stage(MapObservation(np.flipud)).get_state()
    logging.set_state(logging.get_state())
    assert (len(calls), digest(np.random.get_state()), random.getstate()) == before

    twin = with_stage(counting_closure())
    assert play(env, 3) == play(twin, 3)
    with pytest.raises(TypeError):
        env.get_state()
    assert play(env, 9) == play(twin, 9)


def test_a_trial_writes_no_file(tmp_path):
    def appending(timestep):
        with open(tmp_path / "steps", "a") as log:
            log.write(".")
        return timestep

    with open(tmp_path / "lines", "w") as file:
        envs = with_stage(appending), with_stage(lambda timestep: print(file=file) or timestep)
        written = [play(env, 3) and (file.tell(), (tmp_path / "steps").read_text()) for env in envs][-1]
        for env in envs:
            env.set_state(env.get_state())
        assert (file.tell(), (tmp_path / "steps").read_text()) == written


class Floor:
    def __init__(self, k):
        self.k = k

    def __call__(self, timestep):
        return timestep._replace(observation=timestep.observation // self.k)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda k: with_stage(MapObservation(lambda x: x // k)), r"stage MapObservation\(<lambda>\)"),
        (lambda k: with_stage(Sequential(Noise(), Floor(k), Statistics())), "stage Floor"),
        (lambda k: with_stage(MapObservation(functools.partial(np.roll, shift=k))), "stage MapObservation"),
        (lambda k: with_stage(lambda t: t if t.first() else t._replace(reward=t.reward / k)), "stage <lambda>"),
        (lambda k: environments.FrameCap(Divide(Game(), k), 9), "wrapper Divide"),
    ],
)
def test_a_state_of_other_code_is_refused_and_changes_nothing(build, name):
    env, other = build(2), build(8)
    play(env, 5)
    play(other, 3)
    state, before = json.loads(json.dumps(env.get_state())), other.get_state()
    with pytest.raises(ValueError, match=f"{name}.* did something else"):
        other.set_state(state)
    assert other.get_state() == before
    build(2).set_state(state)


def test_other_code_that_does_the_same_is_taken_and_runs_only_once():
    class Counted:
        calls = itertools.count()

        def __call__(self, picture):
            next(self.calls)
            return picture >> 1

    Counted.__name__ = "<lambda>"
    env, other = with_stage(MapObservation(lambda x: x // 2)), with_stage(MapObservation(Counted()))
    play(env, 5)
    other.set_state(env.get_state())
    other.get_state()
    calls = next(Counted.calls)
    for _ in range(3):
        env.step(0)
        other.set_state(env.get_state())
        other.get_state()
    assert next(Counted.calls) == calls + 1


def test_code_that_cannot_run_on_noise_is_not_refused():
    class PaidByScreen(environments.Wrapper):
        def step(self, action):
            return super().step(action)._replace(reward=float(self.ale.getScreen().sum()))

    def build(seed):
        game = environments.GymAtari("pong", seed)

        def marked(timestep):
            return timestep._replace(reward=game.ale.getFrameNumber())

        return environments.ProcessedEnvironment(PaidByScreen(game), Sequential(processors.SelectPicture(), marked))

    env, other = build(1), build(2)
    play(env, 5)
    other.set_state(env.get_state())
    assert play(other, 5) == play(env, 5)


def test_a_seed_reaches_a_foreign_game_or_is_refused():
    class Seeded(Game):
        def set_state(self, state, seed=None):
            return super().set_state(state if seed is None else {"count": seed})

    env = environments.FrameCap(Seeded(), 9)
    env.set_state(env.get_state(), seed=5)
    assert env.environment.count == 5
    env = environments.FrameCap(Game(), 9)
    with pytest.raises(ValueError, match="seed=5 cannot reach the generator of Game"):
        env.set_state(env.get_state(), seed=5)


def test_a_fingerprint_follows_what_the_code_does():
    class BonusAtEnd(environments.Wrapper):
        bonus = 1

        def step(self, action):
            timestep = super().step(action)
            return timestep._replace(reward=self.bonus) if timestep.last() and timestep.discount else timestep

    class Larger(BonusAtEnd):
        bonus = 2

    builds = [
        *(SAVED[case] for case in ("reseed", "unseeded generators", "queue inside")),
        lambda: with_stage(Floor(2)),
        lambda: with_stage(Floor(8)),
        lambda: BonusAtEnd(Game()),
        lambda: Larger(Game()),
    ]
    prints = list(map(trials.fingerprint, builds))
    assert len({*prints} - {None}) == len(builds)
    assert trials.fingerprint(lambda: with_stage(MapObservation(lambda x: x >> 1))) == prints[-4]
    assert trials.fingerprint(lambda: with_stage(lambda t: moved(t, np.random.default_rng().integers(9)))) is None


@pytest.mark.sweep
def test_a_recipes_own_parts_go_on_in_another_process(tmp_path):
    script = """
import json, sys, framestep, numpy as np, stored_states
from framestep.environments import trials
recipe = framestep.recipes.get("sb3").with_wrappers(stored_states.Doubled)
recipe = recipe.insert_after("Resize", framestep.processors.MapObservation(lambda x: x // 2))
env = framestep.make("qbert", recipe=recipe, seed=int(sys.argv[2]))
if sys.argv[2] == "1":
    stored_states.play(env, 30)
    json.dump(env.get_state(), open(sys.argv[1], "w"))
else:
    env.set_state(json.load(open(sys.argv[1])))
print(stored_states.play(env, 30), trials.fingerprint(lambda: framestep.make("qbert", recipe=recipe, seed=0)))
"""
    script = f"import sys; sys.path.insert(0, {stored_states.__file__.rpartition('/')[0]!r})\n{script}"
    first, second = (run_python(script, tmp_path / "state.json", seed).stdout for seed in ("1", "2"))
    assert first == second and len(first.split()[1]) == 16
