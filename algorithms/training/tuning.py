"""The tuners, which propose candidates and pick one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tierbench.algorithms.base import Params, Space, Trial, grid
from tierbench.algorithms.method import TrainingMethod
from tierbench.algorithms.warmup import warming_up

#: Scores candidates at a budget, on a share of each fold's training rows.
Evaluate = Callable[[Sequence[Params], float, float], list[Trial]]


@dataclass(frozen=True)
class TuningResult:
    """The chosen candidate, scored at the full budget, and how many were tried."""

    best: Trial
    candidates: int


def tune(space: Space, evaluate: Evaluate, screening_budget: float, method: TrainingMethod, seed: int) -> TuningResult:
    """Return the best candidate from `space`. Candidates are compared at the screening budget."""
    candidates = grid(space)
    budget = screening_budget if len(candidates) > 1 else 1
    if method.tuner == "grid" or len(candidates) == 1:
        scored, tried = list(zip(candidates, evaluate(candidates, budget, 1), strict=True)), len(candidates)
    else:
        with warming_up():
            from tierbench.algorithms.training.optuna_search import search
        scored, tried = search(space, lambda some, share: evaluate(some, budget, share), method, seed)
    winner, trial = max(scored, key=lambda pair: pair[1].skill)
    # A screening score ranks candidates, but is too low to compare with another algorithm's.
    return TuningResult(trial if budget == 1 else evaluate([winner], 1, 1)[0], tried)
