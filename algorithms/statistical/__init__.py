"""The statistical tier."""
