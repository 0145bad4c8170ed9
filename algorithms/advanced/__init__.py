"""The advanced tier."""
