"""The LSTM."""

from tierbench.algorithms.advanced.recurrent import Recurrent


class LSTM(Recurrent):
    """Long short-term memory."""

    cell = "LSTM"
