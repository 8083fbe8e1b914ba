"""The base of users' wrappers, which forwards every call."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, ClassVar

import dm_env
import numpy as np

from ..._internal import states
from ...processors.handover import handed_on
from ...processors.stack import Resumed
from ..adapters.from_gymnasium import FromGymnasium
from ..adapters.spaces import action_in_spec
from ..base import Ending, ending_of, layers
from ..tally import Tally
from . import keeping


def state_of(environment: Any) -> dict[str, Any]:
    return _saveable(environment).get_state()


def _saveable(environment: Any) -> Any:
    if hasattr(environment, "get_state"):
        return environment
    name, advice = type(environment).__name__, "give it get_state() and set_state()"
    if isinstance(environment, FromGymnasium):
        advice = (
            f"Gymnasium has no call that saves {type(environment.env.unwrapped).__name__}. Make an Atari game by its "
            "name, or put the game in a subclass of FromGymnasium that has get_state() and set_state()"
        )
    raise TypeError(f"{name} cannot be saved: {advice}")


class Forwarded:
    """An attribute of the inner environment. Unlike a property, a subclass can set one of its own in its place."""

    def __init__(self, default: Any = None, source: str = "environment") -> None:
        self._default, self._source = default, source

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        return self if wrapper is None else getattr(getattr(wrapper, self._source), self._name, self._default)


class Wrapper(dm_env.Environment):
    """The base of wrappers: it forwards every call to `environment`. Subclass it, and override `step` or `reset`.

    A step after LAST starts the inner environment's next episode without calling this one's `reset`. A state holds
    whatever attributes a subclass has changed since it was built, and its generators. One that holds anything more
    extends `get_state()` and `set_state(state)`, and need not pass on the latter's `seed`.

    It has the inner environment's `ending`, `tally`, `lives`, `ale`, `action_meanings` and `processor`. A subclass that
    ends episodes itself may set `ending`.

    Args:
        environment: Any dm_env environment.
    """

    state_attributes: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        keeping.prepare(cls)

    def __init__(self, environment: dm_env.Environment) -> None:
        if not all(hasattr(environment, name) for name in ("reset", "step", "observation_spec")):
            raise TypeError(
                f"expected a dm_env environment, got {environment!r:.100}. "
                "Adapt a Gymnasium one with environments.FromGymnasium"
            )
        self.environment = environment
        keeping.start(self)

    ending: Any = Forwarded()
    tally: Any = Forwarded()
    lives: Any = Forwarded(0)
    info: Any = Forwarded()
    ale: Any = Forwarded()
    np_random: Any = Forwarded()
    action_meanings: Any = Forwarded(())
    noop_action: Any = Forwarded(0)
    given_seed: Any = Forwarded()
    processor: Any = Forwarded()

    def reset(self) -> dm_env.TimeStep:
        return self.environment.reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        return self.environment.step(action)

    def reseed(self, seed: int) -> None:
        """Makes the next `reset` start a new game, as in a new environment with this seed."""
        if not hasattr(self.environment, "reseed"):
            raise ValueError(
                f"seed={seed} cannot reach {type(self.environment).__name__}, which has no reseed(seed): "
                "add that method, or seed it where you build it and give no seed here"
            )
        self.environment.reseed(seed)

    def render(self) -> np.ndarray:
        """What the inner environment renders."""
        return self.environment.render()

    def observation_spec(self) -> Any:
        return self.environment.observation_spec()

    def action_spec(self) -> Any:
        return self.environment.action_spec()

    def reward_spec(self) -> Any:
        return self.environment.reward_spec()

    def discount_spec(self) -> Any:
        return self.environment.discount_spec()

    def close(self) -> None:
        self.environment.close()

    def get_state(self) -> dict[str, Any]:
        """Everything needed to go on bit for bit, as plain data that JSON can hold and later releases read."""
        keeper = keeping.keeper_of(self)
        return keeper.save(self, self._save()) if keeper else self._save()

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> dm_env.TimeStep | None:
        """Goes on from a saved state.

        Args:
            state: The result of `get_state`, from an environment with the same game and settings.
            seed: Gives other random draws from the saved point on, such as other sticky actions.

        Returns:
            The last timestep given before the state was saved, or None if there was none.
        """
        keeper = keeping.keeper_of(self)
        with states.seeding(seed):
            return keeper.restore(self, state, self._restore) if keeper else self._restore(state)

    def _save(self) -> dict[str, Any]:
        inner = self._saved_inside()
        return states.save(self, self._describe(), inner) if self.state_attributes else inner.get_state()

    def _restore(self, state: Any) -> dm_env.TimeStep | None:
        if not self.state_attributes:
            return self._saved_inside().set_state(state)
        timestep = states.restore(self, self._describe(), state, self._saved_inside())
        if (seed := states.given_seed()) is not None:
            self._seed(seed)
        return self._restored(timestep)

    def _saved_inside(self) -> Any:
        return _saveable(self.environment)

    def _describe(self) -> str:
        """The class and the settings that a state must have been saved with."""
        return type(self).__name__

    def _seed(self, seed: int) -> None:
        """Seeds this wrapper's own generators, and changes nothing else."""

    def _restored(self, timestep: dm_env.TimeStep | None) -> dm_env.TimeStep | None:
        """The timestep last given, after a restore in which the inner environment has given `timestep`."""
        return timestep


