"""The Q-networks: stacked observations in any layout go in, one value for each action comes out."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

# (filters, kernel size, stride) of each convolution, then the width of the hidden layer.
_LAYERS = {
    "small": (((16, 3, 3), (32, 3, 2)), 256),
    "nature": (((32, 8, 4), (64, 4, 2), (64, 3, 1)), 512),
}
_MIN_SIDE = {"small": 18, "nature": 36}
# In gray levels. Saturating early lets a faint ball count as much as a bright wall.
_CONTRAST, _MAX_DIFFERENCE = 16, 24


class QNetwork(nn.Module):
    """`network(network.prepare(observations))` gives a row of action values for each observation.

    The "small" kind saves time by halving the picture. It saves data by looking at differences from the
    game's background, by layer normalisation, and by a dueling head (Wang et al., 2016).
    """

    background: torch.Tensor

    def __init__(
        self, kind: str, observation_shape: tuple[int, ...], stack_axis: int, num_actions: int, seed: int
    ) -> None:
        super().__init__()
        self.num_actions = num_actions
        self._is_small = kind == "small"
        self._stack_axis = stack_axis
        sides = observation_shape[1:3] if stack_axis == 0 else observation_shape[:2]
        if len(observation_shape) not in (3, 4) or min(sides) < _MIN_SIDE[kind]:
            raise ValueError(
                f"the {kind} network needs stacked pictures of at least {_MIN_SIDE[kind]} pixels a side, "
                f"got observations of shape {observation_shape}: use a larger resize_shape"
            )
        blank = self._pictures(torch.zeros(1, *observation_shape, dtype=torch.uint8))
        self.register_buffer("background", blank[0].clone())

        convolutions, hidden = _LAYERS[kind]
        # The first weights depend on `seed` alone, and the caller's global generator is left as it was.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.layers = nn.Sequential()
            channels = blank.shape[1]
            for filters, size, stride in convolutions:
                self.layers.extend([nn.Conv2d(channels, filters, size, stride), nn.ReLU(inplace=True)])
                channels = filters
            self.layers.extend([nn.Flatten(), nn.Linear(self.layers(blank).numel(), hidden)])
            if self._is_small:
                self.layers.extend([nn.LayerNorm(hidden), nn.ReLU(), nn.Linear(hidden, 1 + num_actions)])
            else:
                self.layers.extend([nn.ReLU(), nn.Linear(hidden, num_actions)])

    def forward(self, prepared: torch.Tensor) -> torch.Tensor:
        outputs = self.layers(prepared)
        if not self._is_small:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - advantages.mean(dim=1, keepdim=True)

    def prepare(self, observations: np.ndarray) -> torch.Tensor:
        """A batch of uint8 observations as the layers' input, on the network's device."""
        pictures = self._pictures(torch.from_numpy(observations).to(self.background.device))
        if not self._is_small:
            return pictures.div_(255)
        return pictures.sub_(self.background).clamp_(-_MAX_DIFFERENCE, _MAX_DIFFERENCE).div_(_CONTRAST)

    def calibrate(self, observations: np.ndarray) -> None:
        """Takes the mean of typical observations as the background, which the small kind subtracts."""
        self.background.copy_(self._pictures(torch.from_numpy(observations)).mean(dim=0))

    def get_weights(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})

    def _pictures(self, observations: torch.Tensor) -> torch.Tensor:
        """Float32 gray levels of shape (batch, channels, rows, columns)."""
        pictures = observations if self._stack_axis == 0 else observations.movedim(-1, 1)
        if pictures.ndim == 5:  # Each picture's colours become channels too.
            pictures = pictures.movedim(-1, 2).flatten(1, 2)
        if not self._is_small:
            return pictures.contiguous().float()
        # The mean of 2x2 blocks. Summing integers takes a third of the time of avg_pool2d on a CPU.
        rows = pictures[:, :, :-1:2].short() + pictures[:, :, 1::2]
        return (rows[..., :-1:2] + rows[..., 1::2]).contiguous().float().div_(4)
