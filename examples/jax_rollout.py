"""A rollout of four games of Breakout inside `jax.jit` and `lax.scan`. Needs the `jax` extra.

python examples/jax_rollout.py
"""

import contextlib

import jax

import framestep

NUM_ENVS, NUM_STEPS = 4, 300


def main() -> None:
    with contextlib.closing(framestep.make_vector("breakout", NUM_ENVS, recipe="envpool")) as envs:
        handle, _recv, _send, step = envs.xla()

        def advance(carry, key):
            handle, _observations = carry
            actions = jax.random.randint(key, [NUM_ENVS], 0, envs.single_action_space.n)  # Your policy goes here.
            handle, (observations, _rewards, _terminated, _truncated, infos) = step(handle, actions)
            return (handle, observations), infos

        @jax.jit
        def rollout(observations, key):
            return jax.lax.scan(advance, (handle, observations), jax.random.split(key, NUM_STEPS))[1]

        observations, _ = envs.reset(seed=1)
        # JAX runs ahead of Python, so fetch the results before the environments close.
        infos = jax.device_get(rollout(observations, jax.random.key(1)))

    ended = infos["_game"]
    for score, frames in zip(infos["game"]["score"][ended], infos["game"]["frames"][ended], strict=True):
        print(f"score {score:.0f} in {frames} frames")


if __name__ == "__main__":
    main()
