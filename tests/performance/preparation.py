"""Preparation beside DuckDB's bare conversion of the same CSV to Parquet: the ratio of their times, and peak memory.

    python tests/performance/preparation.py synthetic:rows=2e6,columns=40
    python tests/performance/preparation.py customers.csv --target churn

Each run is a new process with an empty cache, under the usual cache folder. Imports are off both clocks.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import psutil

from tierbench.datasets.sources.locate import card_files
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.cache import scratch_folder

MOST_RATIO = 3


def measure(side, path, target):
    import duckdb

    if side == "tierbench":
        from tierbench.datasets.prepare import prepare

    start, cpu_start = time.perf_counter(), time.process_time()
    if side == "tierbench":
        prepare(find_card(path, target=target), seed=0)
    else:
        duckdb.execute("SET enable_progress_bar = false")
        destination = str(Path(os.environ["TIERBENCH_CACHE"]) / "table.parquet")
        duckdb.execute("COPY (FROM read_csv($path)) TO $destination", {"path": path, "destination": destination})
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        "after_mb": psutil.Process().memory_info().rss / 1e6,
    }


def in_new_process(side, path, target):
    with scratch_folder() as cache:
        command = [sys.executable, __file__, str(path), "--target", target, "--side", side]
        environment = os.environ | {"TIERBENCH_CACHE": str(cache)}
        return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", default="synthetic:rows=2e6,columns=40")
    parser.add_argument("--target")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--side", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        print(json.dumps(measure(arguments.side, arguments.data, arguments.target)))
        return 0
    card = find_card(arguments.data, **({"target": arguments.target} if arguments.target else {}))
    if card.target is None:
        parser.error("name the --target")
    (path,) = card_files(card)["data"]
    print(f"{card.name}: {path.stat().st_size / 1e6:,.0f} MB")
    ratios = []
    for _ in range(arguments.runs):
        sides = {side: in_new_process(side, path, card.target) for side in ("duckdb", "tierbench")}
        for side, figures in sides.items():
            print(f"{side:10}", *(f"{name} {value:,.1f}" for name, value in figures.items()), sep="   ", flush=True)
        ratios.append(sides["tierbench"]["seconds"] / sides["duckdb"]["seconds"])
    print(f"Preparation takes {median(ratios):.2f} times as long (the median), and may take {MOST_RATIO}.")
    return int(median(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
