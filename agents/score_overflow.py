"""Notices when a game's score counter runs out of digits and starts again from zero."""

from __future__ import annotations

import warnings

# Smaller falls are penalties: Private Eye takes 1,000 points at once.
_SMALLEST_COUNTER = 10_000


class ScoreOverflowWarning(RuntimeWarning):
    pass


def warn_if_overflowed(before: float, after: float) -> None:
    """ALE's reward is the change of the counter, so a wrap takes nearly a power of ten from the tally in one step."""
    if before - after < 0.8 * _SMALLEST_COUNTER:
        return
    counter = 10 ** len(f"{before:.0f}")
    if after >= 0 and before - after >= 0.8 * counter:
        warnings.warn(
            f"the score fell from {before:,.0f} to {after:,.0f} in one step: the game's counter seems to wrap at "
            f"{counter:,}. Rewards and scores stay as ALE gives them, so this game's score is {counter:,} too low",
            ScoreOverflowWarning,
            stacklevel=2,
        )
