"""Scoring new rows with a model."""
