"""Compare a model of each tier with a strong outside one, on the same training and test rows.

    python tests/performance/peers.py caravan_insurance tests/performance/cards/*.toml

It needs `catboost`. Both sides get one thread, and are charged CPU time for preprocessing, tuning and fitting.

HEAVY_PYTHON may name the interpreter of another environment, which has pytabkit, torch and
autogluon.tabular[lightgbm,catboost,xgboost]. The net that cross-validation picks is then compared with RealMLP, and the
recommended model, with the time of all nine, with AutoGluon.
"""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from joblib import Parallel, delayed, parallel_config
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer, StandardScaler, TargetEncoder

import tierbench
from tierbench.analysis.metrics import METRICS, metric_for
from tierbench.execution.job import load_data
from tierbench.study.planning import job_of

HEAVY_PYTHON = os.environ.get("HEAVY_PYTHON")
NETS = ["mlp", "gru", "lstm"]


def encoder(x, **groups):
    """Numbers are filled, flagged and scaled. Categories are one-hot, unless one of `groups` takes them."""
    taken = {name for _, names in groups.values() for name in names}
    filled = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    one_hot = OneHotEncoder(min_frequency=3, handle_unknown="ignore", sparse_output=False)
    groups["numbers"] = filled, list(x.select_dtypes("number"))
    groups["levels"] = one_hot, [name for name in categories(x) if name not in taken]
    return ColumnTransformer([(name, *group) for name, group in groups.items()])


def categories(x):
    return list(x.select_dtypes(exclude="number"))


def glm_with_splines(x, y, is_classes):
    curved = [name for name, column in x.select_dtypes("number").items() if column.nunique() > 4]
    splines = make_pipeline(
        SimpleImputer(strategy="median"), QuantileTransformer(n_quantiles=200), SplineTransformer(8)
    )
    if is_classes:
        models = [LogisticRegression(alpha=each, solver="newton-cholesky") for each in (30, 10, 3, 1, 0.3, 0.1)]
    else:
        penalties = np.logspace(-1, 2, 4)
        models = [Ridge(each) for each in penalties]
        models += [PoissonRegressor(alpha=each / 1000, solver="newton-cholesky") for each in penalties if y.min() >= 0]
    folds = (StratifiedKFold if is_classes else KFold)(3, shuffle=True, random_state=0)
    scoring = "roc_auc_ovr" if is_classes else "r2"
    search = GridSearchCV(Pipeline([("model", models[0])]), {"model": models}, scoring=scoring, cv=folds)
    return make_pipeline(encoder(x, splines=(splines, curved)), search)


def untuned_forest(x, y, is_classes):
    many_levels = [name for name in categories(x) if x[name].nunique() > 32]
    means = TargetEncoder(target_type="auto" if is_classes else "continuous")
    forest = RandomForestClassifier() if is_classes else RandomForestRegressor(max_features=0.5)
    forest.set_params(n_estimators=500, min_samples_leaf=2, random_state=0)
    return make_pipeline(encoder(x, means=(means, many_levels)), forest)


def default_catboost(x, y, is_classes):
    kind = CatBoostClassifier if is_classes else CatBoostRegressor
    return kind(thread_count=1, cat_features=categories(x), silent=True, allow_writing_files=False)


PEERS = {"glm": glm_with_splines, "random_forest": untuned_forest, "xgboost": default_catboost}


def plain_table(rows):
    """The features as numbers and text, which every peer reads."""
    table = rows.table()
    for name, column in table.select_dtypes(exclude="number").items():
        is_date = column.dtype.kind == "M"
        table[name] = (column - pd.Timestamp(0)).dt.days if is_date else column.astype(object).fillna("missing")
    return table


def fit_here(name, x, y, new, classes):
    model, start = PEERS[name](x, y, classes > 0), time.process_time()
    model.fit(x, y)
    return time.process_time() - start, model.predict_proba(new) if classes else model.predict(new)


def fit_elsewhere(name, x, y, new, classes):
    with TemporaryDirectory() as folder:
        x.assign(**{"(target)": y}).to_parquet(Path(folder, "train.parquet"))
        new.to_parquet(Path(folder, "test.parquet"))
        script = Path(__file__).with_name("heavy_peers.py")
        subprocess.run([HEAVY_PYTHON, "-E", script, name, str(classes), folder], check=True, stdout=sys.stderr)
        result = np.load(Path(folder, "result.npz"))
        return float(result["seconds"]), result["predicted"] if classes else result["predicted"].ravel()


def run_peer(name, job):
    """Return the peer's goodness and seconds on the job's rows."""
    warnings.simplefilter("ignore")
    data = load_data(job)
    classes, x, new = data.train.n_classes, plain_table(data.train), plain_table(data.test)
    scale = 1 if classes else data.train.target.std()
    y = data.train.target if classes else data.train.target / scale
    seconds, predicted = (fit_here if name in PEERS else fit_elsewhere)(name, x, y, new, classes)
    metric = metric_for(classes)
    goodness = metric.skill(metric.measure(data.test.target, predicted[:, 1] if classes == 2 else predicted * scale))
    print(f"{name} on {job.dataset}: {goodness:.4f} in {seconds:.1f} s", file=sys.stderr, flush=True)
    return max(goodness, 0), seconds


def our_side(study):
    """Yield the dataset, the peer, and the goodness and seconds that are set against it."""
    for dataset, jobs in study.results.set_index("algorithm").groupby("dataset"):
        metric = METRICS[jobs["metric"].iloc[0]]
        goodness, seconds = metric.skill(jobs["score"]).clip(lower=0), jobs["cpu_seconds"]
        yield from ((dataset, name, goodness[name], seconds[name]) for name in PEERS)
        if HEAVY_PYTHON:
            net = metric.skill(jobs["cv_score"][NETS]).idxmax()
            yield dataset, "realmlp", goodness[net], seconds[net]
            yield dataset, "autogluon", goodness[study.answer_for(dataset)["recommended"]], seconds.sum()


def main(datasets):
    algorithms = {"tier": "all"} if HEAVY_PYTHON else {"algorithm": list(PEERS)}
    with TemporaryDirectory() as folder:
        study = tierbench.run(datasets, **algorithms, splits=1, repeats=0, out=folder, quiet=True)
        pairs = pd.DataFrame(our_side(study), columns=["dataset", "peer", "goodness", "seconds"])
    with parallel_config("loky", inner_max_num_threads=1):
        theirs = Parallel(2, batch_size=1)(
            delayed(run_peer)(each.peer, job_of(study.manifest, each.dataset, "glm")) for each in pairs.itertuples()
        )
    goodness, pairs["peer_seconds"] = np.transpose(theirs)
    pairs["gain"] = pairs["goodness"] - goodness
    print("Our goodness less the peer's", pairs.pivot_table("gain", "dataset", "peer").round(3), sep="\n")
    by_peer = pairs.groupby("peer")
    summary = by_peer["gain"].agg(["mean", "sem", "median"])
    summary["its time over ours"] = by_peer["peer_seconds"].sum() / by_peer["seconds"].sum()
    print(summary.round(4))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
