"""Large tables take the same paths as these small ones do under lowered limits."""

import json
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
import tomli_w

from tierbench.datasets import limits
from tierbench.datasets.errors import DataError
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sampling.view import DataView
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.typed_table import TypedTable, open_table, save_table
from tierbench.datasets.synthetic.table import Synthetic

ROWS, LATE = 3000, 2871
SERIALS = np.random.default_rng(1).permutation(ROWS) % 1500
WHOLE, AMOUNTS = [str(3 * each) for each in SERIALS], [f"{each}.25" for each in SERIALS]
MOMENTS = pd.Timestamp("1985-01-01") + pd.to_timedelta(SERIALS * 9973, "min")
EARLY_DAYS = [each.replace(day=1 + each.day % 12).strftime("%m/%d/%Y %H:%M") for each in MOMENTS]


@pytest.fixture
def both_ways(monkeypatch, tmp_path):
    """Prepares whole and in batches, checks that nothing differs, and gives the features or the message."""

    def outcome(load, batch_bytes, most_distinct):
        monkeypatch.setenv("TIERBENCH_CACHE", str(tmp_path / f"cache{batch_bytes}"))
        monkeypatch.setattr(limits, "BATCH_BYTES", batch_bytes)
        monkeypatch.setattr(limits, "MAX_DISTINCT", most_distinct)
        try:
            return replace(load(), card=None)  # a frame's card names its copy in the cache
        except DataError as error:
            return str(error)

    def run(load):
        whole, batched = outcome(load, 1 << 30, 10**6), outcome(load, 1 << 15, 100)
        assert batched == whole
        return batched if isinstance(batched, str) else open_table(batched.content_hash).features

    return run


