"""What to write in place of another library's argument."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._internal import checks

_OUR_NAMES = {
    **dict.fromkeys(["repeat_action_probability", "action_repeat_probability"], "sticky_actions"),
    **dict.fromkeys(["frameskip", "frame_skip", "skip"], "num_action_repeats"),
    **dict.fromkeys(["stack_num", "stack_size", "n_stack", "frame_stack", "framestack"], "num_stacked_frames"),
    **dict.fromkeys(["screen_size", "img_height", "img_width"], "resize_shape"),
    **dict.fromkeys(["gray_scale", "grayscale", "grayscale_obs"], "grayscaling"),
    "max_num_frames_per_episode": "max_episode_frames",
    "episode_life": "episodic_life",
    "noop_max": "max_noops",
    "use_fire_reset": "fire_reset",
}
_HINTS = {theirs: f"In framestep it is called {ours!r}" for theirs, ours in _OUR_NAMES.items()} | {
    **dict.fromkeys(
        ["reward_clip", "clip_reward", "clip_rewards", "reward_clipping"],
        "For the reward's sign pass reward_rule='sign', and to clip it max_abs_reward=1. "
        "For EnvPool's episodic_life=True, reward_clip=True, take recipe='envpool_lives'",
    ),
    "terminal_on_life_loss": "Stable-Baselines3's option of that name is episodic_life. Gymnasium's is not: it starts "
    "a new game after a lost life, whereas episodic_life=True goes on in the same game",
    "max_episode_steps": "max_episode_frames limits a game's frames, of which a step usually has four",
    "obs_type": "For colour, pass grayscaling=False. For the console's RAM beside the image, pass observe=('ram',). "
    "For RAM alone, use recipes.Observe('ram') and Select('ram')",
}


class UnknownFieldError(ValueError, TypeError):
    """A TypeError too, since callers such as TorchRL try a keyword and back off at one."""


def checked_name(name: Any, known: Iterable[str]) -> str:
    if name in _HINTS:
        # TorchRL tries `frameskip`, and backs off only at Python's own words.
        raise UnknownFieldError(f"unexpected keyword argument {name!r}. {_HINTS[name]}")
    try:
        return checks.choice("setting", name, known)
    except ValueError as error:
        raise UnknownFieldError(str(error)) from None
