"""The `synthetic:` source: business-like tables of any size, whose best possible score is known."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from tierbench.datasets.cards import SYNTHETIC, SYNTHETIC_TARGET
from tierbench.datasets.errors import DataError
from tierbench.datasets.limits import MAX_CLASSES, MAX_COLUMNS, MIN_ROWS
from tierbench.datasets.progress import report_progress
from tierbench.datasets.storage.cache import require_space
from tierbench.datasets.synthetic.columns import DrawnColumn, generator_at
from tierbench.utils.arrays import Floats
from tierbench.utils.formatting import unknown_name

Count = Annotated[int, BeforeValidator(float)]  # so that 1e6 is one

BLOCK_CELLS = 4_000_000
MAX_SIGNALS = 24  # further columns are noise
REFERENCE_ROWS = 200_000
NOISE, SHARPNESS, BIAS = 0.5, 2.0, 1.2
FIXED, VALUES, GAPS, OUTCOME, WEIGHTS = range(5)  # what a stream of random numbers is for
REFERENCE = 2**32 - 1  # the block of rows on which the best score is measured, which no table has


class Synthetic(BaseModel, frozen=True, extra="forbid"):
    """A table of `columns` features, an identifier and a target. A shorter table is the start of a longer one."""

    rows: Count = Field(default=10_000, ge=MIN_ROWS)
    columns: Count = Field(default=20, ge=1, le=MAX_COLUMNS - 2)
    task: Literal["binary", "multiclass", "regression"] = "binary"
    classes: Count = Field(default=4, ge=3, le=MAX_CLASSES)
    seed: Count = Field(default=0, ge=0)

    @classmethod
    def of(cls, source: str) -> Self:
        """Return the table that a source such as `synthetic:rows=1e6,task=regression` describes."""
        settings = (each.partition("=") for each in source.removeprefix(SYNTHETIC).split(",") if each.strip())
        try:
            return cls.model_validate({name.strip(): value.strip() for name, _, value in settings})
        except ValidationError as error:
            problem = error.errors()[0]
            setting = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise DataError(unknown_name("synthetic setting", setting, cls.model_fields)) from None
            raise DataError(f"The {setting} of {source} cannot be {problem['input']!r}: {problem['msg']}.") from None

    def write_csv(self, path: Path) -> None:
        start, options = self._block(0, MIN_ROWS), pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(start, text := pa.BufferOutputStream(), options)
        require_space(text.tell() * self.rows // MIN_ROWS, "The synthetic table", path.parent)
        with pyarrow.csv.CSVWriter(str(path), start.schema, write_options=options) as writer:
            for number, block in enumerate(self.blocks(), start=1):
                writer.write_table(block)
                report_progress("generating", number * self._block_rows, self.rows)

    def blocks(self) -> Iterator[pa.Table]:
        for number, start in enumerate(range(0, self.rows, self._block_rows)):
            yield self._block(number, min(self._block_rows, self.rows - start))

    def best_score(self) -> float:
        """Return the AUC or NMSE of the true function, on rows that are in no table."""
        signals = [self._column(at, REFERENCE, REFERENCE_ROWS)[1] for at in range(min(self.columns, MAX_SIGNALS))]
        truth = self._true_function(signals)
        outcome = self._outcome(truth, REFERENCE)
        if self.task == "regression":
            return float(np.mean((outcome - truth[:, 0]) ** 2) / outcome.var())
        probabilities = np.exp(truth) / np.exp(truth).sum(axis=1, keepdims=True)
        return float(np.mean([_auc(probabilities[:, each], outcome == each) for each in np.unique(outcome)]))

    def note(self) -> str:
        metric = "NMSE" if self.task == "regression" else "AUC"
        return f"The best possible {metric}, which is that of the true function, is {self.best_score():.3f}."

    @property
    def _block_rows(self) -> int:
        return BLOCK_CELLS // (self.columns + 2)

    def _random(self, purpose: int, position: int = 0, block: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, position, block])

    def _block(self, number: int, rows: int) -> pa.Table:
        drawn = [self._column(position, number, rows) for position in range(self.columns)]
        outcome = self._outcome(self._true_function([signal for _, signal in drawn[:MAX_SIGNALS]]), number)
        serials = pa.array(number * self._block_rows + np.arange(rows)).cast(pa.string())
        return pa.table(
            {"account_id": pc.binary_join_element_wise("AC-", pc.utf8_lpad(serials, 10, "0"), "")}
            | {f"{generator_at(position).name}_{position + 1}": cells for position, (cells, _) in enumerate(drawn)}
            | {SYNTHETIC_TARGET: self._target_cells(outcome)}
        )

    def _column(self, position: int, block: int, rows: int) -> DrawnColumn:
        """Draw a column. A missing cell has no effect, so the true function needs only what the table shows."""
        generator = generator_at(position)
        cells, signal = generator.draw(self._random(VALUES, position, block), self._random(FIXED, position), rows)
        if not generator.missing:
            return cells, signal
        gaps = self._random(GAPS, position, block).random(rows) < generator.missing
        return pc.if_else(gaps, None, cells), np.where(gaps, 0, signal)

    def _true_function(self, signals: list[Floats]) -> Floats:
        """Return the expected target, or a log-odds for each class: main effects, products of pairs, and a bend."""
        pairs = [first * second for first, second in zip(signals[:6], signals[2:8], strict=False)]
        terms = [*signals, *pairs, 2 * np.abs(signals[0]) - 1.6]
        sizes = np.array([*(1 + np.arange(len(signals))) ** -0.5, *[0.45] * (len(pairs) + 1)])
        outputs = self.classes if self.task == "multiclass" else 1
        weights = sizes[:, None] * self._random(WEIGHTS).choice([-1, 1], (len(terms), outputs))
        truth = np.column_stack(terms) @ weights / np.linalg.norm(sizes)
        if self.task == "binary":
            return np.column_stack([np.full(len(truth), BIAS), SHARPNESS * truth[:, 0]])
        return np.asarray(truth if self.task == "regression" else SHARPNESS * truth)

    def _outcome(self, truth: Floats, block: int) -> NDArray[Any]:
        random = self._random(OUTCOME, block=block)
        if self.task == "regression":
            return truth[:, 0] + NOISE * random.standard_normal(len(truth))
        return np.asarray((truth + random.gumbel(size=truth.shape)).argmax(axis=1))

    def _target_cells(self, outcome: NDArray[Any]) -> pa.Array:
        if self.task == "regression":
            return pa.array((5000 + 500 * outcome).round(2))
        labels = ["No", "Yes"] if self.task == "binary" else [f"Plan-{each + 1:03}" for each in range(self.classes)]
        return pa.array(labels).take(outcome)


def _auc(scores: Floats, positive: NDArray[np.bool_]) -> float:
    others, own = np.sort(scores[~positive]), scores[positive]
    return float(np.mean(others.searchsorted(own) + others.searchsorted(own, "right")) / (2 * len(others)))
