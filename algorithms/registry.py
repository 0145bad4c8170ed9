"""The tiers, in order, and the algorithms in each. Nothing here imports a model library."""

import re
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tierbench.algorithms.errors import PluginError
from tierbench.algorithms.fingerprint import fingerprint

if TYPE_CHECKING:
    from tierbench.algorithms.contract import Algorithm

BUILT_IN = {
    "statistical": {"glm": "glm:GLM", "naive_bayes": "naive_bayes:NaiveBayes"},
    "classical": {"svm": "svm:SVM", "random_forest": "random_forest:RandomForest", "knn": "knn:KNN", "mlp": "mlp:MLP"},
    "advanced": {"xgboost": "boosting:XGBoost", "gru": "gru:GRU", "lstm": "lstm:LSTM"},
}
# These run only when they are named.
ON_REQUEST = {
    "statistical": {"baseline": "baseline:Baseline", "lasso": "lasso:Lasso"},
    "classical": {"decision_tree": "decision_tree:DecisionTree"},
    "advanced": {"gradient_boosting": "gradient_boosting:GradientBoosting", "deep_mlp": "deep_mlp:DeepMLP"},
}
NAME = re.compile(r"\w[\w.+-]{0,63}")


@dataclass(frozen=True)
class Entry:
    """A registered algorithm: an instance, or the `module:Class` that a worker imports when it needs it."""

    name: str
    tier: str
    algorithm: "Algorithm | str"
    origin: str
    on_request: bool = False

    def load(self) -> "Algorithm":
        loaded: Algorithm = resolve_name(self.algorithm)() if isinstance(self.algorithm, str) else self.algorithm
        return loaded

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.algorithm)


@dataclass
class Registry:
    """`origin` says where the entries now being added come from."""

    tiers: list[str] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    origin: str = "Python"

    def add_tier(self, name: str, before: str | None = None) -> None:
        _check_name(name)
        if name not in self.tiers:
            self.tiers.insert(len(self.tiers) if before is None else self.rank(before) - 1, name)

    def add(self, entry: Entry) -> None:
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

    def ordered(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: self.rank(entry.tier))


def _built_in() -> Registry:
    registry = Registry(list(BUILT_IN))
    for tier in BUILT_IN:
        for name, path in (BUILT_IN[tier] | ON_REQUEST[tier]).items():
            registry.add(
                Entry(name, tier, f"tierbench.algorithms.{tier}.{path}", "tierbench", name in ON_REQUEST[tier])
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
    from tierbench.algorithms.contract import Algorithm
    from tierbench.algorithms.estimators import Estimators

    if (algorithm is None) == (classifier is None and regressor is None):
        raise PluginError(f"{name!r} needs a classifier or a regressor, or else an algorithm.")
    if algorithm is None:
        algorithm = Estimators(classifier, regressor, grid or {}, encoding)
    elif grid is not None or not isinstance(algorithm, Algorithm | str):
        raise PluginError(f"The algorithm of {name!r} must be an instance of tierbench.Algorithm, with its own space.")
    registry = receiving.get()
    registry.add(Entry(name, tier, algorithm, registry.origin))
