"""Holding tables in memory and in the cache."""
