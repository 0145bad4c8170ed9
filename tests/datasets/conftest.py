import numpy as np
import pandas as pd
import pytest

from tierbench.datasets.cards import Card
from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources.lookup import find_card
from tierbench.datasets.storage.typed_table import open_table


class Loader:
    """Prepares frames, paths, or the content of a file, with `y` as the target unless told otherwise."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, data, kind=Card, **options):
        if isinstance(data, str | bytes):
            content, data = data, self.folder / "table.txt"
            data.write_bytes(content.encode() if isinstance(content, str) else content)
        return prepare(kind(**vars(find_card(data, **{"target": "y"} | options))), seed=0)

    def said(self, data, **options):
        """All the notes, as one text."""
        return " ".join(note.text for note in self(data, **options).notes)

    def table(self, data, **options):
        return open_table(self(data, **options).content_hash)

    def column(self, cells, sep=",", **options):
        """The kind and the values of a column that repeats these cells."""
        rows = max(60, 2 * len(cells))
        noise = np.random.default_rng(0).integers(0, 2, rows)
        frame = pd.DataFrame({"x": np.resize(np.array(cells, dtype=object), rows), "y": noise})
        dataset = self(frame.to_csv(index=False, sep=sep), keep=["x"], **options)
        return dataset.columns[0].kind, open_table(dataset.content_hash).features["x"].to_pylist()[: len(cells)]


@pytest.fixture
def load(tmp_path):
    return Loader(tmp_path)


@pytest.fixture
def shop():
    random, rows = np.random.default_rng(3), 120
    return pd.DataFrame(
        {
            "customer": [f"C-{number * 37:05}" for number in range(rows)],
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "balance (£)": random.normal(800, 2500, rows).round(2),
            "visits": np.where(random.random(rows) < 0.1, np.nan, random.poisson(4, rows)),
            "town": random.choice(["Zürich", "São Paulo", "None", "Lyon, FR", 'The "Bay"'], rows),
            "y": random.choice(["Yes", "No"], rows),
        }
    )
