"""Comparing pipelines, and drawing what they give. `golden` exports the public functions."""
