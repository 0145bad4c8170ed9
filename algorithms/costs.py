"""What an algorithm needs of a machine. The scheduler asks, so nothing here imports a model library."""

from collections.abc import Callable
from dataclasses import dataclass

from tierbench.algorithms.scale import MAX_RAMPS, NUMBER_WIDTH, RAMPS_PER_NUMBER, DataScale

# A worker with any library and a few compiled graphs, and one with only scikit-learn or XGBoost.
WORKER_BYTES, LIGHT_WORKER_BYTES = 10**9, 4 * 10**8
TREES_REFITTED = 200
FOREST_BYTES = 10**9
# As many as the largest tables can afford, so that more rows never get a coarser kernel.
MAX_LANDMARKS = 1024
INDEX_BYTES = 15 * 10**8


def leaf_bytes(n_classes: int) -> int:
    """Return the size of a leaf of a scikit-learn tree, with the split that made it."""
    return 2 * (64 + 8 * _outputs(n_classes))


def index_row_bytes(scale: DataScale) -> int:
    """Return the size of a row in the neighbour index: half a byte per feature, the row's number and its target."""
    return scale.width // 2 + 16


def dense_bytes(scale: DataScale, n_classes: int) -> float:
    """Return the size of a few copies of the rows that are held."""
    return 16 * scale.part_rows * _with_ramps(scale)


def glm_bytes(scale: DataScale, n_classes: int) -> float:
    return 40 * min(scale.width, max(scale.part_rows, 2048)) ** 2


def naive_bayes_bytes(scale: DataScale, n_classes: int) -> float:
    return scale.part_rows * (8 * scale.width + 16 * max(n_classes, 10))


def svm_bytes(scale: DataScale, n_classes: int) -> float:
    return 12 * MAX_LANDMARKS * scale.part_rows + 10**7 * _outputs(n_classes)


def forest_bytes(scale: DataScale, n_classes: int) -> float:
    whole = 0.4 * TREES_REFITTED * scale.rows * leaf_bytes(n_classes)
    return whole if scale.rows <= scale.held_rows else FOREST_BYTES


def knn_bytes(scale: DataScale, n_classes: int) -> float:
    neighbours = min(scale.rows, 50_000) * 255 * 40
    return neighbours + min(scale.rows * index_row_bytes(scale), INDEX_BYTES)


def booster_bytes(scale: DataScale, n_classes: int) -> float:
    return scale.rows * (30 + 16 * _outputs(n_classes)) + 2 * 10**5 * scale.width


def _with_ramps(scale: DataScale) -> int:
    return scale.width + min(RAMPS_PER_NUMBER * scale.width // NUMBER_WIDTH, MAX_RAMPS)


def _outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


@dataclass(frozen=True)
class Cost:
    """An algorithm's needs. The defaults are for a plugin, of which nothing is known.

    Attributes:
        curve: The name of its time curve in estimating/curves.toml.
        memory: From the table's scale and classes to the bytes that it takes beyond its encoded rows.
        streams: Whether its refit reads all the rows, however many there are.
        spills: Whether it keeps streamed rows on disk.
        worker_bytes: The size of a worker that has imported it.
    """

    curve: str | None = None
    memory: Callable[[DataScale, int], float] = dense_bytes
    streams: bool = False
    spills: bool = False
    worker_bytes: int = WORKER_BYTES
