"""The analysis's error type."""

from tierbench.errors import TierbenchError


class AnalysisError(TierbenchError):
    """A results table or an option that cannot be analysed."""
