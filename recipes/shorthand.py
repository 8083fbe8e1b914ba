"""A recipe's stages and wrappers: those that it lists, or else those that its fields stand for."""

from __future__ import annotations

from typing import Any

from .. import processors
from .wrapper_declarations import Fire, Lives, Noops

REWARD_RULES: dict[str, processors.Processor] = {
    "sign": processors.SignReward(),
    "pacman": processors.MapReward({10.0: 0.5, 50.0: 0, 200.0: 1.5, 100.0: 0.5}, at_end=-2, above=(200, 4)),
}
RECOLOR_EATABLE_GHOSTS = processors.Recolor((66, 114, 194), tolerance=10)
_FILL_GRAY = 145


def stages(recipe: Any) -> list[processors.Processor]:
    if recipe.stages is not None:
        return list(recipe.stages)
    gray = recipe.gray_method if recipe.grayscaling else None
    # ALE's table is looked up frame by frame, unless a stage after pooling needs the colours.
    gray_first = gray == "emulator" and not recipe.recolor_eatable_ghosts
    shape, bound, axis = recipe.resize_shape, recipe.max_abs_reward, -1 if recipe.layout == "hwc" else 0
    chosen = [
        processors.ZeroDiscountOnLifeLoss() if recipe.zero_discount_on_life_loss else None,
        processors.SelectPicture(),
        processors.EmulatorGrayscale() if gray_first else None,
        processors.ActionRepeat(recipe.num_action_repeats, recipe.num_pooled_frames, recipe.short_repeat),
        processors.MaxPool(),
        RECOLOR_EATABLE_GHOSTS if recipe.recolor_eatable_ghosts else None,
        processors.Grayscale(gray) if gray and not gray_first else None,
        processors.Resize(shape, recipe.resize_method) if shape is not None else None,
        processors.Crop(recipe.crop_rows) if recipe.crop_rows is not None else None,
        processors.TruncateToBytes() if gray == "float32" else None,
        processors.FillRows(recipe.filled_rows, _FILL_GRAY) if recipe.filled_rows else None,
        processors.SwapAxes() if recipe.layout == "cwh" else None,
        processors.FrameStack(recipe.num_stacked_frames, recipe.stack_padding, axis),
        processors.MergeChannels(axis) if recipe.merge_channels else None,
        processors.ClipReward(bound) if bound is not None else None,
        REWARD_RULES[recipe.reward_rule] if recipe.reward_rule else None,
        processors.ScaleDiscount(recipe.additional_discount),
    ]
    return list(filter(None, chosen))


def wrappers(recipe: Any) -> list[Any]:
    """Innermost first."""
    if recipe.wrappers is not None:
        return list(recipe.wrappers)
    fire = recipe.fire_style if recipe.fire_reset else None
    lives = recipe.life_check if recipe.episodic_life else None
    noops = Noops(recipe.min_noops, recipe.max_noops, "frame", recipe.noop_generator, recipe.fire_counts_as_noop)
    chosen = [
        Lives(lives) if lives == "frame" else None,
        Fire("one_frame") if fire == "before_noops" else None,
        noops if noops.most else None,
        Fire("one_frame") if fire == "after_noops" else None,
        Fire(fire) if fire == "one_press" else None,
        Lives.from_summary(lives) if lives and lives != "frame" else None,
        Fire(fire) if fire == "two_presses" else None,
    ]
    return list(filter(None, chosen))
