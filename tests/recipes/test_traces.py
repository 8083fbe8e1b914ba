"""Every recipe reproduces runs recorded from its reference library. data/traces.json says where they came from."""

import pytest
import recorded_runs

import framestep
from framestep import recipes


def name(trace):
    return "-".join([trace["recipe"], trace["game"], *trace["overrides"]])


@pytest.mark.sample(every=20)
@pytest.mark.parametrize("trace", recorded_runs.TRACES, ids=name)
def test_recipe_reproduces_the_recorded_run(trace):
    with framestep.make(trace["game"], recipe=trace["recipe"], seed=trace["seed"], **trace["overrides"]) as env:
        assert env.action_spec().num_values == trace["num_actions"]
        first = env.reset()
        assert list(first.observation.shape) == trace["shape"]
        recorded_runs.assert_reproduced(trace, [first, *map(env.step, recorded_runs.actions(trace))])


def test_every_recipe_has_a_recorded_run():
    run_live = {"envpool_lives"}
    assert {trace["recipe"] for trace in recorded_runs.TRACES} == set(recipes.names()) - run_live
