"""The support vector machine."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from tierbench.algorithms.base import FitContext, ManyPredictor, Params, PathAlgorithm, Range, Scalable, Space
from tierbench.algorithms.costs import MAX_LANDMARKS
from tierbench.algorithms.data import TrainingData
from tierbench.algorithms.fitted.kernel import KernelPath, NystroemMap, gaussian_kernel
from tierbench.algorithms.newton import fit_penalties, squared, squared_hinge
from tierbench.algorithms.preprocessing.encoding import PIECEWISE
from tierbench.datasets.sampling.view import DataView
from tierbench.utils.arrays import Array

MIN_LANDMARKS = 512
ROWS_PER_LANDMARK = 6
# A landmark is left out if the others give all but this much of its kernel.
RANK_TOLERANCE = 1e-4


class SVM(PathAlgorithm, Scalable):
    """A Gaussian-kernel machine on scaled numbers, their piecewise-linear terms and one-hot categories, through
    Nyström features of up to 1,024 landmark rows. It minimises the squared hinge loss for each class against the rest,
    or the squared error.
    """

    encoding = PIECEWISE
    screening_budget = 0.25
    takes_weights = True

    def space(self, data: DataView) -> Space:
        # `gamma` is relative to the features' total variance, so one range suits any table. Lower is all but linear.
        gammas, strengths = Range((0.03, 0.15, 0.5, 1.5), closed_below=True), (0.1, 1, 10, 100)
        return {"gamma": gammas, "C": Range((0.01, *strengths) if data.n_classes else (*strengths, 1000))}

    def fit_many(self, train: TrainingData, candidates: Sequence[Params], context: FitContext) -> ManyPredictor:
        count = round(context.budget * np.clip(train.n_rows / ROWS_PER_LANDMARK, MIN_LANDMARKS, MAX_LANDMARKS))
        landmarks = train.x[np.random.default_rng(context.seed).permutation(len(train.x))[:count]]
        variance = float(train.x.var(axis=0).sum()) or 1.0
        loss = squared_hinge if train.n_classes else squared
        machines: list[tuple[NystroemMap, Array]] = []
        for gamma, group in groupby(candidates, itemgetter("gamma")):
            feature_map, penalties = nystroem(landmarks, gamma / variance), [1 / params["C"] for params in group]
            machines.append((feature_map, fit_penalties(train, feature_map, loss, penalties)))
        return KernelPath(machines)


def nystroem(landmarks: Array, gamma: float) -> NystroemMap:
    # A Cholesky factor serves as well as the usual eigenvectors, at a twentieth of the cost. Pivoting ends it early
    # where few landmarks span the rest, as with few features or a wide kernel.
    exact = landmarks.astype(float)
    factor, order, rank, _ = dpstrf(
        gaussian_kernel(exact, exact, gamma).T, RANK_TOLERANCE, lower=True, overwrite_a=True
    )
    landmarks = landmarks[order[:rank] - 1]
    whitening = dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0].astype(np.float32)
    return NystroemMap(landmarks, gamma, whitening)