class EpisodeWrapper(Wrapper):
    """The base of the built-in wrappers that decide how episodes start or end.

    It keeps whether an episode is `running`, its `ending`, and the `latest` timestep for a saved state. A `latest` of
    None stands for the inner environment's.
    """

    state_attributes: ClassVar[tuple[str, ...]] = ("running", "ending", "latest")
    ending: Ending | None = None
    tally: Any = Forwarded(source="inner")
    lives: Any = Forwarded(0, source="inner")

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.inner = _handed_over(counted(environment))
        self.running = False
        self.latest: dm_env.TimeStep | None = None

    def step(self, action: Any) -> dm_env.TimeStep:
        return self._hand_on(self.inner.step(action)) if self.running else self.reset()

    def _begin(self, first: dm_env.TimeStep) -> dm_env.TimeStep:
        self.running, self.ending, self.latest = True, None, first
        return first

    def _hand_on(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        self.latest = timestep
        if timestep.last():
            self.running, self.ending = False, ending_of(self.environment, timestep)
        return timestep

    def _end(self, timestep: dm_env.TimeStep, reason: Ending) -> dm_env.TimeStep:
        """Makes `timestep` end the episode. `reason` is added to any ending that it has already."""
        discount = 0.0 if reason.terminated else timestep.discount
        self.latest = dm_env.truncation(timestep.reward, timestep.observation, discount)
        self.running, self.ending = False, reason | self.ending if self.ending else reason
        return self.latest

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._seed(seed)
        self.running, self.ending, self.latest = False, None, None

    def _saved_inside(self) -> Any:
        return _saveable(self.inner)

    def _restored(self, timestep: dm_env.TimeStep | None) -> dm_env.TimeStep | None:
        return self.latest or (timestep if self.running or self.ending else None)


class _Counted(Wrapper):
    """Keeps the tally, and reads the lives, of a foreign environment. Actions reach it with their spec's type."""

    state_attributes = ("tally", "lives")

    def __init__(self, environment: dm_env.Environment) -> None:
        super().__init__(environment)
        self.tally, self.lives = Tally(), 0
        self._action_spec, self._takes_action = environment.action_spec(), False

    def reset(self) -> dm_env.TimeStep:
        return self._count(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        action = action_in_spec(action, self._action_spec) if self._takes_action else action
        return self._count(self.environment.step(action))

    def _count(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        match timestep.observation:
            case (_, lives) if np.ndim(lives) == 0 and np.asarray(lives).dtype.kind in "iu":
                self.lives = int(lives)
        if timestep.first():
            self.tally = Tally.of(self.ale)
        else:
            self.tally.frames += 1
            self.tally.add(float(np.sum(timestep.reward)))
        self._takes_action = not timestep.last()  # A step that starts an episode ignores its action.
        return timestep

    def _describe(self) -> str:
        return "a tally"

    def _saved_inside(self) -> Any:
        game, seed = super()._saved_inside(), states.given_seed()
        if seed is not None and "seed" in inspect.signature(game.set_state).parameters:
            seeded = functools.partial(game.set_state, seed=seed)
            return types.SimpleNamespace(get_state=game.get_state, set_state=seeded)
        if seed is not None and hasattr(game, "reseed") and self.ale is None:
            raise ValueError(
                f"seed={seed} cannot reach the generator of {type(game).__name__}: "
                "give its set_state the argument `seed`, or restore without one"
            )
        return game

    def _restored(self, timestep: dm_env.TimeStep | None) -> dm_env.TimeStep | None:
        self._takes_action = timestep is None or not timestep.last()
        return timestep


class _HandedOver(Wrapper):
    """Stands around users' wrappers, and gives back what their copy of a built-in part's timestep has lost."""

    def __init__(self, environment: dm_env.Environment, source: Any) -> None:
        super().__init__(environment)
        self._source, self._source_is_game = source, not isinstance(source, EpisodeWrapper)

    def reset(self) -> dm_env.TimeStep:
        return self._handed_on(self.environment.reset())

    def step(self, action: Any) -> dm_env.TimeStep:
        timestep = self.environment.step(action)
        if self._source_is_game and getattr(self._source.latest_frame, "base", None) is None:
            return timestep  # The usual frame, which has no origin to lose.
        return self._handed_on(timestep)

    def _handed_on(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        if self._source_is_game:
            return handed_on(timestep, self._source.latest_frame, resumed=False)
        given = self._source.latest
        return handed_on(timestep, given.observation, type(given) is Resumed) if given else timestep


def _handed_over(environment: Any) -> Any:
    for layer in layers(environment):
        if isinstance(layer, EpisodeWrapper) or "latest_frame" in getattr(layer, "__dict__", ()):
            return environment if layer is environment else _HandedOver(environment, layer)
    return environment


def counted(environment: Any) -> Any:
    """`environment`, or a wrapper around it if it has no tally."""
    return environment if isinstance(getattr(environment, "tally", None), Tally) else _Counted(environment)
