"""The score that Space Invaders shows, read from the console's RAM, so that no sum of rewards vouches for another."""

import pathlib

import gymnasium


def shown_score(ram):
    return int(f"{ram[102]:02x}{ram[104]:02x}")  # Two decimal digits in each byte.


class NoteShownScores(gymnasium.Wrapper):
    """Appends each game's last score to a file."""

    def __init__(self, env, path):
        super().__init__(env)
        self._path = pathlib.Path(path)

    def step(self, action):
        result, ale = super().step(action), self.unwrapped.ale
        if ale.game_over():
            with self._path.open("a") as file:
                print(shown_score(ale.getRAM()), file=file)
        return result
