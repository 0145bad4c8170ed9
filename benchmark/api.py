"""The Python API, which the command line also goes through."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tierbench.errors import TierbenchError, user_errors
from tierbench.study.study import Study

if TYPE_CHECKING:
    import pandas as pd

    from tierbench.analysis.api import Analysis, StudyComparison
    from tierbench.estimating.plan import Plan

Names = str | Sequence[str] | None


@user_errors()
def run(
    *data: "str | Path | pd.DataFrame | Sequence[Any] | Mapping[str, Any]",
    suite: str | None = None,
    only: Names = None,
    tier: Names = None,
    algorithm: Names = None,
    plugin: str | Path | Sequence[str | Path] | None = None,
    study: str | Path | None = None,
    repeats: int | None = None,
    splits: int | None = None,
    seed: int | None = None,
    tuner: str | None = None,
    trials: int | None = None,
    validation: str | None = None,
    folds: int | None = None,
    features: str | None = None,
    variance: float | None = None,
    ensemble: Names = None,
    time_limit: float | None = None,
    memory_limit: str | int | None = None,
    margin: float | None = None,
    tier_score: str | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    retry_failed: bool = False,
    replace: bool = False,
    mix_machines: bool = False,
    scheduler: str | None = None,
    tls_ca_file: str | Path | None = None,
    tls_cert: str | Path | None = None,
    tls_key: str | Path | None = None,
    quiet: bool = False,
    **reading: Any,
) -> Study:
    """Run a study, or the part of it that is not yet done, and write its results and report.

    The arguments are those of `bench run`. `data` also takes DataFrames, and dicts that name them. `reading` is
    `target`, `drop`, `task` or any other field of a dataset card. A job that fails is recorded, not raised.
    """
    arguments = {name: value for name, value in locals().items() if name not in ("data", "quiet", "reading")}
    from tierbench.runner.progress import Display
    from tierbench.runner.runner import run_study
    from tierbench.study.command import request_of

    return run_study(request_of(data, **arguments, **reading), Display(quiet))


@user_errors()
def plan(*data: Any, quiet: bool = False, **arguments: Any) -> "Plan":
    """What `run` would take with the same arguments, here and on EC2. It makes no request to AWS."""
    from tierbench.estimating.cost import estimate_study
    from tierbench.estimating.plan import Plan
    from tierbench.runner.progress import Display
    from tierbench.study.command import request_of

    request = request_of(data, **arguments)
    if request.scheduler:
        raise TierbenchError("A plan is for one machine, so it takes no scheduler.")
    return Plan.fitting(estimate_study(request, Display(quiet)))


@user_errors()
def load(folder: str | Path) -> Study:
    """Open a study folder. No code in it is run."""
    return Study(folder)


@user_errors()
def analyze(
    results: "Study | pd.DataFrame | str | Path",
    *,
    out: str | Path | None = None,
    tier_score: str | None = None,
    margin: float | None = None,
    top: str | float | None = None,
    format: str = "html",
) -> "Analysis":
    """Analyse a study, its folder, or a table of results. With `out`, also write the tables and the report there."""
    from tierbench.analysis import api as analysis
    from tierbench.analysis.inputs.results import read_table

    if isinstance(results, str | Path):
        path = Path(results).expanduser()
        results = load(path) if path.is_dir() else read_table(path)
    choices = _given(tier_score=tier_score, margin=margin, top=top)
    found = results.analyze(**choices) if isinstance(results, Study) else analysis.analyze(results, **choices)
    if out is not None:
        found.write(out, format)
    return found


@user_errors()
def compare(
    first: Study | str | Path, *others: Study | str | Path, tier_score: str | None = None, margin: float | None = None
) -> "StudyComparison":
    """Set studies on the same data, or their folders, side by side: what each changes against the first."""
    baseline, *rest = (each if isinstance(each, Study) else load(each) for each in (first, *others))
    return baseline.compare(*rest, tier_score=tier_score, margin=margin)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
