"""How a job's time grows with its table. The curves give the shape, and timed jobs give the level."""

import tomllib
from dataclasses import dataclass
from functools import cache
from math import inf
from pathlib import Path

from tierbench.datasets.variants import Axis
from tierbench.execution.needs import scale_of
from tierbench.records import Job
from tierbench.store import DatasetFacts

CURVES = Path(__file__).with_name("curves.toml")
USUAL_WIDTH = 50
RELATIVES = {
    "baseline": "naive_bayes",
    "lasso": "glm",
    "decision_tree": "random_forest",
    "gradient_boosting": "xgboost",
    "deep_mlp": "mlp",
}


@dataclass(frozen=True)
class Curve:
    """Tuning is a power law in the rows that it sees. Any further rows are only refitted, which takes linear time.

    The rates are seconds for a thousand rows. The defaults are for a plugin, whose refit holds a bounded number of
    rows. `at_probes` is how far the calibration's tables lie above the curve.
    """

    fixed: float = 0.1
    tuning_rate: float = 0.3
    refit_rate: float = 0.05
    row_power: float = 1.0
    width_power: float = 0.6
    class_power: float = 0.5
    regression: float = 1.0
    at_probes: float = 1.0
    streams: bool = False

    def seconds(self, job: Job, data: DatasetFacts) -> float:
        scale = scale_of(job, data)
        width = data.width * (job.variant.fraction if job.variant.axis is Axis.COLUMNS else 1)
        tuned = min(scale.rows, scale.tuning_rows)
        further = min(scale.rows, inf if self.streams else scale.held_rows) - tuned
        task = (len(data.classes) - 1) ** self.class_power if data.classes else self.regression
        breadth = task * (width / USUAL_WIDTH) ** self.width_power
        tuning = self.fixed + breadth * self.tuning_rate * (tuned / 1000) ** self.row_power
        return float(job.method.work * tuning + breadth * self.refit_rate * further / 1000)


@cache
def curve_of(algorithm: str) -> Curve:
    fitted = tomllib.loads(CURVES.read_text(encoding="utf-8")).get(RELATIVES.get(algorithm, algorithm))
    return Curve(**fitted, streams=True) if fitted else Curve()
