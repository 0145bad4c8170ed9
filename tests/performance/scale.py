"""Run synthetic tables of several sizes, and show each algorithm's time and score, and the peak of memory.

    python tests/performance/scale.py --rows 1e5 1e6 1e7 --columns 12
    python tests/performance/scale.py --rows 2e7

Each table is written as a CSV file, and read with an empty cache. Run nothing else meanwhile.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

import tierbench
from tierbench.datasets.synthetic.table import Synthetic
from tierbench.utils.machine import machine_type

SHOWN = ["status", "score", "cv_score", "seconds", "cpu_seconds", "predict_seconds", "peak_mb", "rows_used"]


def peak_resident(process: psutil.Popen) -> int:
    """The most bytes that the process and all its children had in memory together, mapped files included."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.25)
    return peak


def measure(table: Synthetic, options: list[str], folder: Path) -> pd.DataFrame:
    csv, out = folder / "table.csv", folder / "study"
    table.write_csv(csv)
    command = [
        sys.executable,
        "-m",
        "tierbench",
        "run",
        csv,
        "--target=outcome",
        "--split=random",
        f"--out={out}",
        *options,
    ]
    start = time.perf_counter()
    process = psutil.Popen(
        command, env=os.environ | {"TIERBENCH_CACHE": str(folder / "cache")}, stdout=subprocess.DEVNULL
    )
    peak = peak_resident(process)
    results = tierbench.load(out).results
    full = results[results["axis"] == "full"].set_index("algorithm")
    print(
        f"\n{table.rows:,} rows, {csv.stat().st_size / 1e9:.2f} GB: {time.perf_counter() - start:.0f} s, "
        f"peak {peak / 1e9:.2f} GB, best possible {table.best_score():.4f}, "
        f"jobs {results.value_counts('status').to_dict()}"
    )
    print(full[SHOWN].round(4).to_string(), flush=True)
    return full


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=float, nargs="+", required=True)
    parser.add_argument("--columns", type=int, default=40)
    parser.add_argument("--task", default="binary")
    parser.add_argument("--keep", type=Path, help="leave the tables and studies in this folder")
    args, passed_on = parser.parse_known_args()
    print(f"Machine: {machine_type()}")
    seconds = {}
    for rows in map(int, args.rows):
        with TemporaryDirectory() as scratch:
            (folder := Path(args.keep or scratch, str(rows))).mkdir(parents=True)
            table = Synthetic(rows=rows, columns=args.columns, task=args.task)
            seconds[f"{rows:,}"] = measure(table, ["--splits=1", "--repeats=0", *passed_on], folder)["seconds"]
    if len(seconds) > 1:
        growth = (pd.DataFrame(seconds).pct_change(axis=1) + 1).iloc[:, 1:]
        print("\nSeconds as a multiple of the size before", growth.round(1).to_string(), sep="\n")


if __name__ == "__main__":
    main()
