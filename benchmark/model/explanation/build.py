"""Building an explanation's tables from a refitted model."""

from pathlib import Path

import numpy as np
import pandas as pd

from tierbench.datasets.columns.cells import WORD_BREAK_MARK
from tierbench.datasets.storage.chunks import gather
from tierbench.datasets.table.new_rows import read_identifier
from tierbench.errors import TierbenchError, require
from tierbench.model.explanation import redundancy
from tierbench.model.explanation.page import page
from tierbench.model.explanation.result import ExplanationData, ShapValues
from tierbench.model.options import ExplainOptions
from tierbench.model.select import SelectedModel, open_model
from tierbench.study.study import Study
from tierbench.utils.csv_safety import table_csv
from tierbench.utils.formatting import count
from tierbench.utils.output_folder import OutputFolder
from tierbench.utils.terminal import Terminal

PAGE = "explanation.html"


class Explanation(ExplanationData):
    """Why a model predicts what it does. `importance`, `values`, `reasons` and `redundant` are DataFrames."""

    def __repr__(self) -> str:
        return f"<Explanation of {self.algorithm} on {self.dataset}: {self.headline}>"

    def write(self, folder: str | Path) -> Path:
        """Write the tables and the page, and return the page's path.

        Args:
            folder: Where to write. It is made if it does not exist.
        """
        tables = {name: getattr(self, name) for name in ("importance", "values", "reasons", "redundant")}
        files = {f"{name}.csv": table_csv(table) for name, table in tables.items()} | {PAGE: page(self)}
        output = OutputFolder(folder)
        output.write(files)
        return output.path / PAGE


def explain_model(study: Study | str | Path, options: ExplainOptions) -> Explanation:
    require("shap", "Explaining a model")
    terminal = Terminal(options.quiet)
    with open_model(study, options) as selected, terminal.messages.status("Explaining the model"):
        for note in selected.notes:
            terminal.say(note)
        return _explain(selected, options.row)


def _explain(selected: SelectedModel, row: int | None) -> Explanation:
    shap: ShapValues = selected.model.call("tierbench.model.explanation.shap_values:compute", _position(selected, row))
    names = [*shap.columns, *([f"({count(shap.others, 'other column')})"] if shap.others else [])]
    sizes = np.abs(shap.values[1:]).mean(axis=0).sum(axis=1)
    # The other columns come last, however much they add up to.
    order = np.lexsort([-sizes, np.arange(len(names)) >= len(shap.columns)])
    importance = pd.DataFrame({"column": names, "importance": sizes, "share": sizes / (sizes.sum() or 1)}).iloc[order]
    cells = gather(selected.table.features.select(shap.columns), shap.rows).to_pandas()
    plain = cells.assign(**{name: cells[name].str.replace(WORD_BREAK_MARK, "") for name in cells.select_dtypes("str")})
    values = _long_table(selected, shap, names, plain)
    per_row = shap.values[0].size
    sample = selected.model.call("tierbench.model.refit:training_sample", redundancy.ROWS)
    explained = int(selected.table.source_rows[shap.rows[0]])
    return Explanation(
        dataset=selected.job.dataset,
        algorithm=selected.job.algorithm,
        model=str(selected.job),
        target=selected.target,
        classes=selected.data.classes,
        quantity=selected.quantity,
        importance=importance.reset_index(drop=True),
        values=values[per_row:].reset_index(drop=True),
        reasons=values[:per_row].sort_values("shap", key=abs, ascending=False, ignore_index=True),
        redundant=redundancy.redundant_pairs(sample, importance["column"][: len(shap.columns)].tolist()),
        cells=cells[1:].reset_index(drop=True),
        background=shap.background,
        identifier=read_identifier(selected.data.card, selected.data.columns, explained)
        if selected.has_source
        else None,
        is_row_given=row is not None,
        is_training_row=shap.is_training_row,
        is_revised=selected.is_revised,
        notes=tuple(selected.notes),
    )


def _position(selected: SelectedModel, row: int | None) -> int | None:
    if row is None:
        return None
    source_rows = selected.table.source_rows
    if not len(positions := np.flatnonzero(source_rows == row)):
        why = "it has no target" if 0 <= row < source_rows[-1] else f"they run from 0 to {source_rows[-1]:,}"
        raise TierbenchError(f"Row {row} is not among the study's rows: {why}.")
    return int(positions[0])


def _long_table(selected: SelectedModel, shap: ShapValues, names: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    rows, columns, outputs = np.indices(shap.values.shape).reshape(3, -1)
    padded = np.column_stack([cells.astype(object).where(cells.notna(), None), np.full(len(cells), None)])
    classes = selected.data.classes
    return pd.DataFrame(
        {
            "row": selected.table.source_rows[shap.rows][rows],
            **({"class": np.array(classes)[outputs]} if len(classes) > 2 else {}),
            "column": np.array(names)[columns],
            "value": pd.Series(padded[rows, columns], dtype=object),
            "shap": shap.values.ravel(),
            "base": shap.base[outputs],
            "prediction": shap.predicted[rows, outputs],
        }
    )
