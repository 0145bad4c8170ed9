"""About how many bytes each algorithm takes, beyond its encoded rows. The scheduler asks, so no model is imported."""

from collections.abc import Callable

from tierbench.algorithms.scale import DataScale

BOOSTERS = ("xgboost", "gradient_boosting")
TREES_REFITTED = 200
FOREST_BYTES = 10**9
INDEX_BYTES = 15 * 10**8


def leaf_bytes(n_classes: int) -> int:
    """A leaf of a scikit-learn tree, with the split that made it."""
    return 2 * (64 + 8 * _outputs(n_classes))


def index_row_bytes(scale: DataScale) -> int:
    """Half a byte a feature, the row's number and its target."""
    return scale.width // 2 + 16


def _outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _held(scale: DataScale) -> int:
    return scale.rows // scale.parts(scale.rows)


def _forest(scale: DataScale, n_classes: int) -> float:
    whole = 0.4 * TREES_REFITTED * scale.rows * leaf_bytes(n_classes)
    return whole if scale.rows <= scale.held_rows else FOREST_BYTES


def _knn(scale: DataScale, n_classes: int) -> float:
    neighbours = min(scale.rows, 50_000) * 255 * 40
    return neighbours + min(scale.rows * index_row_bytes(scale), INDEX_BYTES)


def _booster(scale: DataScale, n_classes: int) -> float:
    return scale.rows * (30 + 16 * _outputs(n_classes)) + 2 * 10**5 * scale.width


FOOTPRINTS: dict[str, Callable[[DataScale, int], float]] = {
    "glm": lambda scale, n_classes: 40 * min(scale.width, max(_held(scale), 2048)) ** 2,
    "naive_bayes": lambda scale, n_classes: _held(scale) * (8 * scale.width + 16 * max(n_classes, 10)),
    "svm": lambda scale, n_classes: 12 * min(2048 * _held(scale), 10**8) + 10**7 * _outputs(n_classes),
    "random_forest": _forest,
    "knn": _knn,
    **dict.fromkeys(BOOSTERS, _booster),
}


def footprint(algorithm: str, scale: DataScale, n_classes: int) -> float:
    """An algorithm that is not listed is taken to need a few copies of the rows that it holds."""
    return FOOTPRINTS[algorithm](scale, n_classes) if algorithm in FOOTPRINTS else 16 * _held(scale) * scale.width
