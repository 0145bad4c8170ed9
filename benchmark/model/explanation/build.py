"""Building an explanation's tables from a refitted model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tierbench.datasets.columns.cells import WORD_BREAK_MARK
from tierbench.datasets.table.new_rows import read_identifier
from tierbench.errors import require
from tierbench.model.explanation import redundancy
from tierbench.model.explanation.page import page
from tierbench.model.explanation.result import ExplanationData, ShapValues
from tierbench.model.explanation.rows import RowsToExplain, given_rows, made_up_rows, study_rows
from tierbench.model.facts import OpenModel
from tierbench.model.opening import open_model
from tierbench.model.options import ExplainOptions
from tierbench.study.study import Study
from tierbench.utils.arrays import Rows
from tierbench.utils.csv_safety import table_csv
from tierbench.utils.formatting import count
from tierbench.utils.output_folder import OutputFolder
from tierbench.utils.terminal import Terminal

PAGE = "explanation.html"
MADE_UP = (
    "A model file holds no rows to explain, so these are made up: each column is drawn by itself from its training "
    "values. Name real rows with --data."
)


class Explanation(ExplanationData):
    """Why a model predicts what it does.

    `importance`, `values`, `reasons`, `redundant` and `calibration` are DataFrames.
    """

    def __repr__(self) -> str:
        return f"<Explanation of {self.algorithm} on {self.dataset}: {self.headline}>"

    def write(self, folder: str | Path) -> Path:
        """Write the tables and the page, and return the page's path.

        Args:
            folder: Where to write. It is made if it does not exist.
        """
        tables = {name: getattr(self, name) for name in ("importance", "values", "reasons", "redundant", "calibration")}
        files = {f"{name}.csv": table_csv(table) for name, table in tables.items()} | {PAGE: page(self)}
        output = OutputFolder(folder)
        output.write(files)
        return output.path / PAGE


def explain_model(source: Study | str | Path, options: ExplainOptions) -> Explanation:
    require("shap", "Explaining a model")
    terminal = Terminal(options.quiet)
    with open_model(source, options, to_explain=True) as model, terminal.messages.status("Explaining the model"):
        for note in model.notes:
            terminal.say(note)
        if model.rows:
            rows = study_rows(model.facts, model.rows, options.row)
        elif options.data is not None:
            rows = given_rows(model.facts, options.data, options.row)
        else:
            rows = made_up_rows(model.facts, options.row)
            terminal.say(MADE_UP)
        return _explain(model, rows, options.row is not None)


def _explain(model: OpenModel, rows: RowsToExplain, is_row_given: bool) -> Explanation:
    facts, study = model.facts, model.rows
    compute = "tierbench.model.explanation.shap_values:compute"
    shap: ShapValues = model.call(compute, rows.features, rows.others, is_row_given)
    names = [*shap.columns, *([f"({count(shap.others, 'other column')})"] if shap.others else [])]
    sizes = np.abs(shap.values[1:]).mean(axis=0).sum(axis=1)
    # The other columns come last, however much they add up to.
    order = np.lexsort([-sizes, np.arange(len(names)) >= len(shap.columns)])
    importance = pd.DataFrame({"column": names, "importance": sizes, "share": sizes / (sizes.sum() or 1)}).iloc[order]
    cells = rows.features.select(shap.columns).take(shap.rows).to_pandas()
    plain = cells.assign(**{name: cells[name].str.replace(WORD_BREAK_MARK, "") for name in cells.select_dtypes("str")})
    numbers = rows.numbers[shap.rows]
    values, per_row = _long_table(shap, numbers, facts.classes, names, plain), shap.values[0].size
    return Explanation(
        dataset=facts.dataset,
        algorithm=facts.algorithm,
        model=facts.summary,
        target=facts.target,
        classes=facts.classes,
        quantity=facts.quantity,
        importance=importance.reset_index(drop=True),
        values=values[per_row:].reset_index(drop=True),
        reasons=values[:per_row].sort_values("shap", key=abs, ascending=False, ignore_index=True),
        redundant=redundancy.redundant_pairs(rows.others, importance["column"][: len(shap.columns)].tolist()),
        calibration=pd.DataFrame(
            model.call("builtins:getattr", "reliability"), columns=["predicted", "actual", "rows"]
        ).astype({"rows": int}),
        cells=cells[1:].reset_index(drop=True),
        origin=rows.origin,
        background=shap.background,
        identifier=read_identifier(study.card, facts.columns, int(numbers[0])) if study and study.card else None,
        is_row_given=is_row_given,
        is_training_row=study is not None and study.table.source_rows.searchsorted(numbers[0]) in study.train.rows,
        is_reproduced=study is not None and not study.is_revised,
        notes=(*model.notes, *[MADE_UP] * (rows.origin == "made-up")),
    )


def _long_table(
    shap: ShapValues, numbers: Rows, classes: Sequence[str], names: list[str], cells: pd.DataFrame
) -> pd.DataFrame:
    rows, columns, outputs = np.indices(shap.values.shape).reshape(3, -1)
    padded = np.column_stack([cells.astype(object).where(cells.notna(), None), np.full(len(cells), None)])
    return pd.DataFrame(
        {
            "row": numbers[rows],
            **({"class": np.array(classes)[outputs]} if len(classes) > 2 else {}),
            "column": np.array(names)[columns],
            "value": pd.Series(padded[rows, columns], dtype=object),
            "shap": shap.values.ravel(),
            "base": shap.base[outputs],
            "prediction": shap.predicted[rows, outputs],
        }
    )
