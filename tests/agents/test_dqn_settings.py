"""Bad settings are refused before anything is trained, with or without torch."""

import pytest
from support import assert_refused, run_command

from framestep import agents


def test_a_preset_takes_changes():
    settings = agents.DQNSettings.preset("nature", steps=7)
    assert (settings.steps, settings.replay_capacity, settings.network) == (7, 1_000_000, "nature")


def test_only_the_large_preset_packs_its_replay():
    assert [agents.DQNSettings.preset(name).compress_replay for name in ("small", "nature")] == [False, True]


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("preset", "changes", "words"),
    [
        ("natur", {}, "Did you mean 'nature'"),
        ("small", {"batchsize": 8}, "Did you mean 'batch_size'"),
        ("small", {"steps": 0}, "steps .* got 0"),
        ("small", {"learning_rate": float("nan")}, "learning_rate .* got nan"),
        ("small", {"replay_capacity": 10**12}, "replay_capacity .* to 100000000"),
        ("small", {"n_steps": 10, "warmup_steps": 11}, "warmup_steps .* at least 12"),
    ],
)
def test_bad_settings_are_refused(preset, changes, words):
    with pytest.raises(ValueError, match=words):
        agents.DQNSettings.preset(preset, **changes)


def test_the_command_refuses_bad_flags_in_one_line(tmp_path):
    assert_refused(run_command("train"), "--output_dir")
    assert_refused(run_command("train", f"--output_dir={tmp_path}", "--batch_size=0"), "batch_size", "got 0")
