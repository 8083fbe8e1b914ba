"""The rules of Rainbow, SPR and SEED RL, written straight on ALE and OpenCV, with nothing of framestep in them.

They follow framestep's deliberate differences: a game's last picture pools the last two frames played, the cap is a
truncation, and a game that ends between two lives gives way to a new one. The number of no-ops is given.
"""

import collections

import ale_py
import cv2
import numpy as np

BLACK = np.zeros((84, 84), np.uint8)


def small(screen):
    return cv2.resize(screen, (84, 84), interpolation=cv2.INTER_LINEAR)


class PlainGame:
    def __init__(self, game, noops, cap, full_action_space=False):
        self.env = ale_py.AtariEnv(game, frameskip=1, repeat_action_probability=0, full_action_space=full_action_space)
        self.ale, self.noops, self.cap = self.env.ale, noops, cap
        self.buttons = self.ale.getLegalActionSet() if full_action_space else self.ale.getMinimalActionSet()
        self.between_lives = False

    def new_game(self, seed):
        self.env.reset(seed=seed)
        self.frames_of_reset = self.ale.getEpisodeFrameNumber()
        for _ in range(self.noops):
            self.ale.act(ale_py.Action.NOOP)
        self.agent_frames = 0

    def repeat(self, action):
        """The summed reward, and the last two screens."""
        reward, screens = 0, [self.ale.getScreenGrayscale()]
        for _ in range(4):
            reward += self.ale.act(self.buttons[action])
            self.agent_frames += 1
            screens.append(self.ale.getScreenGrayscale())
            if self.is_over():
                break
        return reward, screens[-2:]

    def is_over(self):
        return self.ale.game_over() or self.is_capped()

    def goes_on(self):
        """Plays the frame after a lost life, and says whether the same game is still running."""
        if self.between_lives:
            self.ale.act(ale_py.Action.NOOP)
        return self.between_lives and not self.is_over()

    def result(self, reward, life_lost=False):
        self.between_lives = life_lost and not self.is_over()
        terminated = self.ale.game_over() or life_lost
        return self.observation(), reward, terminated, self.is_capped(), {"lives": self.ale.lives()}

    def close(self):
        self.env.close()


class Rainbow(PlainGame):
    def is_capped(self):
        return self.ale.getEpisodeFrameNumber() >= self.cap

    def reset(self, seed=None):
        if not self.goes_on():
            self.new_game(seed)
            self.stack = collections.deque([BLACK] * 4, maxlen=4)
        self.stack.append(small(self.ale.getScreenGrayscale()))
        self.lives = self.ale.lives()
        return self.observation(), {}

    def step(self, action):
        reward, screens = self.repeat(action)
        self.stack.append(np.maximum(*map(small, screens)))
        before, self.lives = self.lives, self.ale.lives()
        return self.result(min(max(reward, -1), 1), 0 < self.lives < before)

    def observation(self):
        return np.array(self.stack, np.float32) / np.float32(255)


class SPR(PlainGame):
    def is_capped(self):
        return self.agent_frames >= self.cap

    def reset(self, seed=None):
        if not self.goes_on():
            self.new_game(seed)
        self.stack = collections.deque([BLACK] * 3 + [small(self.ale.getScreenGrayscale())], maxlen=4)
        self.lives_at_first = self.ale.lives()
        return self.observation(), {}

    def step(self, action):
        reward, screens = self.repeat(action)
        self.stack.append(small(np.maximum(*screens)))
        return self.result(np.sign(reward), 0 < self.ale.lives() < self.lives_at_first)

    def observation(self):
        return np.array(self.stack)[:, np.newaxis]


class SeedRL(PlainGame):
    def __init__(self, game, noops, cap):
        super().__init__(game, noops, cap, full_action_space=True)

    def is_capped(self):
        return self.ale.getEpisodeFrameNumber() - self.frames_of_reset >= self.cap

    def reset(self, seed=None):
        self.new_game(seed)
        self.stack = [small(self.ale.getScreenGrayscale()), BLACK, BLACK, BLACK]
        return self.observation(), {}

    def step(self, action):
        reward, screens = self.repeat(action)
        self.stack = [small(np.maximum(*screens)), *self.stack[:3]]
        return self.result(reward)

    def observation(self):
        return np.stack(self.stack, axis=-1)


PROTOCOLS = {"rainbow": Rainbow, "spr": SPR, "seed_rl": SeedRL}
