"""Metrics, and from a results table to tests, figures and the report."""
