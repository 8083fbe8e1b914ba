"""Records a scripted Pong player that reads the RAM, and trains a network to copy it from the pixels alone.

python examples/cloning.py FOLDER [NUM_GAMES] [NUM_EPOCHS]
"""

import sys

import torch
from torch import nn

import framestep
from framestep import recordings

STAY, UP, DOWN = 0, 2, 3
BALL_Y, PADDLE_Y = 54, 51  # Addresses in Pong's RAM.
SETTINGS = {"recipe": "gymnasium", "max_episode_frames": 3_000}


def teacher(env, observation) -> int:
    ram = env.ale.getRAM().astype(int)
    offset = ram[BALL_Y] - ram[PADDLE_Y] - 5
    return STAY if ram[BALL_Y] == 0 or abs(offset) < 8 else DOWN if offset > 0 else UP


def play(name: str, policy, num_games: int, folder: str | None = None) -> None:
    with framestep.make("pong", seed=1, record=folder, **SETTINGS) as env:
        for _ in range(num_games):
            timestep = env.reset()
            while not timestep.last():
                timestep = env.step(policy(env, timestep.observation))
            print(f"{name}: score {env.tally.score:.0f} in {env.tally.frames} frames")


def features(observations: torch.Tensor) -> torch.Tensor:
    """Which rows of the court are lit, in the last two pictures: on the left, in the middle and at our paddle."""
    lit = observations[:, -2:, 14:78] > 100
    return torch.cat([part.any(-1) for part in lit.split([11, 62, 11], -1)], 1).flatten(1).float()


def clone(folder: str, num_epochs: int) -> nn.Module:
    data = recordings.Dataset(recordings.load(folder))
    loader = torch.utils.data.DataLoader(data, batch_size=32, shuffle=True, num_workers=1)
    network = nn.Sequential(nn.Linear(2 * 64 * 3, 128), nn.ReLU(), nn.Linear(128, 6))
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    for epoch in range(num_epochs):
        agreed = 0
        for window in loader:  # Each window has one timestep.
            observations, actions = window["observation"][:, 0], window["action"][:, 0]
            logits = network(features(observations))
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, actions).backward()
            optimizer.step()
            agreed += (logits.argmax(1) == actions).sum().item()
        print(f"epoch {epoch + 1}: {agreed / len(data):.0%} of the teacher's actions")
    return network


def main(folder: str, num_games: int = 6, num_epochs: int = 5) -> None:
    torch.manual_seed(1)
    torch.set_num_threads(1)  # The other cores are for the loader, and more would not help so small a network.
    play("teacher", teacher, num_games, folder)
    network = clone(folder, num_epochs)
    play("clone", lambda env, observation: network(features(torch.tensor(observation[None]))).argmax().item(), 1)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
