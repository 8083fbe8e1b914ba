"""The seam between environments and the engine: one native call plays a whole repeat of quiet frames.

A frame is quiet if the game goes on and no wrapper or stage has to look at it, so that all the definitions would do
is count it. At any other frame the engine stops, and hands all that it has played back to the definitions. So the
rules for lives and endings exist only there.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import dm_env
import numpy as np
from ale_py import ALEInterface

from ...processors._engine import fusing, kernels, proof
from ...processors._engine.passes import KERNELS
from ...processors.handover import run_stages
from ...processors.stage import stage_name
from ..adapters.from_gymnasium import Played
from ..emulator import screen
from .screens import Screens


class Refusal(Exception):
    """Why every frame must go through the definitions."""


class Plan:
    """All that native code needs for a usual step. Each list holds (owner, attribute's name), and perhaps more."""

    screens_type = Screens
    played_ahead: Any  # The game's queue, into which `hand_back` puts the frames of a repeat that is not quiet.
    blank: np.ndarray  # A frame of the game's form.
    rgb: Any = None  # The palettes, if frames are read as indices.
    gray: Any = None
    kept_frames: Any = None  # What looks up the frames that a wrapper keeps.

    def __init__(self, game: Any, repeat: Any) -> None:
        self.expected: list[Any] = []  # The step is usual while each attribute has the value that follows,
        self.same_lives: list[Any] = []  # each of these equals the game's lives,
        self.least_lives: list[Any] = []  # each of these is at most the game's lives,
        self.countdowns: list[Any] = []  # and each of these stays above 0 when the frames are taken off it.
        self.cleared: list[Any] = []  # After the frames each of these is None,
        self.last_frames: list[Any] = []  # and each of these has the last frames: (..., palette, how many).

        self.game = game
        self.needs_gray = False  # Whether ALE's own gray can reach the output.
        self.repeat, self.num_frames = repeat.operation, repeat.stages[0].num_repeats
        self.num_last = min(max(repeat.stages[0].num_kept_frames, 2), self.num_frames)  # Rendering pools two.
        # After an early ending, any frame may be among the last ones. Only black padding rules that out.
        self.num_unread = self.num_frames - self.num_last if repeat.stages[0].short_repeat == "black" else 0
        self.before_repeat: tuple[Any, ...] = ()
        self.after_repeat: tuple[Any, ...] = ()
        self.gives_only_arrays = False  # Whether each usual step is sure to give a MID with one array.

    @property
    def watches_lives(self) -> bool:
        return bool(self.same_lives or self.least_lives)

    def native_game(self) -> Any:
        """What plays the frames. It reads the rest of this plan."""
        raise NotImplementedError


# The quiet frames of a repeat that is handed back: each one's picture, or None if unread, its reward and its frames.
Quiet = Sequence[tuple[np.ndarray | None, float, int]]


class ConsolePlan(Plan):
    """For `GymAtari`, whose emulator the engine drives itself."""

    def __init__(self, game: Any, repeat: Any, require: Callable[..., None]) -> None:
        super().__init__(game, repeat)
        require(game, "emulator")
        require(emulator := game.emulator, "ale", "history", "played_ahead", "screen_reader")
        require(emulator.history)
        require(emulator.ale)
        if not emulator.screen_reader.native:
            raise Refusal(kernels.OFF)
        self.ale, self.history, self.played_ahead = emulator.ale, emulator.history, emulator.played_ahead
        self.act = ALEInterface.act.__get__(self.ale)  # Native code keeps the history itself.
        self.kept_frames = screens = emulator.screen_reader
        self.reader, self.rgb, self.gray = screens.native, screens.rgb, screens.gray
        self.blank = np.zeros(self.rgb.shape, np.uint8)
        self.hand_back = functools.partial(_hand_back_to_emulator, emulator)

    def native_game(self) -> Any:
        return kernels.module().console(self)


def _hand_back_to_emulator(emulator: Any, quiet: Quiet, lives: int, last_reward: float) -> None:
    last = emulator.frame(last_reward)
    for indices, reward, _ in quiet:
        picture = last[0] if indices is None else emulator.screen_reader.look_up(indices)  # Unread, so never shown.
        emulator.played_ahead.append((picture, lives, reward, None))
    emulator.played_ahead.append(last)


class GymnasiumPlan(Plan):
    """For `FromGymnasium` and `AtariFrames`. The engine calls the user's environment for every frame, as they do."""

    def __init__(self, game: Any, repeat: Any, require: Callable[..., None]) -> None:
        super().__init__(game, repeat)
        require(game, "played_ahead")
        spec = game.observation_spec()[0]
        if not isinstance(spec, dm_env.specs.Array):
            raise Refusal(f"{stage_name(game)} must see every frame (its frames are not arrays)")
        self.played_ahead, self.blank = game.played_ahead, np.zeros(spec.shape, spec.dtype)
        self.hand_back = functools.partial(_hand_back_to_adapter, game)
        self.expected.append((game, "skip_is_checked", True))
        self.frame_number: Any = None
        self.read_screen: Any = None  # These three are for ALE's gray.
        self.screen: Any = None
        self.with_gray: Any = None
        self.fresh_memory: type | None = None  # The owner of each new picture from ale-py, which it never reuses.

    def native_game(self) -> Any:
        if isinstance(ale := self.game.ale, ALEInterface):
            self.frame_number = ale.getFrameNumber
            if type(self.game).__name__ == "AtariFrames":
                self._plan_screen(ale)
        return kernels.module().gymnasium_game(self)

    def _plan_screen(self, ale: Any) -> None:
        base = ale.getScreenRGB().base
        self.fresh_memory = type(base.obj if isinstance(base, memoryview) else base)
        if self.needs_gray:
            self.read_screen, self.screen = ale.getScreen, ale.getScreen()
            self.with_gray = functools.partial(screen.with_gray, ale)


def _hand_back_to_adapter(game: Any, quiet: Quiet, lives: int, last: Any, last_frames: int) -> None:
    """`last` is what the step that was not quiet has given, or raised."""
    for picture, reward, num_frames in quiet:
        frame = game.latest_frame if picture is None else picture  # Unread, so never shown.
        game.played_ahead.append(functools.partial(Played, frame, reward, lives, num_frames, None, game.info))
    game.played_ahead.append(functools.partial(_read, game, last, last_frames))


def _read(game: Any, result: Any, num_frames: int) -> Played:
    if isinstance(result, BaseException):
        raise result
    return game.read(result, num_frames)


def _plan_lives(wrapper: Any, plan: Plan) -> None:
    rule = wrapper.rule
    if plan.num_frames % wrapper.num_frames or (rule.keeps_frames and plan.num_frames != wrapper.num_frames):
        raise Refusal("EpisodicLife and ActionRepeat have different numbers of frames")
    (plan.same_lives if rule.compared_with == "previous" else plan.least_lives).append((wrapper, "checked_lives"))
    plan.expected.append((wrapper, "life_lost", False))
    if rule.keeps_frames:
        if wrapper.num_pooled > plan.num_frames:
            raise Refusal("EpisodicLife pools more frames than a repeat has")
        plan.expected.append((wrapper, "position", 0))
        plan.last_frames.append((wrapper, "frames", plan.kept_frames, wrapper.num_pooled))
        plan.needs_gray = True
        plan.num_unread, plan.num_last = 0, max(plan.num_last, wrapper.num_pooled)


def _plan_cap(wrapper: Any, plan: Plan) -> None:
    plan.countdowns.append((wrapper, "remaining"))


# The wrappers that need not see quiet frames: the settings that the plan rests on, and what each adds to it.
WRAPPERS: dict[str, tuple[tuple[str, ...], Callable[[Any, Plan], None] | None]] = {
    "RandomNoopsEnvironmentWrapper": ((), None),
    "PressOnReset": ((), None),
    "MarkResumed": ((), None),
    "Recorder": ((), None),
    "EpisodicLife": (("rule", "num_frames", "num_pooled"), _plan_lives),
    "FrameCap": ((), _plan_cap),
}
GAMES = {"GymAtari": ConsolePlan, "AtariFrames": GymnasiumPlan, "FromGymnasium": GymnasiumPlan}
KNOWN = (*WRAPPERS, *GAMES, "ProcessedEnvironment", "Sequential", "Tally")


class Engine:
    """Plays for a ProcessedEnvironment, if it knows every wrapper and the stages up to the repeat.

    Args:
        owner: The class whose loop over frames it stands for.
        environment: What gives the frames.
        pipeline: What takes them.
        latest: Its attribute `observations` gets each step's last pictures.

    Attributes:
        play_repeat: Gives the pipeline's next timestep for an action, or None if the next frame must go through the
            definitions. It is replaced whenever the plan is.
        stepper: The native object behind it, or None while there is a `refusal`.
        inspection: The parts that the plan rests on.
    """

    def __init__(self, owner: type, environment: Any, pipeline: Any, latest: Any) -> None:
        self._arguments = owner, environment, pipeline, latest
        self.environment, self.pipeline = environment, pipeline
        self._guard: Any = None
        self.stepper: Any = None
        self.inspection, self.gives_only_arrays = proof.Inspection(), False
        self.refusal: str | None = None if kernels.native() else kernels.OFF
        # Planning waits for the first step, since the parts of a copy may still be empty when it is made.
        self._replan = functools.partial(Engine._play_by_new_plan, weakref.proxy(self))
        self.play_repeat: Callable[[Any], dm_env.TimeStep | None] = _decline if self.refusal else self._replan

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, self._arguments

    def _play_by_new_plan(self, action: Any) -> dm_env.TimeStep | None:
        self.plan()
        return self.play_repeat(action)

    def plan(self) -> None:
        """Brings `stepper` and `refusal` up to date."""
        if self.play_repeat is _decline or (self._guard and self._guard.holds()):
            return
        self.inspection = inspection = proof.Inspection()
        try:
            plan, self.refusal = _plan(inspection, *self._arguments), None
        except Refusal as refusal:
            plan, self.refusal = None, str(refusal)
        guard = inspection.guard()
        self.gives_only_arrays = plan is not None and plan.gives_only_arrays
        self.stepper = plan and kernels.module().Stepper(plan)
        self.play_repeat = kernels.module().player(self.stepper, guard, self._replan)
        self._guard = guard  # Last, so that a plan that Ctrl-C has cut short is made again.


def _decline(action: Any) -> None:
    return None


def _plan(inspection: proof.Inspection, owner: type, environment: Any, pipeline: Any, latest: Any) -> Plan:
    def require(part: Any, *settings: str) -> None:
        if objection := inspection.objection(part, *settings):
            raise Refusal(f"{stage_name(part)} must see every frame ({objection})")

    require(owner)
    require(pipeline)
    wrappers = []
    while type(environment).__name__ in WRAPPERS:
        require(environment, "inner", *WRAPPERS[type(environment).__name__][0])
        wrappers.append(environment)
        environment = environment.inner
    if type(environment).__name__ not in GAMES:
        users = environment.environment if type(environment).__name__ == "_HandedOver" else environment
        raise Refusal(f"{stage_name(users)} must see every frame ({proof.NO_FAST_FORM})")
    require(type(environment.tally))
    if not pipeline.fused.native:
        raise Refusal(kernels.OFF)

    stages = pipeline.fused.plan()
    inspection.parts += stages.inspection.parts
    plan_game = functools.partial(GAMES[type(environment).__name__], environment, require=require)
    plan = _plan_stages(plan_game, fusing.opened(stages.runs))
    plan.last_frames.append((latest, "observations", plan.rgb, min(plan.num_frames, 2)))
    plan.expected += [(layer, "running", True) for layer in (*wrappers, environment)]
    for wrapper in wrappers:
        plan.cleared.append((wrapper, "latest"))
        if add_to := WRAPPERS[type(wrapper).__name__][1]:
            add_to(wrapper, plan)
    return plan


def _plan_stages(plan_game: Callable[[fusing.Run], Plan], runs: list[fusing.Run]) -> Plan:
    kinds = [run.kind for run in runs]
    end = kinds.index("ActionRepeat") if "ActionRepeat" in kinds else len(runs)
    for run in runs[:end]:
        if run.objection:
            raise Refusal(f"{stage_name(run.stages[0])} must see every frame ({run.objection})")
    if end == len(runs) or "SelectPicture" not in kinds[:end]:
        raise Refusal("the pipeline does not have SelectPicture and then ActionRepeat")
    selecting, repeat = kinds.index("SelectPicture"), runs[end].stages[0]
    plan, between = plan_game(runs[end]), list[fusing.Run]()
    for index, run in enumerate(runs[:end]):
        if run.kind == "ZeroDiscountOnLifeLoss" and index < selecting:
            plan.same_lives.append((run.stages[0], "lives"))
        elif run.kind == "EmulatorGrayscale" and any(each.kind in KERNELS for each in between):
            raise Refusal("EmulatorGrayscale must see every frame (another picture stage comes before it)")
        elif run.kind in fusing.SCALARS or (run.kind in KERNELS and index > selecting):
            between.append(run)
        elif index != selecting:
            raise Refusal(f"{run.kind} must see every frame (it comes before ActionRepeat)")
    plan.needs_gray = "EmulatorGrayscale" in kinds[:end]
    blank: Any = dm_env.restart(plan.blank)
    frame = run_stages([stage for run in between for stage in run.stages], blank).observation
    plan.expected += [(repeat, "count", 0), (repeat, "form", (frame.shape, frame.dtype))]
    plan.before_repeat, plan.after_repeat = fusing.operations(between), fusing.operations(runs[end + 1 :])
    later = kinds[end + 1 :]
    plan.gives_only_arrays = "MaxPool" in later and {*later} <= {*KERNELS, *fusing.SCALARS, *fusing.STACKS, "EachFrame"}
    return plan
