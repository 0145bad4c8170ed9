"""What goes wrong with algorithms."""

from tierbench.errors import TierbenchError


class PluginError(TierbenchError):
    """An algorithm or tier that cannot be registered, found or used. The message is one line, for the user."""


class Skip(Exception):
    """Raise this, with the reason, from an algorithm that does not apply to the data. The job is `skipped`."""
