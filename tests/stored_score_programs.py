"""The evaluations whose score files, as f4cba89 wrote them, are in data/f4cba89/scores."""

import functools

import gymnasium
import sample_agents

from framestep import processors, recipes

SHORT = {"games": "alien", "num_episodes": 2, "max_episode_frames": 400, "num_workers": 0}


def halved(picture):
    return picture // 2


def unchanged(environment):
    return environment


def sticky_alien():
    return gymnasium.make("ale_py:ALE/Alien-v5", frameskip=1, max_num_frames_per_episode=300)


def programs():
    """Each file's name, with the agent and the other arguments of `evaluate`."""
    sb3 = recipes.get("sb3")
    return {
        "arguments": ("sample_agents:holds", SHORT | {"agent_arguments": {"action": 3, "note": "/home/me/w 1.pt"}}),
        "partial": (functools.partial(sample_agents.holds, action=3), SHORT),
        "object": (sample_agents.holds(3), SHORT | {"algorithm": "=mine", "run": 7}),
        "edited": ("random", SHORT | {"recipe": sb3.without("SignReward")}),
        "own_stage": ("random", SHORT | {"recipe": sb3.insert_after("Resize", processors.MapObservation(halved))}),
        "own_wrapper": ("random", SHORT | {"recipe": sb3.with_wrappers(unchanged)}),
        "own_game": ("random", SHORT | {"games": sticky_alien}),
        "iris": ("random", SHORT | {"recipe": "iris", "games": "name_this_game"}),
        "iris_counting_reset": (
            "random",
            SHORT | {"recipe": "iris", "games": "name_this_game", "cap_counts_reset": True},
        ),
    }
