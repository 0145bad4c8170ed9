"""The classical machine-learning tier."""
