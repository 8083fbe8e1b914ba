"""Processors map one `dm_env.TimeStep` to the next, or to None for "repeat the last action"."""

from ._fast import proof
from ._fast.kernels import kernel_variant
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
from .channel_history import ChannelHistory
from .health import HealthReward
from .keyed import OnKey
from .life_loss import ZeroDiscountOnLifeLoss
from .mapping import EachFrame, MapObservation
from .pictures import EmulatorGrayscale, Grayscale, MaxPool, Recolor, Resize
from .repeat import ActionRepeat
from .rewards import ClipReward, MapReward, ScaleDiscount, SignReward
from .seeding import reseed
from .selecting import Select, SelectPicture
from .sequential import Sequential
from .specs import output_spec
from .stack import FrameStack, FrameStackAcrossLives
from .stage import Processor, reset, stage_name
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
