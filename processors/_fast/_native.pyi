from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_Taps = tuple[Sequence[int], Sequence[int], Sequence[float]]
_Color = tuple[int, int, int]

class Renderer:
    """Both methods give None for frames that the renderer was not made for."""

    def pixels(self, frames: tuple[Any, ...], /) -> np.ndarray | None: ...
    def indices(self, frames: tuple[Any, ...], colors: np.ndarray, /) -> np.ndarray | None: ...

class Player:
    def play(
        self, button: int, count: int, unread: int, kept: int, lives: int, /
    ) -> tuple[tuple[np.ndarray, ...], int, float, float]: ...
    def read(self) -> np.ndarray: ...

class Tail:
    def call(self, timestep: tuple[Any, ...], /) -> Any: ...

class Cruise:
    def play(self, action: Any, /) -> Any: ...

class Kernels:
    def tail(
        self,
        processors: Sequence[Any],
        num_passes: int,
        pools: bool,
        stack: Any,
        scalars: Any,
        mid: Any,
        timestep_type: type,
        /,
    ) -> Tail: ...
    def cruise(self, plan: Any, /) -> Cruise: ...
    def renderer(
        self,
        shape: Sequence[int],
        floats: bool,
        recolor: tuple[_Color, _Color, int] | None = None,
        gray: str = "none",
        resize: str = "none",
        across: _Taps | None = None,
        down: _Taps | None = None,
        crop: tuple[int, int, int, int] | None = None,
        truncate: bool = False,
        filled_rows: Sequence[int] = (),
        fill_value: int = 0,
        values: Sequence[float] | None = None,
        axes: str = "upright",
    ) -> Renderer: ...
    def stack(self, frames: tuple[Any, ...], last_axis: bool, /) -> np.ndarray | None: ...
    def player(self, ale: Any, known: np.ndarray, learn: Callable[[np.ndarray], None], /) -> Player: ...

VARIANTS: dict[str, Kernels]
