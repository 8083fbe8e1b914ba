"""Adapters between dm_env and Gymnasium."""
