"""Made-up tables of any size, whose best possible score is known."""

from tierbench.datasets.synthetic.table import Synthetic

__all__ = ["Synthetic"]
