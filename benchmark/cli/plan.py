"""`bench plan`."""

from tierbench import api
from tierbench.cli.groups import grouped
from tierbench.cli.study_options import StudyOptions
from tierbench.display import Display


@grouped
def plan(study: StudyOptions) -> None:
    """Estimate a study's jobs, time, memory and disk, and its cost on EC2, without running it."""
    Display().facts(api.plan(*(study.data or ()), **study.keywords()).facts())
