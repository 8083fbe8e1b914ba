"""Recorded games of earlier versions."""

from __future__ import annotations

from typing import Any


def migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """A game's fields in today's version. Whatever is damaged is left for the reader to refuse."""
    return _from_version_1(fields) if fields["version"] == 1 else fields


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Its `score` is the sum of ALE's rewards, and a "last" event has a discount, which follows from its ending."""
    events = fields.get("events")
    if isinstance(events, list):
        events = [event[:4] if isinstance(event, list) and event[:1] == ["last"] else event for event in events]
    unknown = {"score": None, "seed": None, "row": None}
    return fields | unknown | {"version": 2, "events": events, "raw_return": fields.get("score")}
