"""A built-in algorithm's scores may change only with its revision, or with the pipeline's.

The scores are those of the library versions in constraints.txt.
After raising a revision, pin the new scores with `python tests/algorithms/test_revisions.py`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest

from tierbench.algorithms.builtin import BUILT_IN, PIPELINE_REVISION

PINNED = Path(__file__).with_name("pinned_scores.csv")
KEY = ["algorithm", "dataset"]
REVISIONS = ["revision", "pipeline_revision"]
SCORES = ["score", "cv_score"]
# Other processors and library versions round differently, and training magnifies that.
TOLERANCE = 1e-4


def measure(study):
    results = study.results
    revisions = results["algorithm"].map({entry.name: entry.revision for entry in BUILT_IN})
    results = results.assign(revision=revisions, pipeline_revision=PIPELINE_REVISION)
    return results.set_index(KEY).sort_index()[REVISIONS + SCORES]


def unannounced_changes(measured, pinned):
    """Return the jobs whose scores have moved while their revisions have not."""
    measured, pinned = measured.align(pinned, join="inner")
    moved = (measured[SCORES].fillna(-1) - pinned[SCORES].fillna(-1)).abs().gt(TOLERANCE).any(axis=1)
    unannounced = moved & measured[REVISIONS].eq(pinned[REVISIONS]).all(axis=1)
    return pd.concat({"now": measured[SCORES], "pinned": pinned[SCORES]}, axis=1)[unannounced]


@pytest.mark.xdist_group("nets")
def test_scores_change_only_with_a_revision(built_in_study):
    measured, pinned = measure(built_in_study), pd.read_csv(PINNED, index_col=KEY)
    if len(changed := unannounced_changes(measured, pinned)):
        pytest.fail(f"Raise the revision of these algorithms, or PIPELINE_REVISION:\n{changed}")
    assert measured[REVISIONS].to_dict() == pinned[REVISIONS].to_dict(), "pin the scores of the new revision"


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[1]))
    from tables import run_built_ins

    with TemporaryDirectory() as folder:
        measured = measure(run_built_ins(Path(folder)))
    if PINNED.exists() and len(changed := unannounced_changes(measured, pd.read_csv(PINNED, index_col=KEY))):
        raise SystemExit(f"Raise the revision of these algorithms first:\n{changed}")
    measured.round(6).to_csv(PINNED)