@pytest.mark.parametrize(
    ("usual", "late", "expected"),
    [
        (WHOLE, "0042", "0042"),
        (WHOLE, "12345678901234567", "12345678901234567"),
        (WHOLE, "C536379", "is not written as the others"),
        (WHOLE, "1,5", 1.5),
        (WHOLE, "1.234", "--decimal"),
        (AMOUNTS, "$1,200.50", 1200.5),
        (AMOUNTS, "refused", None),
        (AMOUNTS, "about 12", f"data row {LATE + 1:,}"),
        (AMOUNTS, "2,5", f"data row {LATE + 1:,}"),
        ([f"{each} kg" for each in AMOUNTS[:2000]] + ["0.00 lb"] * 1000, "0.05 lb", "different units"),
        ([f"1.{each % 1000:03}" for each in SERIALS], "1.5", 1.5),
        ([f"{each // 60}:{each % 60:02}" for each in SERIALS], "8:75", f"data row {LATE + 1:,}"),
        (["N/A"] * 2800 + AMOUNTS[:200], "7", 7),
        (EARLY_DAYS, "03/25/1990 10:15", datetime(1990, 3, 25, 10, 15)),
        (EARLY_DAYS, "25/03/1990 10:15", datetime(1990, 3, 25, 10, 15)),
        (MOMENTS.strftime("%d-%b-%y %H:%M"), "25-Mar-62 10:15", datetime(1962, 3, 25, 10, 15)),
        (MOMENTS.astype(str), "1990-03-25 12:15:00+02:00", datetime(1990, 3, 25, 10, 15)),
        (MOMENTS.astype(str), "1990-02-30 10:15:00", f"data row {LATE + 1:,}"),
        (MOMENTS.astype(str), "1111-02-03 10:15:00", f"data row {LATE + 1:,}"),
        (MOMENTS.strftime("%Y%m%d"), "19901345", 19901345),
        (["Gold", "Tin"] * 1500, " GOLD", "Gold"),
        ([f"the order number {each} came very late again" for each in SERIALS], " Fine ", "Fine"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_odd_cell_in_a_late_batch_is_read_as_in_a_small_table(load, both_ways, usual, late, expected):
    cells = list(usual)
    cells[LATE] = late
    text = pd.DataFrame({"x": cells, "y": np.arange(ROWS) % 2}).to_csv(index=False, sep=";")
    found = both_ways(lambda: load(text, keep="x"))
    assert expected in found if isinstance(found, str) else found["x"][LATE].as_py() == expected


def test_every_cell_that_is_no_number_is_counted(load, both_ways):
    cells = np.where(np.arange(ROWS) % 50 == 7, "refused", np.where(np.arange(ROWS) % 9, AMOUNTS, "-1.0"))
    frame = pd.DataFrame({"x": cells, "y": np.arange(ROWS) % 2})
    both_ways(lambda: load(frame, missing="-1"))
    assert "60 of its cells are not numbers" in load(frame, missing="-1").notes[0].text


@pytest.fixture(scope="module")
def ledger():
    """With rows that were exported twice, and rows without a target."""
    frame = pa.concat_tables(Synthetic(rows=ROWS, columns=9).blocks()).to_pandas().rename(columns={"outcome": "y"})
    frame.loc[::40, "y"] = None
    return pd.concat([frame, frame[100:300]], ignore_index=True)


def as_report(frame, path):
    header, *rows = frame.to_csv(index=False).splitlines()
    pages = [line for start in range(0, len(rows), 200) for line in (header, *rows[start : start + 200])]
    total = f"Total,{frame['amount_1'].sum():.2f}" + "," * 9
    path.write_bytes("\r\n".join(["Ledger", "", *pages, total, "", "(3200 rows)"]).encode("utf-16"))


def as_partitions(frame, path):
    path.mkdir()
    frame[:1700].to_parquet(path / "part-0.parquet", row_group_size=300)
    frame[1700:].astype({"count_4": float}).iloc[:, ::-1].to_parquet(path / "part-1.parquet")


@pytest.mark.parametrize("save", [lambda frame, path: frame.to_csv(path, index=False), as_report, as_partitions])
def test_batches_change_nothing(load, both_ways, ledger, tmp_path, save):
    save(ledger, path := tmp_path / "ledger")
    assert both_ways(lambda: load(path))["amount_1"].num_chunks > 5
    assert load(path).content_hash == load(ledger).content_hash
    assert load(path).columns[0].reason == "identifier"
    assert "Copies stay on one side of every split (195 duplicate rows" in load.said(path)


def test_json_lines_may_change_type_and_gain_keys(load, both_ways, tmp_path):
    records = [{"n": row % 7, "code": row % 3, "y": row % 2} for row in range(ROWS)]
    records[LATE] |= {"n": 0.5, "code": "none of these", "extra": True}
    (path := tmp_path / "records").write_text("\n".join(map(json.dumps, records)))
    assert both_ways(lambda: load(path, kinds={"code": "category"})).to_pylist()[LATE] == {
        "n": 0.5,
        "code": "none of these",
        "extra": "True",
    }


@pytest.mark.parametrize(
    "options", [{"keep": "account_id"}, {"group_column": "account_id"}, {"time_column": "opened_8"}]
)
def test_many_levels_groups_and_times(load, both_ways, ledger, options):
    assert len(both_ways(lambda: load(ledger, **options))) == ledger["y"].notna().sum()


def test_a_query_reads_a_table_twice(both_ways, ledger, tmp_path):
    ledger.to_csv(tmp_path / "ledger.csv", index=False)
    query = "FROM data JOIN (SELECT branch_7, count(*) AS n FROM data GROUP BY 1) USING (branch_7) ORDER BY account_id"
    (card := tmp_path / "card.toml").write_text(tomli_w.dumps({"source": "ledger.csv", "target": "y", "query": query}))
    features = both_ways(lambda: prepare(find_card(card), 0)).to_pydict()
    assert features["n"] == ledger["branch_7"].value_counts()[features["branch_7"]].tolist()


def test_a_late_broken_line_is_named_and_the_file_untouched(load, both_ways, ledger, tmp_path):
    text = "Ledger\n" + ledger.to_csv(index=False) + "AC-1,5\n"
    (path := tmp_path / "[a]*.csv").write_text(text)
    assert f"Line {len(ledger) + 3} " in both_ways(lambda: load(path))
    assert path.read_text() == text


def test_progress_is_reported_for_each_step(ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 1 << 16)
    ledger[:2000].to_csv(path := tmp_path / "ledger.csv", index=False)
    told = {}
    prepare(find_card(path, target="y"), 0, progress=lambda step, share: told.setdefault(step, []).append(share))
    for step in ("reading", "typing", "checking", "saving"):
        assert told[step] == sorted(told[step])
        assert told[step][0] < 0.5 < 0.9 < told[step][-1]


@pytest.mark.parametrize("rows", [np.arange(0, 3000, 7), np.array([2999, 0, 5, 5, 1500]), np.array([], dtype=np.intp)])
def test_a_view_takes_rows_across_chunks(load, both_ways, ledger, rows):
    features = both_ways(lambda: load(ledger))
    expected = features.to_pandas().iloc[rows].reset_index(drop=True)
    for name in expected.select_dtypes("category"):
        expected[name] = expected[name].cat.remove_unused_categories()
    pd.testing.assert_frame_equal(DataView(features, rows, np.zeros(len(rows)), 0).table(), expected)


@pytest.mark.parametrize(("size", "expected"), [(100, [89, 10, 0, 1]), (2, [1, 1, 0, 1]), (5000, [900, 99, 0, 1])])
def test_a_sample_keeps_every_class_and_its_share(size, expected):
    target = np.random.default_rng(0).permutation(np.repeat([0, 1, 3], [900, 99, 1]))
    sample = DataView(pa.table({"x": range(2000)}), 2 * np.arange(1000), target, 4).sample(size, seed=1)
    assert np.bincount(sample.target).tolist() == expected
    assert (np.diff(sample.rows) > 0).all()
    assert (target[sample.rows // 2] == sample.target).all()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, releasing a page is only advice")
def test_mapped_pages_are_released_after_reading(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 1 << 21)
    rows = np.arange(100_000)
    features = pa.table({f"x{each}": rows + 0.5 for each in range(100)})  # 80 MB
    table = open_table(content_hash := save_table(TypedTable(features, rows % 2, rows, 2)))
    view = DataView(table.features, rows, table.target, 2)
    total = sum(batch.table()["x99"].sum() for batch in (*view.batches(10_000), view.take(rows[::500])))
    (resident,) = (each.rss for each in psutil.Process().memory_maps() if content_hash in each.path)
    assert total == (rows + 0.5).sum() + (rows[::500] + 0.5).sum()
    assert resident < 10e6
