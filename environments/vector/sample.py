"""What a vector learns from one member that it builds itself, where bad settings raise before any worker starts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium

from ..sources import Game, game_label, is_function
from . import resets


class Sample:
    """The first of `games`, built and closed again.

    Attributes:
        labels: A name for each game, for messages.
        reads_options: Whether a member may read the options of `reset`.
        refusal_of_a_second: The error with which a second such game refused to open in this process. It is only tried
            if games will be `sharing` a process.
    """

    def __init__(self, build: Callable[[Any], gymnasium.Env], games: Sequence[Game], sharing: bool) -> None:
        self.labels = [game if isinstance(game, str) else game_label(game) for game in games]
        self.refusal_of_a_second: RuntimeError | None = None
        with build(games[0]) as env:
            self.metadata, self.render_mode = env.metadata, env.render_mode
            self.observation_space, self.action_space = env.observation_space, env.action_space
            self.reads_options = resets.may_read_options(env) or any(map(is_function, games))
            if sharing and is_function(games[0]):
                try:
                    build(games[0]).close()
                except RuntimeError as error:
                    self.refusal_of_a_second = error

    def check_spaces(self, spaces: Mapping[int, Any]) -> None:
        """Raises unless these members' observation and action spaces are the sample's."""
        for index, (observations, actions) in spaces.items():
            for own, first, hint in (
                (observations, self.observation_space, "set resize_shape"),
                (actions, self.action_space, "give all games one action space"),
            ):
                if own != first:
                    raise ValueError(f"{self.labels[index]} has {own}, but {self.labels[0]} has {first}: {hint}")
