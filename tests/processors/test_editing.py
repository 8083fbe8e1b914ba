"""Finding and editing stages by name."""

import dm_env
import numpy as np
import pytest

from framestep import processors as p
from framestep import recipes

FRAMES = np.random.RandomState(0).randint(1, 256, (9, 210, 160, 3), np.uint8)


def hide_score(timestep):
    picture = timestep.observation.copy()
    picture[:25] = 0
    return timestep._replace(observation=picture)


def names(pipeline):
    return " ".join(map(p.stage_name, pipeline))


def test_a_stage_is_found_by_name_class_base_or_function():
    stack, resize = p.FrameStackAcrossLives(), p.Resize((4, 4))
    pipeline = p.Sequential(p.OnKey("a", p.EachFrame([p.Sequential(resize), hide_score])), p.Sequential(stack))
    assert pipeline["Resize"] is pipeline[p.Resize] is resize
    assert pipeline["FrameStack"] is pipeline[p.FrameStack] is pipeline["FrameStackAcrossLives"] is stack
    assert pipeline["hide_score"] is pipeline[hide_score] is hide_score
    assert pipeline["OnKey"] is pipeline[np.int64(0)]
    assert "Resize" in pipeline and p.FrameStack in pipeline and "Crop" not in pipeline


def test_the_four_edits():
    pipeline = p.Sequential(p.MaxPool(), p.Grayscale())
    assert names(pipeline.insert_before("Grayscale", hide_score, p.Thin())) == "MaxPool hide_score Thin Grayscale"
    assert names(pipeline.insert_after(p.Grayscale, hide_score)) == "MaxPool Grayscale hide_score"
    assert names(pipeline.replace_stage("MaxPool", p.Thin())) == "Thin Grayscale"
    assert names(pipeline.without("MaxPool")) == "Grayscale"
    assert names(pipeline) == "MaxPool Grayscale"


def test_edits_go_inside_and_drop_what_they_empty():
    pipeline = p.Sequential(p.OnKey("a", p.EachFrame([p.Grayscale()]), p.MaxPool()))
    assert repr(pipeline.insert_after("Grayscale", hide_score)[0]) == (
        "OnKey('a', EachFrame(stages=(Grayscale(method='float64'), hide_score)), MaxPool())"
    )
    assert repr(pipeline.without("Grayscale")[0]) == "OnKey('a', MaxPool())"


@pytest.mark.parametrize("name", recipes.names())
def test_an_edit_runs_beside_its_original(name):
    original = recipes.get(name).processor()
    edited = original.insert_after("Resize", hide_score)
    expected = [timestep.observation for timestep in p.stream(original, FRAMES)]
    plain, hidden = zip(*zip(p.stream(original, FRAMES), p.stream(edited, FRAMES), strict=True), strict=True)
    np.testing.assert_array_equal([timestep.observation for timestep in plain], expected)
    assert 0.05 < np.mean(hidden[-1].observation != expected[-1]) < 0.5


def test_a_subclass_of_sequential_stays_one():
    class Doubling(p.Sequential):
        def __init__(self):
            super().__init__(p.ClipReward(), p.SignReward())
            self.factor = 2

        def __call__(self, timestep):
            return super().__call__(timestep)._replace(discount=self.factor)

    edited = p.Sequential(Doubling()).without("SignReward")
    assert edited(dm_env.transition(0.5, 0))[1:3] == (0.5, 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Resise", r"Did you mean 'Resize'\? The stages are: Thin, OnKey\(Resize, Thin\)"),
        (p.Crop, "no stage is named 'Crop'"),
        ("Thin", r"2 stages are named 'Thin'.*Thin, OnKey\(Resize, Thin\)"),
        (3, "named by its class or function"),
    ],
)
def test_a_name_must_match_one_stage(name, message):
    pipeline = p.Sequential(p.Thin(), p.OnKey("a", p.Resize((4, 4)), p.Thin()))
    with pytest.raises((TypeError, ValueError), match=message):
        pipeline.without(name)
