"""Asking for an ensemble changes nothing in its members' results."""

import pandas as pd
import pytest

PLUGIN = """
    import time
    from pathlib import Path
    import numpy as np
    import tierbench

    class Member(tierbench.Algorithm):
        def __init__(self, after_refit):
            self.after_refit, self.is_refitted = after_refit, False
        def space(self, data):
            return {}
        def fit(self, train, params, effort):
            if self.is_refitted:
                self.after_refit()
            elif Path("slow").exists():
                time.sleep(600)
            self.is_refitted |= len(train.y) == 70
            return lambda x: x[:, 0]

    def dawdles():
        time.sleep(0.8)
    def hangs():
        time.sleep(600)
    def raises():
        raise RuntimeError("no luck")
    def hoards():
        hoard = np.ones(80_000_000)
        time.sleep(600)

    for fault in (dawdles, hangs, raises, hoards):
        tierbench.register(fault.__name__, tier="statistical", algorithm=Member(fault))
"""
RUN = (
    "run data.csv --target y --plugin members.py --splits 1 --repeats 0 --time-limit 1.5 --memory-limit 300MB --out out"
)


@pytest.fixture(autouse=True)
def _files(bench, customers):
    bench.write("data.csv", customers(rows=100))
    bench.write("members.py", PLUGIN)


def test_out_of_fold_fits_have_limits_of_their_own(bench):
    members = ["glm", "dawdles", "hangs", "raises", "hoards"]
    command = [f"{RUN} --ensemble average", *(f"--algorithm={name}" for name in members)]
    said = bench(*command, fresh=True).stderr
    results = bench.results().set_index("algorithm")
    assert results["status"].to_dict() == dict.fromkeys([*members, "average:statistical"], "ok")
    assert results["params"]["average:statistical"] == '{"dawdles": 0.5, "glm": 0.5}'
    assert results["peak_mb"]["hoards"] < 300
    assert all(f"{name} on data (full) is left out of ensembles and money" in said for name in members[2:])
    assert "No job is left" in bench(*command).stderr


def test_a_job_that_runs_again_for_an_ensemble_keeps_its_result(bench):
    command = f"{RUN} --algorithm glm --algorithm naive_bayes --algorithm dawdles"
    bench(command)
    before = bench.results()
    bench.write("slow", "")
    bench(f"{command} --ensemble average")
    pd.testing.assert_frame_equal(bench.results().head(3), before)
    assert len(bench.results()) == 4
