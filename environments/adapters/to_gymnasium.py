"""A dm_env environment as a Gymnasium one."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

import cloudpickle
import dm_env
import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ..._internal import checks, states
from ..base import ending_of, layers
from ..tally import Tally
from ..wrappers.base import EpisodeWrapper, Wrapper, counted
from ..wrappers.observe import Observe
from .from_gymnasium import FromGymnasium
from .spaces import converter_for, space_of

GAME_KEY, EPISODE_KEY = "game", "episode"
_READ_OUTSIDE = {"minari_autoseed"}  # A reset option that the wrapper which reads it passes on.


class WithoutRecordInSpec:
    """Gymnasium sets an environment's `spec` to all its arguments. A spec gets shared, so it must not keep `record`."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """What `gymnasium.make` or `make_vec` needs to make this environment again, without its recording."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None and "record" in spec.kwargs:
            spec = dataclasses.replace(spec, kwargs={key: spec.kwargs[key] for key in spec.kwargs if key != "record"})
        self._spec = spec


class ToGymnasium(WithoutRecordInSpec, gymnasium.Env):
    """Any dm_env environment behind Gymnasium's interface.

    `info` has `lives`, the step's `discount`, and its `raw_reward` before any rule. When a whole game has ended,
    `info["game"]` has its raw `score` and its length in `frames` and in `steps`. With lives as episodes, a game can
    end in the frames that `reset` plays after a lost life, and then that reset reports it.

    Args:
        environment: Any dm_env environment.
        render_mode: None or "rgb_array".
        episode_statistics: Reports each whole game as `info["episode"]` too, in the form of Gymnasium's
            `RecordEpisodeStatistics`: the raw score `r`, the steps `l` and the seconds `t`.
        ram: Adds the console's 128 bytes as `info["ram"]`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012
    state_attributes = ("running", "_game_goes_on", "game_steps", "np_random")

    def __init__(
        self,
        environment: dm_env.Environment,
        render_mode: str | None = None,
        *,
        episode_statistics: bool = False,
        ram: bool = False,
    ) -> None:
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        environment = counted(environment)
        self.environment = environment if isinstance(environment, Wrapper) else Wrapper(environment)
        self.metadata = dict(self.metadata)
        self.render_mode = render_mode
        self.observation_space = space_of(environment.observation_spec())
        # It takes the options of `reset`, for which dm_env's has no place.
        self._gymnasium_source = next((each for each in layers(environment) if isinstance(each, FromGymnasium)), None)
        self.action_space = space_of(environment.action_spec())
        self._is_array = isinstance(self.observation_space, spaces.Box) and self.observation_space.shape != ()
        self._convert = converter_for(self.observation_space)
        self.forwards_info = isinstance(self.environment.info, dict)
        self._game = _source_of_tally(self.environment)
        self._episode_statistics = checks.boolean("episode_statistics", episode_statistics)
        self._ram = checks.boolean("ram", ram)
        if self._ram and self.ale is None:
            raise ValueError("ram=True needs an Atari game, and this environment has no `ale`: leave it out")
        self.running = False
        self._game_goes_on = False
        self.game_steps, self._start_time = 0, time.perf_counter()

    @property
    def ale(self) -> Any:
        """ALE's interface to the game, or None if this is not an Atari game."""
        return self.environment.ale

    @property
    def processor(self) -> Any:
        """The pipeline that the environment runs."""
        return self.environment.processor

    def get_action_meanings(self) -> list[str]:
        """A name for each action, such as "NOOP" or "FIRE", as ale-py's environment has them."""
        return list(self.environment.action_meanings)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seed = checks.seed(seed)
        if self._gymnasium_source is None:
            refuse_options(options or {})
        if seed is not None:
            self.environment.reseed(seed)
        super().reset(seed=seed)
        if self._gymnasium_source and options is not None:
            self._gymnasium_source.reset_options = options
        game, resuming = self.environment.tally, self._game_goes_on and seed is None
        first = self.environment.reset()
        info = self._info(1.0, 0.0)
        if not (resuming and self.environment.tally is game):
            if resuming:
                self._report(game, info)
            if self._gymnasium_source:  # The options are kept until a reset starts a new game and uses them.
                self._gymnasium_source.reset_options = None
            self.game_steps, self._start_time = 0, time.perf_counter()
        self.running, self._game_goes_on = True, False
        return self._observation(first.observation), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.running:
            raise gymnasium.error.ResetNeeded("call reset() before step(), and again after an episode ends")
        tally = self._game.tally
        raw_return = tally.raw_return
        timestep = self.environment.step(action)
        step_type, reward, discount, observation = timestep
        self.game_steps += 1
        info = self._info(float(discount), tally.raw_return - raw_return)
        if not self._is_array:
            observation = self._convert(observation)
        if step_type != dm_env.StepType.LAST:
            return observation, float(reward), False, False, info
        ending = ending_of(self.environment, timestep)
        self.running, self._game_goes_on = False, not ending.ends_game
        if ending.ends_game:
            self._report(self.environment.tally, info)
        return observation, float(reward), ending.terminated, ending.truncated, info

    def _observation(self, observation: Any) -> Any:
        return observation if self._is_array else self._convert(observation)

    def _info(self, discount: float, raw_reward: float) -> dict[str, Any]:
        own = {"lives": self._game.lives, "discount": discount, "raw_reward": raw_reward}
        if self._ram:
            own["ram"] = self.ale.getRAM()
        return self.environment.info | own if self.forwards_info else own

    def report_cut(self) -> dict[str, Any]:
        """What `info` gains if a wrapper such as `TimeLimit` has cut the game here, which `step` cannot know."""
        info: dict[str, Any] = {}
        if self.running:
            self._report(self.environment.tally, info)
        return info

    def _report(self, tally: Any, info: dict[str, Any]) -> None:
        info[GAME_KEY] = {"score": tally.score, "frames": tally.frames, "steps": self.game_steps}
        if self._episode_statistics:
            seconds = round(time.perf_counter() - self._start_time, 6)
            info[EPISODE_KEY] = {"r": tally.score, "l": self.game_steps, "t": seconds}

    def render(self) -> Any:
        return self.environment.render() if self.render_mode else None

    def close(self) -> None:
        self.environment.close()

    def get_state(self) -> dict[str, Any]:
        """Everything needed to go on bit for bit, as plain data that JSON can hold and later releases read."""
        return states.save(self, "ToGymnasium", self.environment)

    def set_state(self, state: dict[str, Any], *, seed: int | None = None) -> Any:
        """Goes on from a saved state.

        Args:
            state: The result of `get_state`, from an environment with the same game and settings.
            seed: Gives other random draws from the saved point on, such as other sticky actions.

        Returns:
            The last observation given before the state was saved, or None if there was none.
        """
        with states.seeding(seed) as seed:
            timestep = states.restore(self, "ToGymnasium", state, self.environment)
        super().reset(seed=seed)  # Gymnasium's way to seed `np_random`, which is all that it does.
        return timestep and self._observation(timestep.observation)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_spec": cloudpickle.dumps(self.spec)}  # Its recipe may hold a lambda.

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _spec=cloudpickle.loads(attributes["_spec"]))


def refuse_options(options: dict[str, Any]) -> None:
    """For a game that reads no reset options."""
    if unread := [name for name in options if name not in _READ_OUTSIDE]:
        raise ValueError(
            f"this game reads no reset options, got {unread!r:.200}: give its settings where you make it, as in "
            "make_gymnasium(game, mode=4). A wrapper that reads an option must leave it out of those it passes on"
        )


def _source_of_tally(wrapper: Wrapper) -> Any:
    """The environment that really holds `tally` and `lives`. Reading them there skips the forwarding wrappers."""
    source = next(layer for layer in layers(wrapper) if not _only_forwards(layer))
    return source if isinstance(getattr(source, "tally", None), Tally) and hasattr(source, "lives") else wrapper


def _only_forwards(layer: Any) -> bool:
    return isinstance(layer, EpisodeWrapper | Observe) and type(layer).__module__.startswith("framestep.")
