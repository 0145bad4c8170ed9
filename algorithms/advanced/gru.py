"""The GRU."""

from tierbench.algorithms.advanced.recurrent import Recurrent


class GRU(Recurrent):
    """Gated recurrent units."""

    cell = "GRU"
