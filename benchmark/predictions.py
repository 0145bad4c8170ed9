"""The full variants' test predictions, a Parquet file a job."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tierbench.folder import PREDICTIONS, replacing
from tierbench.records import Job, Predictions

COMMON_COLUMNS = ("dataset", "algorithm", "row", "actual", "prediction")


def save_predictions(folder: Path, job: Job, classes: Sequence[str], predictions: Predictions) -> None:
    actual, scores = predictions.actual, {"prediction": predictions.predicted}
    if len(classes) > 2:
        actual = np.array(classes)[actual]
        scores = dict(zip(class_columns(classes), predictions.predicted.T, strict=True))
    names = {"dataset": pa.repeat(job.dataset, len(actual)), "algorithm": pa.repeat(job.algorithm, len(actual))}
    path = _path(folder, job.dataset, job.key)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as partial:
        pq.write_table(pa.table({**names, "row": predictions.rows, "actual": actual, **scores}), partial)


def read_predictions(folder: Path, dataset: str, key: str) -> pa.Table:
    return pq.ParquetFile(_path(folder, dataset, key)).read()


def class_columns(classes: Sequence[str]) -> list[str]:
    return [f"prediction_{label}" for label in classes] if len(classes) > 2 else []


def _path(folder: Path, dataset: str, key: str) -> Path:
    # A dataset's name is the user's text, and no safe file name.
    return folder / PREDICTIONS / f"{sha256(dataset.encode()).hexdigest()[:8]}-{key}.parquet"
