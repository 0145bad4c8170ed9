"""Refitting one of a study's models, to explain it or to score new rows."""
