"""Algorithms that learn step by step, whose number of steps is tuned on the folds."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import ceil, sqrt
from typing import Any

import numpy as np

from tierbench.algorithms.base import Algorithm, FitContext, Params, Trial
from tierbench.algorithms.data import Fold, Predictor, TrainingData
from tierbench.utils.arrays import Rows

STEPS = "steps"
MIN_BATCHES_PER_STEP = 8
# A net that has hardly begun ranks rows by chance, and a lucky score would end its training.
MIN_FIRST_BATCHES = 16
MIN_GAIN = 0.0005
# A trailing candidate goes on only if this many more periods of its latest progress would put it in the lead.
PERIODS_TO_CATCH_UP = 2


class Stepwise(Algorithm):
    """An algorithm that learns step by step, such as by epochs. Subclasses write `space` and `learn`.

    All candidates advance together on all folds, until they stop improving or cannot catch the leader. The refit
    then runs for the best number of steps, so it holds no rows back to decide when to stop.
    """

    patience: int = 3
    #: If set, only the more promising half of the candidates goes on after every so many steps.
    halving_steps: int | None = None
    most_steps: int = 150
    untuned_steps: int = 10

    @abstractmethod
    def learn(self, train: TrainingData, params: Params, context: FitContext) -> Iterator[Predictor]:
        """Train without end, and yield a predictor after each step. Each is used only until the next is asked for.

        Args:
            train: The encoded rows to learn from.
            params: One value for each hyperparameter of `space`.
            context: The seed, and the share of the full work to do.
        """

    def fit(self, train: TrainingData, params: Params, context: FitContext) -> Predictor:
        steps = params.get(STEPS, self.untuned_steps)
        steps = steps if train.n_parts == 1 else self.streamed_steps(steps, train.n_parts)
        return next(islice(self.learn(train, params, context), steps - 1, None))

    def streamed_steps(self, tuned: int, parts: int) -> int:
        """Return the steps of a refit on rows in parts, where a step learns from one part.

        More rows reward more steps, and whole passes treat all rows alike.
        """
        return parts * max(round(tuned / sqrt(parts)), 1)

    def evaluate(self, folds: Sequence[Fold], candidates: Sequence[Params], context: FitContext) -> list[Trial]:
        runs = [_CandidateRun(each, [self.learn(fold.train, each, context) for fold in folds]) for each in candidates]
        running = runs
        for step in range(1, self.most_steps + 1):
            for run in running:
                run.advance(folds)
            lead = max(run.best[-1] for run in runs)
            running = [run for run in running if run.is_promising(lead, self.patience)]
            if self.halving_steps and step % self.halving_steps == 0:
                running = sorted(running, key=_CandidateRun.projected_skill, reverse=True)[: ceil(len(running) / 2)]
            if not running:
                break
        return [run.trial() for run in runs]


def epochs(train: TrainingData, batch: int, random: np.random.Generator) -> Iterator[tuple[TrainingData, Rows]]:
    """Yield each part in turn, without end, with its rows shuffled. Rows repeat to fill a short batch or step.

    Rows with weights are drawn in proportion to them.
    """
    min_batches = MIN_FIRST_BATCHES
    while True:
        for part in train.parts():
            count = len(part.y)
            size, min_batches = batch * max(ceil(count / batch), min_batches), MIN_BATCHES_PER_STEP
            if part.weights is None:
                yield part, np.concatenate([random.permutation(count) for _ in range(ceil(size / count))])[:size]
            else:
                # Evenly spaced draws give each row its share to within one.
                ends = part.weights.cumsum()
                yield part, random.permutation(ends.searchsorted((np.arange(size) + random.random()) / size * ends[-1]))


def averaging_share(updates: Any) -> Any:
    """Return the latest weights' share in a running average that spans about the last fifth of training.

    It removes the noise of a constant learning rate, without a schedule that must know when training will end.
    """
    return 5 / (4 + updates)


@dataclass
class _CandidateRun:
    """One candidate, learning on every fold."""

    params: Params
    learners: list[Iterator[Predictor]]
    skills: list[list[float]] = field(default_factory=list)
    best: list[float] = field(default_factory=list)

    def advance(self, folds: Sequence[Fold]) -> None:
        pairs = zip(folds, self.learners, strict=True)
        self.skills.append([fold.skill(next(learner)(fold.held_out)) for fold, learner in pairs])
        self.best.append(max([float(np.mean(self.skills[-1])), *self.best[-1:]]))

    def is_promising(self, lead: float, patience: int) -> bool:
        if len(self.best) <= patience:
            return True
        gain = self.best[-1] - self.best[-1 - patience]
        return gain > MIN_GAIN and self.best[-1] + PERIODS_TO_CATCH_UP * gain > lead

    def projected_skill(self) -> float:
        """Extrapolate the latest gain, so that a slow starter is not judged by its start."""
        return self.best[-1] + PERIODS_TO_CATCH_UP * (self.best[-1] - self.best[-2:][0])

    def trial(self) -> Trial:
        by_fold = np.transpose(self.skills)
        total = by_fold.sum(axis=0)
        # Each fold is scored at the step that the other folds choose, so that early stopping does not bias its score.
        unbiased = [skills[np.argmax(total - skills) if len(by_fold) > 1 else -1] for skills in by_fold]
        return Trial({**self.params, STEPS: int(total.argmax()) + 1}, float(np.mean(unbiased)))
