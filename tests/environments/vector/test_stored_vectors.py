"""States of vector environments that a release stored. That release also took the checksums."""

import json
import pathlib

import pytest
from test_stored_formats import checksum
from vector_support import make_vector

STORED = pathlib.Path(__file__).parents[2] / "data" / "d71c92f" / "vector_states.jsonl"
ROWS = [json.loads(line) for line in STORED.read_text().splitlines()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_a_stored_vector_goes_on(row):
    with make_vector("breakout", 2, num_workers=0, **row["settings"]) as envs:
        assert checksum([[envs.set_state(row["state"])]]) == row["latest"]
        results = []
        for step in range(120):
            if envs.is_async:
                *arrays, infos = envs.recv()
                envs.send([step % 4], infos["env_id"])
            else:
                *arrays, infos = envs.step([step % 4] * 2)
            if row["name"] == "no autoreset" and (ended := arrays[2] | arrays[3]).any():
                envs.reset(options={"reset_mask": ended})
            results.append([*arrays, infos["lives"], infos["raw_reward"]])
        assert checksum(results) == row["next_120_steps"]
