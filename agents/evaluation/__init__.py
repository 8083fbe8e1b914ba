"""Scoring agents on whole games."""
