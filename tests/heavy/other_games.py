"""Real games that are not ALE's, as functions for framestep, and a recipe for each."""

import gymnasium

from framestep import processors, recipes


def airstriker():
    import stable_retro

    return stable_retro.RetroEnv("Airstriker-Genesis-v0", render_mode="rgb_array")


def minigrid():
    return gymnasium.make("minigrid:MiniGrid-Fetch-5x5-N2-v0", max_steps=12)


def pendulum():
    game = gymnasium.make("Pendulum-v1", render_mode="rgb_array", max_episode_steps=24)
    return gymnasium.wrappers.AddRenderObservation(game)


PIXELS = recipes.get("gymnasium", sticky_actions=0, max_noops=0, max_episode_frames=24)
GRID = recipes.Recipe(
    "grid", stages=(processors.SelectPicture(), processors.OnKey("image", processors.FrameStack(2, "repeat_first", 0)))
)
