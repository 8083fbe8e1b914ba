"""The runs in data/traces.json, which were recorded from other libraries."""

import hashlib
import json
import pathlib
import zlib

import numpy as np

DATA = json.loads((pathlib.Path(__file__).parent / "data" / "traces.json").read_text())
TRACES, BLOCK = DATA["traces"], DATA["timesteps_per_digest"]


def actions(trace):
    return np.random.RandomState(trace["seed"]).randint(trace["num_actions"], size=trace["steps"])


def line(timestep, recipe):
    numbers = ["-" if value is None else f"{value + 0.0:.6g}" for value in timestep[1:3]]
    # The references show an old picture at an episode's end. Only dqn_zoo follows its own there.
    compared = recipe == "dqn_zoo" or not timestep.last()
    picture = f"{zlib.crc32(timestep.observation.tobytes()):08x}" if compared else "-"
    return " ".join(["FML"[timestep.step_type], *numbers, picture])


def assert_reproduced(trace, timesteps):
    """`timesteps` are the whole run, or whole blocks from its start."""
    lines, digests = [line(timestep, trace["recipe"]) for timestep in timesteps], trace["digests"].split()
    assert lines
    for start in range(0, len(lines), BLOCK):
        digest = hashlib.sha256("\n".join(lines[start : start + BLOCK]).encode()).hexdigest()[:12]
        assert digest == digests[start // BLOCK], f"the first difference is in timesteps {start} to {start + BLOCK - 1}"
