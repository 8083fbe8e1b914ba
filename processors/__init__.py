"""Processors map one `dm_env.TimeStep` to the next, or to None for "repeat the last action"."""

from ._engine import proof
from ._engine.kernels import kernel_variant
from .arrays import (
    AddAxis,
    ChannelsFirst,
    Crop,
    FillRows,
    MergeChannels,
    Rescale,
    ScaleToFloat,
    SwapAxes,
    Thin,
    TruncateToBytes,
)
from .atari_pipeline import atari
from .containers import EachFrame, MapObservation, Select, SelectPicture
from .pictures import EmulatorGrayscale, Grayscale, MaxPool, Recolor, Resize
from .repeat import ActionRepeat
from .rewards import ClipReward, HealthReward, MapReward, ScaleDiscount, SignReward, ZeroDiscountOnLifeLoss
from .sequential import OnKey, Sequential
from .specs import output_spec
from .stack import ChannelHistory, FrameStack, FrameStackAcrossLives
from .stage import Processor, reseed, reset, stage_name
from .streaming import stream

__all__ = [
    "ActionRepeat",
    "AddAxis",
    "ChannelHistory",
    "ChannelsFirst",
    "ClipReward",
    "Crop",
    "EachFrame",
    "EmulatorGrayscale",
    "FillRows",
    "FrameStack",
    "FrameStackAcrossLives",
    "Grayscale",
    "HealthReward",
    "MapObservation",
    "MapReward",
    "MaxPool",
    "MergeChannels",
    "OnKey",
    "Processor",
    "Recolor",
    "Rescale",
    "Resize",
    "ScaleDiscount",
    "ScaleToFloat",
    "Select",
    "SelectPicture",
    "Sequential",
    "SignReward",
    "SwapAxes",
    "Thin",
    "TruncateToBytes",
    "ZeroDiscountOnLifeLoss",
    "atari",
    "kernel_variant",
    "output_spec",
    "reseed",
    "reset",
    "stage_name",
    "stream",
]

proof.remember(__name__)
