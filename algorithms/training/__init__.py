"""Tuning an algorithm on folds, refitting it, and combining fitted models."""
