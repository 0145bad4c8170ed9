"""The tuner, which proposes candidates and picks one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tierbench.algorithms.contract import Trial
from tierbench.algorithms.space import Params, Space, grid

Evaluate = Callable[[Sequence[Params], float], list[Trial]]


@dataclass(frozen=True)
class Tuned:
    """The chosen candidate, scored at the full budget, and how many were tried."""

    best: Trial
    candidates: int


class Tuner(Protocol):
    def __call__(self, space: Space, evaluate: Evaluate, screening_budget: float) -> Tuned: ...


def grid_search(space: Space, evaluate: Evaluate, screening_budget: float) -> Tuned:
    candidates = grid(space)
    trials = evaluate(candidates, screening_budget)
    winner = max(range(len(trials)), key=lambda index: trials[index].skill)
    # A screening score ranks candidates, but is too low to compare with another algorithm's.
    best = trials[winner] if screening_budget == 1 else evaluate([candidates[winner]], 1.0)[0]
    return Tuned(best, len(candidates))
