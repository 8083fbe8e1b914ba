"""The reference DQN agent, and its training. Importing this package loads no torch."""
