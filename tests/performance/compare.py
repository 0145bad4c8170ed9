"""Run tierbench and the plain script side by side, on the same tables, test rows and workers.

    python tests/performance/compare.py credit_scoring --repeats 1
    python tests/performance/compare.py --suite quick

Both read the same clean CSV, so any dataset that tierbench can prepare will do. Run nothing else meanwhile.
"""

import argparse
import io
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import stats

import tierbench
from tierbench.analysis.metrics import METRICS
from tierbench.datasets.cards import Card
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources import lookup
from tierbench.datasets.storage.typed_table import open_table
from tierbench.utils.machine import machine_type

YARDSTICK = Path(__file__).with_name("yardstick.py")
TARGET = "target_"
RECURRENT = ["gru", "lstm"]
PROGRAMS = ["yardstick", "tierbench"]


@dataclass(frozen=True)
class Timed:
    output: str
    seconds: float


def timed(command: list[object], cache: Path) -> Timed:
    start = time.perf_counter()
    environment = os.environ | {"TIERBENCH_CACHE": str(cache)}
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return Timed(done.stdout, time.perf_counter() - start)


def write_clean_csv(card: Card, path: Path) -> list[str]:
    """Write the usable rows and columns, and return the options that make tierbench use them all."""
    dataset = prepare(card, seed=0)
    table = open_table(dataset.content_hash)
    frame = table.features.to_pandas()
    keep = [f"--keep={name}" for name in frame]
    frame[TARGET] = [f"class {number}" for number in table.target] if table.n_classes else table.target
    frame.to_csv(path, index=False)
    return [f"--task={dataset.task}", "--split=random", f"--keep={TARGET}", *keep]


def compare(card: Card, options: list[str], folder: Path, cache: Path) -> tuple[pd.DataFrame, dict[str, float]]:
    """Both programs' jobs, and their whole-process seconds."""
    csv, rows, out = folder / "table.csv", folder / "test_rows.txt", folder / "study"
    reading = write_clean_csv(card, csv)
    shared = [csv, "--target", TARGET, *options]
    ours = timed(["-m", "tierbench", "run", *shared, *reading, "--splits=1", "--out", out], cache)
    study = tierbench.load(out)
    np.savetxt(rows, study.predictions()["row"].unique(), fmt="%d")
    theirs = timed([YARDSTICK, *shared, "--test-rows", rows], cache)
    results = dict(zip(PROGRAMS, [pd.read_csv(io.StringIO(theirs.output)), study.results], strict=True))
    jobs = pd.concat(results, names=["program"]).reset_index(level=0).assign(dataset=card.name)
    jobs["goodness"] = [max(METRICS[job.metric].skill(job.score), 0) for job in jobs.itertuples()]
    return jobs, dict(zip(PROGRAMS, [theirs.seconds, ours.seconds], strict=True))


def with_ratio(seconds: pd.DataFrame) -> pd.DataFrame:
    return seconds[PROGRAMS].assign(ratio=seconds["yardstick"] / seconds["tierbench"]).round(2)


def paired(goodness: pd.DataFrame) -> pd.Series:
    """Mean goodness over datasets, and the 95% interval of tierbench's gain."""
    gain = goodness["tierbench"] - goodness["yardstick"]
    low, high = stats.ttest_1samp(gain, 0).confidence_interval() if len(gain) > 1 else (np.nan, np.nan)
    return pd.Series({**goodness[PROGRAMS].mean(), "gain": gain.mean(), "low": low, "high": high})


def report(jobs: pd.DataFrame, whole: pd.DataFrame) -> None:
    whole.loc["all"] = whole.sum()
    seconds = jobs.pivot_table("seconds", "algorithm", "program", "sum")
    seconds.loc["not recurrent"] = seconds.drop(RECURRENT, errors="ignore").sum()
    full = jobs[jobs["axis"] == "full"].pivot_table("goodness", ["algorithm", "dataset"], "program")
    goodness = full.groupby("algorithm").apply(paired)
    goodness.loc["all"] = paired(full.groupby("dataset").mean())
    print(f"Machine: {machine_type()}")
    print("\nWhole-process seconds", with_ratio(whole).to_string(), sep="\n")
    print("\nSummed job seconds", with_ratio(seconds).to_string(), sep="\n")
    print("\nTest goodness (Gini or R²) on the full variants", goodness.round(4).to_string(), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", help="built-in names or dataset cards")
    parser.add_argument("--suite")
    parser.add_argument("--algorithm", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--save", type=Path, help="write every job of both programs to this CSV")
    args = parser.parse_args()
    chosen = [*map(lookup.find_card, args.data), *(lookup.suite(args.suite) if args.suite else ())]
    if not chosen:
        parser.error("name a dataset or a suite")
    options = [f"--repeats={args.repeats}", f"--jobs={args.jobs}", *(f"--algorithm={name}" for name in args.algorithm)]

    jobs, whole = [], {}
    # The cache starts empty, as on a new machine, so the first table pays for compiling the nets.
    cache = TemporaryDirectory()
    for card in chosen:
        with TemporaryDirectory() as folder:
            its_jobs, whole[card.name] = compare(card, options, Path(folder), Path(cache.name))
        jobs.append(its_jobs)
        print(card.name, *(f"{name} {seconds:.1f} s" for name, seconds in whole[card.name].items()), file=sys.stderr)
        if args.save:
            pd.concat(jobs).to_csv(args.save, index=False)
    report(pd.concat(jobs), pd.DataFrame(whole).T)


if __name__ == "__main__":
    main()
