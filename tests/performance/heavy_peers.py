"""RealMLP and AutoGluon, for peers.py. It runs this file in an environment that has them and lacks tierbench.

    python heavy_peers.py realmlp|autogluon CLASSES FOLDER

FOLDER has train.parquet, whose last column is the target, and test.parquet. It gets result.npz.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def realmlp(classes, folder):
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    shared = {"device": "cpu", "n_threads": 1, "random_state": 0}
    # Its authors' advice where the ranking matters more than the accuracy.
    for_ranking = {"use_ls": False, "val_metric_name": "cross_entropy"}
    model = RealMLP_TD_Classifier(**shared, **for_ranking) if classes else RealMLP_TD_Regressor(**shared)
    medians = {}

    def filled(x):
        flags = {f"{name} is missing": x[name].isna().astype(float) for name in medians["gaps"]}
        return x.fillna(medians["all"]).assign(**flags)

    def fit(train):
        x = train.iloc[:, :-1]
        medians["all"] = x.median(numeric_only=True)
        medians["gaps"] = x.columns[x.isna().any()]
        model.fit(filled(x), train.iloc[:, -1].to_numpy())

    return fit, lambda x: (model.predict_proba if classes else model.predict)(filled(x))


def autogluon(classes, folder):
    from autogluon.tabular import TabularPredictor

    task = "regression" if not classes else "binary" if classes == 2 else "multiclass"
    metric = {"regression": "r2", "binary": "roc_auc", "multiclass": "roc_auc_ovr_macro"}[task]
    model = TabularPredictor("(target)", task, metric, path=str(folder / "models"), verbosity=0)
    members = {name: {} for name in ("CAT", "XGB", "RF", "XT", "NN_TORCH")}
    members["GBM"] = [{}, {"extra_trees": True, "ag_args": {"name_suffix": "XT"}}]
    bagging = {"num_bag_folds": 4, "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"}}

    def fit(train):
        model.fit(train, hyperparameters=members, **bagging, num_stack_levels=0, dynamic_stacking=False, num_cpus=1)

    return fit, model.predict_proba if classes else model.predict


def main(name, classes, folder):
    train, test = (pd.read_parquet(folder / f"{side}.parquet") for side in ("train", "test"))
    train, test = (each.astype(dict.fromkeys(each.select_dtypes(exclude="number"), object)) for each in (train, test))
    fit, predict = {"realmlp": realmlp, "autogluon": autogluon}[name](classes, folder)
    start = time.process_time()
    fit(train)
    np.savez(folder / "result.npz", seconds=time.process_time() - start, predicted=np.asarray(predict(test)))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
