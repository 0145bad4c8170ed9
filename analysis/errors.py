"""What the analysis raises."""


class AnalysisError(ValueError):
    """The table or an option cannot be analysed. The message is one line, and names the cause."""
