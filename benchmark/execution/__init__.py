"""Running jobs in isolated, timed worker processes."""
