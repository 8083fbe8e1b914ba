"""Turns a recipe's settings into public stages and wrappers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import dm_env

from .. import environments, processors

if TYPE_CHECKING:
    from .recipe import Recipe

REWARD_RULES: dict[str, processors.Processor] = {
    "sign": processors.SignReward(),
    "pacman": processors.MapReward({10.0: 0.5, 50.0: 0, 200.0: 1.5, 100.0: 0.5}, at_end=-2, above=(200, 4)),
}
_EATABLE_GHOST = (66, 114, 194)
_FILL_GRAY = 145


def declared_pipeline(recipe: Recipe) -> processors.Sequential:
    gray = recipe.gray_method if recipe.grayscaling else None
    # ALE's table is looked up frame by frame, unless a stage after pooling needs the colours.
    gray_first = gray == "emulator" and not recipe.recolor_eatable_ghosts
    shape, bound = recipe.resize_shape, recipe.max_abs_reward
    stages = [
        processors.ZeroDiscountOnLifeLoss() if recipe.zero_discount_on_life_loss else None,
        processors.SelectPicture(),
        processors.EmulatorGrayscale() if gray_first else None,
        processors.ActionRepeat(recipe.num_action_repeats, recipe.num_pooled_frames, recipe.short_repeat),
        processors.MaxPool(),
        processors.Recolor(_EATABLE_GHOST, tolerance=10) if recipe.recolor_eatable_ghosts else None,
        processors.Grayscale(gray) if gray and not gray_first else None,
        processors.Resize(shape, recipe.resize_method) if shape is not None else None,
        processors.Crop(recipe.crop_rows) if recipe.crop_rows is not None else None,
        processors.TruncateToBytes() if gray == "float32" else None,
        processors.FillRows(recipe.filled_rows, _FILL_GRAY) if recipe.filled_rows else None,
        processors.SwapAxes() if recipe.layout == "cwh" else None,
        processors.FrameStack(recipe.num_stacked_frames, recipe.stack_padding, -1 if recipe.layout == "hwc" else 0),
        processors.ClipReward(bound) if bound is not None else None,
        REWARD_RULES[recipe.reward_rule] if recipe.reward_rule else None,
        processors.ScaleDiscount(recipe.additional_discount),
    ]
    return processors.Sequential(*filter(None, stages))


def wrap(recipe: Recipe, environment: dm_env.Environment, seed: int | None = None) -> dm_env.Environment:
    """Puts the recipe's wrappers, innermost first, around an environment that gives every frame."""
    meanings = getattr(environment, "action_meanings", ())
    fire = recipe.fire_style if recipe.fire_reset and "FIRE" in meanings else None
    repeat = action_repeat(recipe)

    if recipe.episodic_life and recipe.life_check == "frame":
        environment = environments.EpisodicLife(environment)
    if fire == "before_noops":
        environment = environments.PressOnReset(environment, [meanings.index("FIRE")])
    if recipe.max_noops:
        environment = environments.RandomNoopsEnvironmentWrapper(
            environment,
            recipe.max_noops,
            recipe.min_noops,
            seed=seed,
            use_np_random=recipe.noop_generator == "np_random",
            already_played=int(bool(fire) and recipe.fire_counts_as_noop),
        )
    if fire == "after_noops":
        environment = environments.PressOnReset(environment, [meanings.index("FIRE")])
    if recipe.episodic_life and recipe.life_check == "repeat":
        environment = environments.EpisodicLife(environment, *repeat)
    if fire == "two_presses":
        environment = environments.PressOnReset(environment, [1, 2], *repeat)
    if recipe.max_episode_frames is not None and recipe.cap_from == "first":
        environment = environments.FrameCap(environment, recipe.max_episode_frames)
    return environment


def action_repeat(recipe: Recipe) -> tuple[int, int]:
    """How many frames the recipe's pipeline, a user's own too, repeats and pools."""
    return next(_repeats(recipe.processor()), (1, 1))


def _repeats(pipeline: processors.Sequential) -> Iterator[tuple[int, int]]:
    for stage in pipeline:
        if isinstance(stage, processors.Sequential):
            yield from _repeats(stage)
        elif isinstance(stage, processors.ActionRepeat):
            yield stage.num_repeats, stage.num_kept_frames
