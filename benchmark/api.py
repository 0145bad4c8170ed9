"""The Python API, which the command line also uses. Heavy imports are lazy, so that `bench --help` stays quick."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tierbench.analysis.inputs.context import DEFAULT_FORMAT
from tierbench.errors import TierbenchError, user_errors
from tierbench.model.options import ExplainOptions, PredictOptions, TrainOptions
from tierbench.study.settings import PlanOptions, RunOptions
from tierbench.utils.options import keywords_from

if TYPE_CHECKING:
    import pandas as pd

    from tierbench.analysis.api import Analysis, StudyComparison
    from tierbench.estimating.plan import Plan
    from tierbench.model.estimator import Model
    from tierbench.model.explanation.build import Explanation
    from tierbench.study.study import Study


@keywords_from(RunOptions)
@user_errors()
def run(*data: "str | Path | pd.DataFrame | Sequence[Any] | Mapping[str, Any]", **options: Any) -> "Study":
    """Run a study, or the part of it that is not yet done, and write its results and report.

    A job that fails is recorded, not raised. An option that repeats takes one value or a list, and any other field of
    a dataset card is a keyword too.

    Args:
        *data: Files, cards, built-in names, DataFrames, or dicts that name them. With none, the quick suite.
    """
    from tierbench.runner.progress import RunDisplay
    from tierbench.runner.runner import run_study
    from tierbench.study.command import parse_request

    request = parse_request(data, options)
    return run_study(request, RunDisplay(request.options.quiet))


@keywords_from(PlanOptions)
@user_errors()
def plan(*data: "str | Path | pd.DataFrame | Sequence[Any] | Mapping[str, Any]", **options: Any) -> "Plan":
    """Estimate what `run` would take with the same arguments, here and on EC2, without any request to AWS.

    Args:
        *data: As for `run`.
    """
    from tierbench.estimating.cost import estimate_study
    from tierbench.estimating.plan import Plan
    from tierbench.runner.progress import RunDisplay
    from tierbench.study.command import parse_request

    request = parse_request(data, options)
    if request.cluster.scheduler:
        raise TierbenchError("A plan is for one machine, so it takes no scheduler.")
    return Plan.recommended(estimate_study(request, RunDisplay(request.options.quiet)))


@user_errors()
def load(folder: str | Path) -> "Study":
    """Open a study folder, without running any code in it.

    Args:
        folder: The folder that a run wrote.
    """
    from tierbench.study.study import Study

    return Study(folder)


@user_errors()
def analyze(
    results: "Study | pd.DataFrame | str | Path",
    *,
    out: str | Path | None = None,
    tier_score: str | None = None,
    margin: float | None = None,
    top: str | float | None = None,
    format: str = DEFAULT_FORMAT,
) -> "Analysis":
    """Analyse a study or a table of results.

    Args:
        results: A study, its folder, or a table of results as a CSV file or a DataFrame.
        out: A folder for the tables and the report. Without it, nothing is written.
        tier_score: "best" or "mean". By default, the study's own.
        margin: The least gain in Gini or R² that matters. By default, the study's own.
        top: The k of the measures at the top k test rows: a number, or a share such as "5%".
        format: The report's form: "html", "markdown" or "latex".
    """
    from tierbench.analysis.api import analyze as analyze_table
    from tierbench.analysis.inputs.results import read_table
    from tierbench.study.study import Study

    if isinstance(results, str | Path):
        path = Path(results).expanduser()
        results = Study(path) if path.is_dir() else read_table(path)
    choices: dict[str, Any] = {"tier_score": tier_score, "margin": margin, "top": top}
    given = {name: value for name, value in choices.items() if value is not None}
    analysis = results.analyze(**given) if isinstance(results, Study) else analyze_table(results, **given)
    if out is not None:
        analysis.write(out, format)
    return analysis


@user_errors()
def compare(
    first: "Study | str | Path",
    *others: "Study | str | Path",
    tier_score: str | None = None,
    margin: float | None = None,
) -> "StudyComparison":
    """Compare studies on the same data with the first of them.

    Args:
        first: The baseline: a study or its folder.
        *others: The studies to compare with it.
        tier_score: "best" or "mean". By default, the first study's.
        margin: The least gain in Gini or R² that matters. By default, the first study's.
    """
    baseline, *rest = (load(each) if isinstance(each, str | Path) else each for each in (first, *others))
    return baseline.compare(*rest, tier_score=tier_score, margin=margin)


@keywords_from(TrainOptions)
@user_errors()
def train(study: "Study | str | Path", **options: Any) -> "Model":
    """Fit a dataset's best model on all its rows, write it to the file `out`, and return it.

    Args:
        study: A study or its folder.
    """
    from tierbench.model.shipping import train_to_file

    return load_model(train_to_file(study, TrainOptions.from_keywords(options)))


@user_errors()
def load_model(file: str | Path) -> "Model":
    """Open a model file, without running any code in it. The result has `predict`, `predict_proba` and `classes_`.

    Args:
        file: The file that `train` wrote.
    """
    from tierbench.model.estimator import Model

    return Model(file)


@keywords_from(ExplainOptions)
@user_errors()
def explain(study: "Study | str | Path", **options: Any) -> "Explanation":
    """Refit a dataset's best model, or open a model file, and explain its predictions.

    Args:
        study: A study, its folder, or a model file.
    """
    from tierbench.model.explanation.build import explain_model

    chosen = ExplainOptions.from_keywords(options)
    explanation = explain_model(study, chosen)
    if chosen.out is not None:
        explanation.write(chosen.out)
    return explanation


@keywords_from(PredictOptions)
@user_errors()
def predict(study: "Study | str | Path", new: "str | Path | pd.DataFrame", **options: Any) -> "pd.DataFrame":
    """Refit a dataset's best model, or open a model file, and score new rows with it.

    In the result's `attrs`, "drift" maps each column that has drifted to what changed, and "notes" lists other remarks.

    Args:
        study: A study, its folder, or a model file.
        new: The rows to score: a file, or a DataFrame, whose index is kept.
    """
    from tierbench.model.prediction.score import predict_frame

    return predict_frame(study, new, PredictOptions.from_keywords(options))
