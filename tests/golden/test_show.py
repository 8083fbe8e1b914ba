"""The sheet and the GIF show the real frames and observations."""

import numpy as np
import pytest
from PIL import Image, ImageSequence
from support import ScriptedGame, assert_refused, run_command

import framestep
from framestep import golden, processors, recipes
from framestep.golden import drawing, pixels
from framestep.processors import synthetic


def played(game, recipe, steps, **overrides):
    """Each timestep's observation, and the raw frame on which it ends."""
    with framestep.make(game, recipe=recipe, seed=1, **overrides) as environment:
        actions = (synthetic.action(1, number, environment.action_spec().num_values) for number in range(steps + 1))
        return [(environment.step(action).observation, environment.ale.getScreenRGB()) for action in actions]


def shows(image, picture, scale=1):
    wanted = np.asarray(Image.fromarray(picture).convert("RGB")).repeat(scale, 0).repeat(scale, 1)
    whole, (height, width, _) = np.asarray(image.convert("RGB")), wanted.shape
    middle = height // 2
    for row in range(len(whole) - height + 1):
        line, start = whole[row + middle].tobytes(), -1
        while (start := line.find(wanted[middle].tobytes(), start + 1)) >= 0:
            if np.array_equal(whole[row : row + height, start // 3 : start // 3 + width], wanted):
                return True
    return False


@pytest.fixture
def cards(monkeypatch):
    """The cards of the last sheet that was drawn."""
    drawn, sheet = [], drawing.sheet

    def spy(heading, cards):
        drawn[:] = cards
        return sheet(heading, cards)

    monkeypatch.setattr(drawing, "sheet", spy)
    return drawn


@pytest.mark.sweep
def test_the_command_draws_the_raw_frame_and_the_whole_stack(tmp_path):
    result = run_command("show", "--environment_name=ms_pacman", "--recipe=pacman", f"--output={tmp_path / 'x.png'}")
    assert result.returncode == 0, result.stderr
    (_, earlier_frame), *_, (stack, frame) = played("ms_pacman", "pacman", 100)
    with Image.open(tmp_path / "x.png") as image:
        assert shows(image, frame)
        assert not shows(image, earlier_frame)
        assert all(shows(image, picture, scale=2) for picture in stack)


def test_every_stage_is_labelled_your_own_too(tmp_path, cards):
    def invert(timestep):
        timestep.observation[:] = ~timestep.observation
        return timestep

    pipeline = processors.atari().insert_after("Resize", invert)
    golden.show(tmp_path / "x.png", pipeline, steps=2)
    names = map(processors.stage_name, pipeline)
    assert [card.title for card in cards] == ["Raw frames", *(f"{i}. {name}" for i, name in enumerate(names, 1))]
    assert [len(card.pictures) for card in cards] == [4, 0, 0, 2, 1, 1, 1, 1, 4, 0, 0]
    assert {"method='bilinear'", "uint8 (84, 84)"} <= set(cards[6].notes)
    assert [card.title for card in cards if "discount 0.99" in card.notes] == ["10. ScaleDiscount"]
    np.testing.assert_array_equal(cards[7].pictures[0], ~cards[6].pictures[0])


@pytest.mark.sample(every=7)
@pytest.mark.parametrize(
    ("overrides", "shapes"),
    [
        ({"num_stacked_frames": 3}, [(84, 84)] * 3),
        ({"num_stacked_frames": 3, "grayscaling": False}, [(84, 84, 3)] * 3),
        ({"num_stacked_frames": 3, "grayscaling": False, "layout": "chw"}, [(84, 84, 3)] * 3),
        ({"resize_shape": (64, 96), "num_action_repeats": 20}, [(64, 96)] * 4),
    ],
)
def test_a_stack_is_taken_apart_in_any_layout(tmp_path, cards, overrides, shapes):
    golden.show(tmp_path / "x.png", steps=3, **overrides)
    stack = next(card for card in cards if "FrameStack" in card.title).pictures
    assert [picture.shape for picture in stack] == shapes
    axis = 0 if recipes.get("dqn_zoo", **overrides).layout == "chw" else -1
    np.testing.assert_array_equal(np.stack(stack, axis), played("pong", "dqn_zoo", 3, **overrides)[-1][0])


@pytest.mark.parametrize("shape", [(128, 96, 96), (96, 96, 128)])
def test_a_stack_may_be_longer_than_its_pictures_are_wide(shape):
    assert [picture.shape for picture in pixels.split(np.zeros(shape))] == [(96, 96)] * 128


def test_small_codes_are_drawn_brighter(tmp_path, cards):
    stages = processors.SelectPicture(), processors.FrameStack(2)
    golden.show(tmp_path / "x.png", game=ScriptedGame, recipe=recipes.Recipe(stages=stages), steps=5)
    assert [picture.max() for picture in cards[-1].pictures] == [4 * 51, 5 * 51]
    assert "drawn 51 times as bright" in cards[-1].notes


def test_floats_are_drawn_in_their_range():
    drawn = [pixels.as_bytes(np.array(values)).tolist() for values in ([0, 0.2, 1], [0, 51.0, 200], [-1, -0.6, 1])]
    assert drawn == [[0, 51, 255], [0, 51, 200], [0, 51, 255]]


def test_the_gif_plays_the_game_beside_the_stack_through_an_ending(tmp_path):
    golden.show(tmp_path / "x.GIF", game="boxing", recipe="sb3", steps=12, max_episode_frames=70)
    steps = played("boxing", "sb3", 12, max_episode_frames=70)
    with Image.open(tmp_path / "x.GIF") as gif:
        images = [np.asarray(image.convert("RGB")).astype(int) for image in ImageSequence.Iterator(gif)]
        assert gif.info["loop"] == 0
    assert len(images) == len(steps)
    for image, (stack, frame) in zip(images[1:], steps[1:], strict=True):
        cards = [drawing.Card("The game", (), [frame]), drawing.Card("The agent sees", (), pixels.split(stack))]
        exact = np.asarray(drawing.sheet("", cards))
        if stack[..., 0].any():  # An episode's first frame is pooled from the opening presses.
            assert np.abs(image - exact)[30:].max() <= 1  # A GIF has 256 colours.


@pytest.mark.sample(every=21)
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--output="),
        (["--output=x.jpg"], ".png or .gif"),
        (["--output=nowhere/x.png"], "create the folder nowhere"),
        (["--output=x.gif", "--steps=1001"], "1,000"),
        (["--output=x.png", "pong"], "unexpected argument"),
    ],
)
def test_the_command_refuses(tmp_path, arguments, words):
    assert_refused(run_command("show", *arguments, cwd=tmp_path), words)
    assert not list(tmp_path.iterdir())


def test_a_stage_that_gives_nothing_is_named(tmp_path):
    def swallow(timestep):
        return None

    with pytest.raises(ValueError, match="swallow gave None"):
        golden.show(tmp_path / "x.png", processors.Sequential(processors.atari(), swallow))
