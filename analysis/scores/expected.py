"""How well each algorithm can be expected to do on new rows."""

import pandas as pd

# Cross-validation has this weight where the test rows are few, and half of it where they are this many.
_CV_WEIGHT, _AMPLE_TEST_ROWS = 0.4, 5_000
# Closer estimates than this are a tie.
_TIE = 1e-4


def rank_by_expected_goodness(jobs: pd.DataFrame) -> pd.DataFrame:
    """Return the `tier` and `algorithm` of each algorithm that finished a job, the best first.

    Cross-validation scores other rows than the test does, so their mean is steadier than either. But its models are
    fitted on fewer rows and its best score is flattered by tuning, so it counts less as the test rows grow. A tie goes
    to the simpler tier, and then to the faster algorithm.
    """
    cv_goodness = jobs["cv_skill"].clip(lower=0).mask(jobs["failed"]).fillna(jobs["goodness"])
    return rank_by_expectation(jobs, jobs["goodness"], cv_goodness)


def rank_by_expectation(jobs: pd.DataFrame, on_test: pd.Series, in_cv: pd.Series) -> pd.DataFrame:
    """Return the same ranking by any value that is on the scale of goodness."""
    weight = _CV_WEIGHT / (1 + jobs["n_test"].fillna(0) / _AMPLE_TEST_ROWS)
    jobs = jobs.assign(expected=on_test + weight * (in_cv - on_test))
    grid = jobs.groupby(["dataset", "algorithm"])["expected"].mean().unstack()
    # Where an algorithm was skipped, a user would be left with no more than the worst of the others.
    expected = grid.T.fillna(grid.min(axis="columns")).mean(axis="columns")
    finished = jobs[~jobs["failed"]].groupby(["tier_rank", "tier", "algorithm"], as_index=False)["seconds"].median()
    shortfall = expected.max() - expected[finished["algorithm"]].to_numpy()
    return finished.assign(place=shortfall // _TIE).sort_values(["place", "tier_rank", "seconds"], kind="stable")
