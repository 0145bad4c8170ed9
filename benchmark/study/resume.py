"""How a command's jobs join what a study folder already holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tierbench.datasets.sampling.variants import Axis
from tierbench.errors import TierbenchError
from tierbench.study.command import StudyRequest
from tierbench.study.jobs import Job, JobRecord, JobStatus, PlannedJob
from tierbench.study.joining import check_incumbents, drop_unused, join_manifests
from tierbench.study.manifest import StudyManifest
from tierbench.study.planning import batches_of, current_job
from tierbench.study.predictions import has_predictions
from tierbench.study.settings import Settings
from tierbench.study.store import Store
from tierbench.study.study import Study
from tierbench.utils.formatting import quoted_list


@dataclass(frozen=True)
class ResumePlan:
    """The jobs that a command adds to a study, and what becomes of the earlier results.

    `jobs` are the command's own, and `left` those of them still to run, in batches. `kept` are the earlier results that
    still hold, and `outdated` those that do not.
    """

    manifest: StudyManifest
    jobs: list[Job]
    left: list[list[Job]]
    kept: list[PlannedJob]
    outdated: list[PlannedJob]


def plan_resume(request: StudyRequest, earlier: Study | None, asked: StudyManifest) -> ResumePlan:
    """Join the jobs that a command asks for to those of the `earlier` study in its folder."""
    check_incumbents([*([earlier.manifest] if earlier else []), asked])
    if earlier is None:
        return _plan(request, asked, batches_of(asked), [], {})
    if asked.settings.splits is None:
        # The datasets keep the splits that they have, and one that joins a study gets one.
        splits = min(len({job.split for job in earlier.jobs if job.dataset == name}) for name in asked.datasets)
        asked = replace(asked, settings=asked.settings.with_values(splits=max(splits, 1)))
    old, batches = earlier.manifest, batches_of(asked)
    planned = [job for job in earlier.jobs if job.algorithm in old.algorithms]
    if request.options.study and _in_any_order(asked.settings) == _in_any_order(old.settings):
        # A study that several commands have built up may lack some combinations of its own settings.
        cells = {_design_cell(job) for job in planned}
        batches = [[job for job in batch if _design_cell(job) in cells] for batch in batches]
    ended = [job for job in planned if job.record]
    merged, stored = join_manifests(old, asked, request.given), earlier.all_records()
    # An upgrade outdates nothing in a study that has nothing left to run.
    unchanged = _plan(request, _without_upgrade(old, merged), batches, ended, stored)
    return _plan(request, merged, batches, ended, stored) if unchanged.left or request.options.replace else unchanged


def check_resume(request: StudyRequest, earlier: Study, plan: ResumePlan, machine: str) -> None:
    """Refuse to set results aside, or to add times from another type of `machine`, unless the user allows it."""
    lost = sum(job.record is not None and job.record.status is JobStatus.OK for job in plan.outdated)
    if lost and not request.options.replace:
        raise TierbenchError(
            f"{request.folder} has results of {lost:,} of its jobs made with "
            f"{_describe_change(earlier.manifest, plan.manifest)}. "
            "Choose another --out, or add --replace to set them aside and run those jobs again."
        )
    named = {job.algorithm for job in plan.jobs}
    newly_priced = plan.manifest.prices.keys() - earlier.manifest.prices.keys()
    if unpriced := {
        job.algorithm
        for job in plan.kept
        if job.dataset in newly_priced and job.algorithm not in named
        if _must_run(request, current_job(job, plan.manifest), job.record)
    }:
        raise TierbenchError(
            f"{request.folder} also has {quoted_list(sorted(unpriced))}, which must run again to be priced. "
            "Add each with --algorithm, or choose another --out."
        )
    machines = {job.record.machine or "" for job in plan.kept if job.record}
    if plan.left and machines and machine not in machines and not request.options.mix_machines:
        raise TierbenchError(
            f"{request.folder} was timed on {quoted_list(sorted(machines))}, and this is {machine!r}. "
            "Choose another --out, or add --mix-machines."
        )


def save_plan(store: Store, plan: ResumePlan) -> StudyManifest:
    """Store the command's jobs and the earlier results that still hold as the study's plan, and return its manifest.

    Earlier jobs that never ran are dropped, or they would delay the verdict for ever. Ensembles are derived again.
    """
    jobs = [*(current_job(job, plan.manifest) for job in plan.kept), *plan.jobs]
    manifest = drop_unused(plan.manifest, jobs)
    store.replan(manifest, jobs)
    return manifest


def _plan(
    request: StudyRequest,
    manifest: StudyManifest,
    batches: Sequence[Sequence[Job]],
    ended: Sequence[PlannedJob],
    stored: Mapping[tuple[str, str], JobRecord],
) -> ResumePlan:
    batches = [[current_job(job, manifest) for job in batch] for batch in batches]
    kept: list[PlannedJob] = []
    outdated: list[PlannedJob] = []
    for each in ended:
        (kept if each.key == current_job(each, manifest).key else outdated).append(each)
    left = [[job for job in batch if _must_run(request, job, stored.get((job.dataset, job.key)))] for batch in batches]
    return ResumePlan(manifest, [job for batch in batches for job in batch], [*filter(None, left)], kept, outdated)


def _must_run(request: StudyRequest, job: Job, record: JobRecord | None) -> bool:
    if record is None:
        return True
    if record.status is not JobStatus.OK:
        return request.options.retry_failed and record.status.is_failure
    if job.holds_out and record.cv_score is not None:
        has_held_out = record.held_out_seconds is not None and has_predictions(request.folder, job, held_out=True)
        has_held_out &= record.calibration is not None or not job.calibrates
        if request.options.retry_failed if record.held_out_error else not has_held_out:
            return True
    return job.variant.axis is Axis.FULL and not has_predictions(request.folder, job)


def _in_any_order(settings: Settings) -> Settings:
    """Return the settings without the order of their algorithms, which is that of the commands that added them."""
    return settings.with_values(algorithms=sorted(settings.algorithms))


def _design_cell(job: PlannedJob | Job) -> tuple[object, ...]:
    return job.dataset, job.algorithm, job.variant, job.split


def _without_upgrade(old: StudyManifest, merged: StudyManifest) -> StudyManifest:
    """Return the merged manifest with the revisions and the versions that the study ran with."""
    built_in = {
        name: facts
        for name, facts in old.algorithms.items()
        if facts.revision is not None and merged.algorithms[name].revision is not None
    }
    return replace(
        merged, algorithms=merged.algorithms | built_in, versions=old.versions, pipeline_revision=old.pipeline_revision
    )


def _describe_change(old: StudyManifest, new: StudyManifest) -> str:
    if old.settings.seed != new.settings.seed:
        return f"seed {old.settings.seed}"
    if changed := [
        f"{name} {before}" for name, before in vars(old.method).items() if before != getattr(new.method, name)
    ]:
        return ", ".join(changed).replace("features None", "all features")
    if names := [
        name for name, before in old.datasets.items() if before.content_hash != new.datasets[name].content_hash
    ]:
        return f"other data or reading options for {quoted_list(names)}"
    before, after = (
        {(name, facts.metric, facts.metric_code) for name, facts in each.datasets.items()} for each in (old, new)
    )
    if names := [name for name, *_ in before - after]:
        return f"another metric for {quoted_list(sorted(names))}"
    if old.pipeline_revision != new.pipeline_revision:
        return "another revision of the splits, preprocessing or tuning that all algorithms share"
    changed = [name for name, before in old.algorithms.items() if not before.has_same_code(new.algorithms[name])]
    causes = {
        "another revision of": [name for name in changed if new.algorithms[name].revision is not None],
        "other code or parameters for": [name for name in changed if new.algorithms[name].revision is None],
    }
    return " and ".join(f"{cause} {quoted_list(names)}" for cause, names in causes.items() if names)
