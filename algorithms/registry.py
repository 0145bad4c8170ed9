"""The tiers, in order, and the algorithms in each. Nothing here imports a model library."""

import re
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tierbench.algorithms.errors import PluginError
from tierbench.algorithms.fingerprint import fingerprint

if TYPE_CHECKING:
    from tierbench.algorithms.base import Algorithm

# Raise this when a change to what all algorithms share would move a score: splits, draws, preprocessing or tuning.
PIPELINE_REVISION = 1
# Each one's tier, class and revision. Raise the revision when a change to the algorithm would move a score.
BUILT_IN = {
    "glm": ("statistical", "glm:GLM", 1),
    "naive_bayes": ("statistical", "naive_bayes:NaiveBayes", 1),
    "baseline": ("statistical", "baseline:Baseline", 1),
    "lasso": ("statistical", "lasso:Lasso", 1),
    "svm": ("classical", "svm:SVM", 1),
    "random_forest": ("classical", "random_forest:RandomForest", 1),
    "knn": ("classical", "knn:KNN", 1),
    "mlp": ("classical", "mlp:MLP", 1),
    "decision_tree": ("classical", "decision_tree:DecisionTree", 1),
    "xgboost": ("advanced", "boosting:XGBoost", 1),
    "gru": ("advanced", "recurrent:GRU", 1),
    "lstm": ("advanced", "recurrent:LSTM", 1),
    "gradient_boosting": ("advanced", "boosting:GradientBoosting", 1),
    "deep_mlp": ("advanced", "deep_mlp:DeepMLP", 1),
}
# These run only when they are named.
ON_REQUEST = ("baseline", "lasso", "decision_tree", "gradient_boosting", "deep_mlp")
NAME = re.compile(r"\w[\w.+-]{0,63}")

ENTRY_POINTS = "tierbench.algorithms"


@dataclass(frozen=True)
class AlgorithmEntry:
    """A registered algorithm: an instance, or the `module:Class` that a worker imports when it needs it."""

    name: str
    tier: str
    algorithm: "Algorithm | str"
    origin: str
    on_request: bool = False
    revision: int | None = None

    def load(self) -> "Algorithm":
        loaded: Algorithm = resolve_name(self.algorithm)() if isinstance(self.algorithm, str) else self.algorithm
        return loaded

    @cached_property
    def fingerprint(self) -> str:
        """The revision of a built-in algorithm, or a hash of a plugin's code and parameters."""
        return fingerprint(self.algorithm) if self.revision is None else f"revision {self.revision}"


@dataclass
class Registry:
    """`origin` says where the entries now being added come from."""

    tiers: list[str] = field(default_factory=list)
    entries: dict[str, AlgorithmEntry] = field(default_factory=dict)
    origin: str = "Python"

    def add_tier(self, name: str, before: str | None = None) -> None:
        _check_name(name)
        if name not in self.tiers:
            self.tiers.insert(len(self.tiers) if before is None else self.rank(before) - 1, name)

    def add(self, entry: AlgorithmEntry) -> None:
        _check_name(entry.name)
        self.rank(entry.tier)
        # Running a notebook cell again may replace its own algorithm, but nobody else's that runs by default.
        if (taken := self.entries.get(entry.name)) and taken.origin != entry.origin and not taken.on_request:
            raise PluginError(f"The name {entry.name!r} is taken by an algorithm from {taken.origin}.")
        self.entries[entry.name] = entry

    def rank(self, tier: str) -> int:
        if tier not in self.tiers:
            raise PluginError(f"There is no tier {tier!r}. Use one of {', '.join(self.tiers)}, or register_tier().")
        return self.tiers.index(tier) + 1

    def ordered(self) -> list[AlgorithmEntry]:
        return sorted(self.entries.values(), key=lambda entry: self.rank(entry.tier))


def _built_in() -> Registry:
    registry = Registry(["statistical", "classical", "advanced"])
    for name, (tier, path, revision) in BUILT_IN.items():
        registry.add(
            AlgorithmEntry(name, tier, f"tierbench.algorithms.{tier}.{path}", "tierbench", name in ON_REQUEST, revision)
        )
    return registry


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not NAME.fullmatch(name) or name == "all":
        raise PluginError(f"{name!r} cannot be a name. Use up to 64 letters, digits and underscores, other than 'all'.")


PROCESS_REGISTRY = _built_in()
# While a study loads its plugin files this is a copy, so that they do not leak into the next study.
receiving: ContextVar[Registry] = ContextVar("receiving", default=PROCESS_REGISTRY)


def register_tier(name: str, *, before: str | None = None) -> None:
    """Add a tier: the highest, unless it comes `before` another."""
    receiving.get().add_tier(name, before)


def register(
    name: str,
    *,
    tier: str,
    classifier: Any = None,
    regressor: Any = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    encoding: str = "scaled",
    algorithm: "Algorithm | str | None" = None,
) -> None:
    """Add an algorithm to a tier.

    Give a scikit-learn `classifier`, a `regressor` or both, with the `grid` to tune and the `encoding` that suits
    them: "scaled", "linear" or "trees". Or give an `algorithm`: an `Algorithm`, or the "module:Class" of one.
    """
    from tierbench.algorithms.base import Algorithm
    from tierbench.algorithms.sklearn_adapter import Estimators

    if (algorithm is None) == (classifier is None and regressor is None):
        raise PluginError(f"{name!r} needs a classifier or a regressor, or else an algorithm.")
    if algorithm is None:
        algorithm = Estimators(classifier, regressor, grid or {}, encoding)
    elif grid is not None or not isinstance(algorithm, Algorithm | str):
        raise PluginError(f"The algorithm of {name!r} must be an instance of tierbench.Algorithm, with its own space.")
    registry = receiving.get()
    registry.add(AlgorithmEntry(name, tier, algorithm, registry.origin))


def load_registry(plugin_files: Iterable[Path] = ()) -> Registry:
    """The algorithms that are built in, installed, registered from Python, or in these files."""
    _load_installed()
    registry = replace(PROCESS_REGISTRY, tiers=list(PROCESS_REGISTRY.tiers), entries=dict(PROCESS_REGISTRY.entries))
    for path in plugin_files:
        if not path.is_file():
            raise PluginError(f"There is no plugin file {path}.")
        # Last on the path, so that a plugin finds the modules beside it and none of them hides a library.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        with _loading(registry, str(path)):
            runpy.run_path(str(path), run_name="tierbench_plugin")
    return registry


@cache
def _load_installed() -> None:
    for point in entry_points(group=ENTRY_POINTS):
        with _loading(PROCESS_REGISTRY, point.value):
            if callable(loaded := point.load()):
                loaded()


@contextmanager
def _loading(registry: Registry, origin: str) -> Iterator[None]:
    token = receiving.set(replace(registry, origin=origin))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == origin]
        where = f" at line {lines[-1]}" if lines else ""
        kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
        raise PluginError(f"The plugin {origin} failed{where}: {kind}{' '.join(str(error).split())}") from error
    finally:
        receiving.reset(token)
