import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import tierbench


def test_a_submission_keeps_its_identifiers_and_names_the_drift(bench, order_study, orders):
    new = orders(200, seed=1)
    new.loc[:4, "order_id"] = ["007", "-Ab+c=", "1.50", "NA", "=1+1"]
    new.loc[5, "weight":] = None
    bench.write("new.csv", new.drop(columns="value").assign(noise=new["noise"] + 2))
    done = bench("predict", order_study.folder, "new.csv")
    scored = pd.read_csv(io.StringIO(done.stdout), dtype={"order_id": str}, keep_default_na=False)
    assert list(scored) == ["order_id", "value"]
    assert list(scored["order_id"]) == list(new["order_id"].replace("=1+1", "'=1+1"))
    assert (scored["value"] - new["value"]).abs().mean() < 2
    assert "The model is glm, which the study recommends" in done.stderr
    assert "1 row with no value in any" in done.stderr
    assert "1 column drifted" in done.stderr and "  noise: " in done.stderr


def test_nothing_is_overwritten_or_half_written(bench, order_study, orders):
    new = bench.write("new.csv", orders(20))
    before = new.read_text()
    (bench.folder / "link.csv").symlink_to(new)
    for out in ("link.csv", order_study.folder / "results.csv"):
        assert "would be lost" in bench("predict", order_study.folder, new, "--out", out, status=2).stderr
    bench.write("bad.csv", orders(20).assign(weight="1..2"))
    bench("predict", order_study.folder, "bad.csv", "--out", new, status=2)
    assert new.read_text() == before


def test_a_frame_gets_the_predictions_that_the_study_saved(order_study, orders):
    saved = order_study.predictions(algorithm="naive_bayes")
    new = orders().iloc[saved["row"]]
    scored = tierbench.predict(order_study, new, algorithm="naive_bayes", quiet=True)
    assert scored.index.equals(new.index) and scored["order_id"].equals(new["order_id"])
    assert np.allclose(scored["value"], saved["prediction"])
    assert scored.attrs == {"notes": [], "drift": {}}


def test_svm_margins_become_the_true_probabilities(tmp_path, run):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3000, 2)).round(3), columns=["a", "b"])
    truth = expit(2 * table["a"] - 1)
    study = run(tmp_path, table.assign(y=(random.random(3000) < truth).astype(int))[:2000], "y", "svm")
    assert study.predictions()["prediction"].min() < 0
    scored = tierbench.predict(study, table[2000:], quiet=True)
    assert list(scored) == ["row", "y"]
    assert (scored["y"] - truth[2000:]).abs().mean() < 0.03


def test_columns_that_a_selection_left_out_are_not_needed(tmp_path, run, orders):
    study = run(tmp_path, orders(), "value", features="forward")
    saved, kept = study.predictions(), study.jobs[0].record.kept
    assert "weight" in kept and "region" not in kept
    scored = tierbench.predict(study, orders().iloc[saved["row"]][kept], quiet=True)
    assert np.allclose(scored["value"], saved["prediction"])


@pytest.mark.xdist_group("nets")
def test_keras_is_silent_and_leaves_the_caller_as_it_was(tmp_path, run, customers):
    run(tmp_path, customers("multiclass", 150), "y", "gru")
    script = """
import os, sys, numpy, tierbench
numpy.random.seed(1)
before = dict(os.environ), numpy.random.get_state()[1].tolist()
scored = tierbench.predict("out", "train.csv", quiet=True)
assert list(scored) == ["row", "low", "mid", "top"] and numpy.allclose(scored.iloc[:, 1:].sum(axis=1), 1)
assert before == (dict(os.environ), numpy.random.get_state()[1].tolist()) and "keras" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
