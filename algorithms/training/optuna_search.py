"""The tuners other than the grid, through Optuna."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import optuna
from optuna import pruners, samplers

from tierbench.algorithms.base import Params, Range, Space, Trial
from tierbench.algorithms.method import TrainingMethod

# Hyperband's resource is rows, in ninths, since every algorithm can be given fewer.
RUNGS = (1, 3, 9)
HALVING_TUNERS = ("hyperband", "bohb")

optuna.logging.set_verbosity(optuna.logging.WARNING)


def search(
    space: Space, evaluate: Callable[[Sequence[Params], float], list[Trial]], method: TrainingMethod, seed: int
) -> tuple[list[tuple[Params, Trial]], int]:
    """Return the candidates that were scored on all the rows, with their trials, and how many were tried in all."""
    study = optuna.create_study(
        # Hyperband hashes the name to choose a trial's bracket.
        study_name=str(seed),
        direction="maximize",
        sampler=_sampler(method, seed),
        pruner=pruners.HyperbandPruner(RUNGS[0], RUNGS[-1]) if method.tuner in HALVING_TUNERS else pruners.NopPruner(),
    )
    # Keyed by the proposal and the rung, so that a small space is not scored twice.
    known: dict[tuple[str, int], tuple[Params, Trial]] = {}

    def objective(proposal: optuna.Trial) -> float:
        params = {name: _propose(proposal, name, values) for name, values in space.items()}
        for rung in RUNGS if method.tuner in HALVING_TUNERS else RUNGS[-1:]:
            key = repr(proposal.params), rung
            if key not in known:
                known[key] = params, evaluate([params], rung / RUNGS[-1])[0]
            proposal.report(known[key][1].skill, rung)
            if rung < RUNGS[-1] and proposal.should_prune():
                raise optuna.TrialPruned
        return known[key][1].skill

    study.optimize(objective, method.trials)
    return [pair for (_, rung), pair in known.items() if rung == RUNGS[-1]], len({name for name, _ in known})


def _sampler(method: TrainingMethod, seed: int) -> samplers.BaseSampler:
    first = max(method.trials // 4, 2)
    if method.tuner in ("bayes", "bohb"):
        return samplers.TPESampler(n_startup_trials=first, seed=seed)
    if method.tuner == "evolution":
        return samplers.NSGAIISampler(population_size=first, seed=seed)
    return samplers.RandomSampler(seed)


def _propose(proposal: optuna.Trial, name: str, values: Iterable[Any]) -> Any:
    choices = list(values)
    if not isinstance(values, Range):
        return choices[proposal.suggest_categorical(name, range(len(choices)))]
    lowest, highest = choices[0], choices[-1]
    suggest = proposal.suggest_int if all(isinstance(each, int) for each in choices) else proposal.suggest_float
    return suggest(name, lowest, highest, log=lowest > 0 and highest >= 10 * lowest)
