"""The evaluations whose score files, as f4cba89 wrote them, are in data/f4cba89/scores."""

import functools

import gymnasium
import sample_agents

from framestep import processors, recipes

# Those of functions' games had max_episode_frames=400 too. It took no effect, and is now refused.
UNCAPPED = {"games": "alien", "num_episodes": 2, "num_workers": 0}
SHORT = UNCAPPED | {"max_episode_frames": 400}


def halved(picture):
    return picture // 2


def unchanged(environment):
    return environment


def sticky_alien():
    return gymnasium.make("ale_py:ALE/Alien-v5", frameskip=1, max_num_frames_per_episode=300)


def programs():
    """Each file's name, with the agent and the other arguments of `evaluate`."""
    sb3, plain = recipes.get("sb3"), recipes.Recipe("plain", stages=[processors.SelectPicture()])
    pendulum = functools.partial(gymnasium.make, "Pendulum-v1", max_episode_steps=10)
    # It was written as `rainbow` with gray_method="float64", which now moves the gray behind the pooling.
    gray_in_place = recipes.get("rainbow").replace_stage("EmulatorGrayscale", processors.Grayscale("float64"))
    return {
        "arguments": ("sample_agents:holds", SHORT | {"agent_arguments": {"action": 3, "note": "/home/me/w 1.pt"}}),
        "partial": (functools.partial(sample_agents.holds, action=3), SHORT),
        "object": (sample_agents.holds(3), SHORT | {"algorithm": "=mine", "run": 7}),
        "edited": ("random", SHORT | {"recipe": sb3.without("SignReward")}),
        "own_stage": ("random", SHORT | {"recipe": sb3.insert_after("Resize", processors.MapObservation(halved))}),
        "own_wrapper": ("random", SHORT | {"recipe": sb3.with_wrappers(unchanged)}),
        "own_game": ("random", UNCAPPED | {"games": sticky_alien}),
        "partial_game": ("random", UNCAPPED | {"games": pendulum, "recipe": plain}),
        "gray_in_place": ("random", SHORT | {"recipe": gray_in_place}),
        "iris": ("random", SHORT | {"recipe": "iris", "games": "name_this_game"}),
        "iris_counting_reset": (
            "random",
            SHORT | {"recipe": "iris", "games": "name_this_game", "cap_counts_reset": True},
        ),
    }
