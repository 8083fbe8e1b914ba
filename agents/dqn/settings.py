"""The settings of a DQN run, and the two named sets of them. Importing this needs no torch."""

from __future__ import annotations

import dataclasses
from typing import Any

from ..._internal import checks
from .. import replay

MAX_BATCH_SIZE = 4096
MAX_THREADS = 256
# The settings that say how a run uses the machine, and not what it learns.
OF_THE_MACHINE = ("checkpoint_every", "compress_replay", "threads")


def _setting(default: Any, meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": meaning})


@dataclasses.dataclass(frozen=True, kw_only=True)
class DQNSettings:
    """A step is one processed timestep. There is no discount here: the pipeline's is the only one."""

    steps: int = _setting(200_000, "Length of the run, in agent steps.")
    network: str = _setting("small", "The Q-network: small or nature.")
    optimizer: str = _setting("adamw", "The optimizer: adamw or rmsprop.")
    learning_rate: float = _setting(5e-4, "The optimizer's step size; 0 turns learning off.")
    batch_size: int = _setting(32, "Transitions in one update.")
    n_steps: int = _setting(3, "Rewards that are summed before the target network takes over.")
    replay_capacity: int = _setting(100_000, "Timesteps that the replay keeps.")
    warmup_steps: int = _setting(2_000, "Random steps before the first update.")
    update_every: int = _setting(4, "Steps between updates.")
    target_update_every: int = _setting(400, "Steps between copies into the target network.")
    exploration_steps: int = _setting(30_000, "Steps over which epsilon falls from 1 to final_epsilon.")
    final_epsilon: float = _setting(0.01, "Share of random actions after exploration_steps.")
    evaluation_epsilon: float = _setting(0.01, "Share of random actions when a checkpoint is evaluated.")
    checkpoint_every: int = _setting(25_000, "Steps between checkpoints.")
    compress_replay: bool = _setting(False, "Packs the replay's pictures. The results are the same.")
    threads: int = _setting(1, "PyTorch's CPU threads. Another count rounds differently.")

    def __post_init__(self) -> None:
        checks.choice("network", self.network, ("small", "nature"))
        checks.choice("optimizer", self.optimizer, ("adamw", "rmsprop"))
        for name in ("learning_rate", "final_epsilon", "evaluation_epsilon"):
            object.__setattr__(self, name, checks.fraction(name, getattr(self, name)))
        object.__setattr__(self, "compress_replay", checks.boolean("compress_replay", self.compress_replay))
        for name in ("steps", "update_every", "target_update_every", "exploration_steps", "checkpoint_every"):
            self._check_integer(name, 1)
        self._check_integer("batch_size", 1, MAX_BATCH_SIZE)
        self._check_integer("threads", 1, MAX_THREADS)
        self._check_integer("n_steps", 1, replay.MAX_N_STEPS)
        # Fewer timesteps than this may hold no whole transition.
        self._check_integer("replay_capacity", self.n_steps + 2, replay.MAX_CAPACITY)
        self._check_integer("warmup_steps", self.n_steps + 2)

    def _check_integer(self, name: str, *bounds: int) -> None:
        # A NumPy integer becomes a plain one, which a checkpoint's JSON can hold.
        object.__setattr__(self, name, checks.integer(name, getattr(self, name), *bounds))

    @classmethod
    def preset(cls, name: str, **changes: Any) -> DQNSettings:
        """The preset "small" or "nature", with `changes` to its settings."""
        for field in changes:
            checks.choice("setting", field, vars(cls()))
        return dataclasses.replace(PRESETS[checks.choice("preset", name, PRESETS)], **changes)


PRESETS = {
    "small": DQNSettings(),
    # Mnih et al. (2015), "Human-level control through deep reinforcement learning".
    "nature": DQNSettings(
        steps=50_000_000,
        network="nature",
        optimizer="rmsprop",
        learning_rate=2.5e-4,
        n_steps=1,
        replay_capacity=1_000_000,
        warmup_steps=50_000,
        target_update_every=10_000,
        exploration_steps=1_000_000,
        final_epsilon=0.1,
        evaluation_epsilon=0.05,
        checkpoint_every=1_000_000,
        compress_replay=True,  # It costs this network 2% of its speed, and the small one over 5%.
    ),
}


def summary(settings: DQNSettings, steps: int) -> str:
    """What sets an agent trained for `steps` apart from one of the default settings, as flags would say it."""
    ours = vars(settings) | {"steps": steps}
    base = vars(PRESETS[settings.network])
    changes = [name for name in ours if ours[name] != base[name] and name not in OF_THE_MACHINE]
    preset = [] if settings.network == "small" else [f"preset={settings.network}"]
    return " ".join([*preset, *(f"{name}={ours[name]}" for name in changes)])


def name_in_training(settings: DQNSettings) -> str:
    """The algorithm of a run's own scores, which come with exploration. The run's length changes none of them."""
    usual = PRESETS[settings.network]
    relevant = dataclasses.replace(settings, evaluation_epsilon=usual.evaluation_epsilon)
    return f"DQN in training {summary(relevant, usual.steps)}".strip()
