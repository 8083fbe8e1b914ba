"""The DQN preprocessing, composed from the public stages."""

from __future__ import annotations

from .._internal import checks
from .containers import SelectPicture
from .pictures import Grayscale, MaxPool, Resize
from .repeat import ActionRepeat
from .rewards import ClipReward, ScaleDiscount, ZeroDiscountOnLifeLoss
from .sequential import Sequential
from .stack import FrameStack


def atari(
    additional_discount: float = 0.99,
    max_abs_reward: float | None = 1.0,
    resize_shape: tuple[int, int] | None = (84, 84),
    num_action_repeats: int = 4,
    num_pooled_frames: int = 2,
    zero_discount_on_life_loss: bool = True,
    num_stacked_frames: int = 4,
    grayscaling: bool = True,
) -> Sequential:
    """The preprocessing of Mnih et al. (2015), exactly as DQN Zoo does it, for observations (rgb, lives).

    Args:
        additional_discount: The factor on each step's discount.
        max_abs_reward: The bound on each step's summed reward, or None for raw rewards.
        resize_shape: The picture's (height, width), or None to keep the frame's.
        num_action_repeats: The frames in each step.
        num_pooled_frames: How many of a repeat's last frames are max-pooled.
        zero_discount_on_life_loss: Whether a lost life gives discount 0.
        num_stacked_frames: The pictures in each observation.
        grayscaling: Whether pictures are gray.

    Returns:
        A new pipeline. Its observations are (height, width, stack), or (height, width, 3, stack) in colour.
    """
    zero_discount_on_life_loss = checks.boolean("zero_discount_on_life_loss", zero_discount_on_life_loss)
    grayscaling = checks.boolean("grayscaling", grayscaling)
    stages = [
        ZeroDiscountOnLifeLoss() if zero_discount_on_life_loss else None,
        SelectPicture(),
        ActionRepeat(num_action_repeats, num_pooled_frames, short_repeat="black"),
        MaxPool(),
        Grayscale("float64") if grayscaling else None,
        Resize(resize_shape, "bilinear") if resize_shape is not None else None,
        FrameStack(num_stacked_frames, padding="zeros_after"),
        ClipReward(max_abs_reward) if max_abs_reward is not None else None,
        ScaleDiscount(additional_discount),
    ]
    return Sequential(*filter(None, stages))
