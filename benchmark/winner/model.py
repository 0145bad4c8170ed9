"""A study's winning model, ready for use."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tierbench import planning
from tierbench.algorithms.registry import PIPELINE_REVISION, Entry
from tierbench.analysis.metrics import Array
from tierbench.datasets.cache import TypedTable, open_table
from tierbench.datasets.folders import using_cache
from tierbench.datasets.prepare import Dataset
from tierbench.execution.shipping import pickled
from tierbench.machine import machine_type
from tierbench.predictions import load_predictions
from tierbench.study import Study
from tierbench.winner.choice import Choice, choose
from tierbench.winner.holder import Holder, holding
from tierbench.winner.training_data import find_training_data

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS_COMPARED = 20_000


@dataclass(frozen=True)
class Winner:
    """`model` holds a `refit.Refitted`, and `notes` are what the user should know of the training data."""

    choice: Choice
    data: Dataset
    table: TypedTable
    model: Holder
    notes: list[str]
    is_revised: bool

    @property
    def target(self) -> str:
        return next(column.name for column in self.data.columns if column.role == "target")

    @property
    def needs(self) -> Dataset:
        """`data` without the features that a selection left out, which new rows need not have."""
        kept = set(self.choice.record.kept)
        if self.choice.study.outline.settings.get("features") == "pca" or not kept or self.is_revised:
            return self.data
        columns = (
            replace(each, role="dropped") if each.role == "feature" and each.name not in kept else each
            for each in self.data.columns
        )
        return replace(self.data, columns=tuple(columns))

    @property
    def outputs(self) -> list[str]:
        """A name for each number that is predicted for a row."""
        return list(self.data.classes) if len(self.data.classes) > 2 else [self.target]

    @property
    def quantity(self) -> str:
        """What the predictions are, as a phrase."""
        if not (classes := self.data.classes):
            return f"the predicted {self.target}"
        return f"the probability that {self.target} is {'each class' if len(classes) > 2 else classes[1]}"


@contextmanager
def open_winner(
    study: Study,
    dataset: str | None,
    algorithm: str | None,
    plugins: Sequence[Path],
    data: "str | Path | pd.DataFrame | None",
) -> Iterator[Winner]:
    """Start the refit, which goes on beside whatever the caller does before it first uses the model."""
    choice = choose(study, dataset, algorithm)
    entry = choice.entry(plugins)
    job, params = planning.job_of(study.outline, choice.dataset, choice.algorithm), choice.record.params or "{}"
    with using_cache():
        training, notes = find_training_data(study, choice.dataset, data)
        table = open_table(training.content_hash)
        if is_revised := _is_revised(choice, entry):
            notes.append(
                f"tierbench has revised {choice.algorithm} since the study, so it was tuned and fitted again. "
                "Its predictions and scores may differ from the study's."
            )
        saved = (
            None
            if is_revised
            else (params, _test_predictions(choice, table, training.classes), _mismatch(choice, entry))
        )
        with holding("tierbench.winner.refit:refit", job, pickled(entry), saved) as model:
            yield Winner(choice, training, table, model, notes, is_revised)


def _is_revised(choice: Choice, entry: Entry) -> bool:
    outline = choice.study.outline
    has_new_revision = entry.revision is not None and outline.algorithms[entry.name].revision != entry.revision
    return has_new_revision or outline.pipeline_revision != PIPELINE_REVISION


def _test_predictions(choice: Choice, table: TypedTable, classes: Sequence[str]) -> tuple[Array, Array]:
    saved = load_predictions(choice.study.folder, choice.dataset, choice.key, classes, held_out=False)
    return table.source_rows.searchsorted(saved.rows[:MOST_ROWS_COMPARED]), saved.predicted[:MOST_ROWS_COMPARED]


def _mismatch(choice: Choice, entry: Entry) -> str:
    if not choice.study.outline.algorithms[choice.algorithm].has_same_code(planning.algorithm_facts(entry)):
        cause = "Its code or parameters have changed since the study"
    elif choice.record.machine != machine_type():
        cause = f"The study ran on {choice.record.machine}, whose arithmetic may differ"
    else:
        cause = "A library may have changed since the study, or the algorithm ignores its seed"
    return (
        f"Refitted, {choice.algorithm} does not give the test predictions that the study saved, so it is not the "
        f"study's model. {cause}. Run the study again into another folder."
    )
