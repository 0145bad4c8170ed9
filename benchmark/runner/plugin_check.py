"""The conformance test that any plugin can be put through."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tierbench.algorithms.registry import load_registry
from tierbench.analysis.metrics import METRICS
from tierbench.errors import TierbenchError
from tierbench.runner.progress import RunDisplay
from tierbench.runner.runner import run_study
from tierbench.study.command import parse_request
from tierbench.study.jobs import JobStatus

ROWS = 600
TIME_LIMIT = 120
# The signal is so plain that a stump or a straight line passes with room to spare.
MIN_SKILL = 0.2


@dataclass(frozen=True)
class CheckResult:
    algorithm: str
    check: str
    verdict: str
    detail: str = ""


def check_plugin(path: Path) -> Iterator[CheckResult]:
    """Run the file's algorithms as a study would, on every task, with missing values, rare levels and a rare class."""
    path = path.expanduser().resolve()
    names = [entry.name for entry in load_registry([path]).ordered() if entry.origin == str(path)]
    if not names:
        raise TierbenchError(f"{path} registers no algorithm. It should call tierbench.register().")
    tables = _make_tables()
    # The second run has the jobs in another order, which shows whether one job affects the next.
    first, second = (_run(order, path, names) for order in (tables, dict(reversed(tables.items()))))
    for name in names:
        jobs, rerun = first.loc[name], second.loc[name]
        for task in tables:
            yield CheckResult(name, task, *_verdict(jobs.loc[task]))
        if (jobs["status"] == JobStatus.SKIPPED).all():
            yield CheckResult(name, "applies", "failed", "It skipped every task.")
        elif (jobs["status"] == JobStatus.OK).any():
            same = jobs[["score", "cv_score"]].equals(rerun.loc[jobs.index, ["score", "cv_score"]])
            detail = "" if same else "A second run gave other scores. Take all randomness from context.seed."
            yield CheckResult(name, "repeatable", "ok" if same else "failed", detail)


def _run(tables: dict[str, pd.DataFrame], path: Path, names: list[str]) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        options = {"plugin": path, "algorithm": names, "repeats": 0, "time_limit": TIME_LIMIT, "jobs": 1, "out": folder}
        study = run_study(parse_request([tables], options | {"target": "y"}), RunDisplay(quiet=True))
        return study.results.set_index(["algorithm", "dataset"])


def _verdict(job: pd.Series) -> tuple[str, str]:
    if job["status"] != JobStatus.OK:
        return "skipped" if job["status"] == JobStatus.SKIPPED else "failed", job["error"]
    score = f"{METRICS[job['metric']].label} {job['score']:.3f}"
    if METRICS[job["metric"]].skill(job["score"]) < MIN_SKILL:
        return "failed", f"{score}: it did not find a plain signal. Are its scores in the order of the classes?"
    return "ok", score


def _make_tables() -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(0)
    signal = random.normal(size=ROWS)
    features = pd.DataFrame(
        {
            "signal": signal,
            "gaps [%]": np.where(random.random(ROWS) < 0.2, np.nan, random.lognormal(size=ROWS)),
            "colour": random.choice(["red", "green", "blue"], ROWS),
            "shop": [f"shop {number}" for number in random.zipf(1.5, ROWS)],
        }
    )
    latent = signal + random.normal(scale=0.5, size=ROWS)
    grades = np.array(["low", "mid", "top"])[np.digitize(latent, [-0.5, 0.5])]
    grades[0] = "odd"
    targets = {"binary": np.where(latent > 0, "yes", "no"), "multiclass": grades, "regression": 100 + 10 * latent}
    return {task: features.assign(y=target) for task, target in targets.items()}
