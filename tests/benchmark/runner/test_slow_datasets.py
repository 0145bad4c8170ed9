"""Datasets that must be downloaded take turns with their jobs."""

import pytest
from website import serving

import tierbench
from tierbench.runner.preparation import DatasetQueue
from tierbench.runner.progress import RunDisplay
from tierbench.study.command import parse_request
from tierbench.study.study import study_in

RUN = "run --target y --algorithm naive_bayes --repeats 0 --jobs 1"


@pytest.fixture
def site(customers, tmp_path, monkeypatch):
    monkeypatch.setenv("TIERBENCH_CACHE", str(tmp_path / "cache"))
    with serving({name: customers(seed=seed) for seed, name in enumerate("abc")}) as site:
        yield site


def test_jobs_run_between_downloads_and_give_the_same_study(site, bench):
    seen = {}
    for name in "abc":
        site.before[name] = lambda name=name: seen.update({name: (s := study_in(bench.folder / "out")) and s.status})
    done = bench(f"{RUN} --repeats 1 --out out", *map(site.address, "abc"))
    # No job is pending, and so none is running, while a dataset is fetched.
    assert seen == {"a": None, "b": {"ok": 5}, "c": {"ok": 10}}
    assert done.stdout.count("Leaderboard") == 1

    assert "Running 15 jobs" in bench(f"{RUN} --repeats 1 --out whole", *map(site.address, "abc")).stderr
    assert bench.scores().equals(bench.scores("whole"))
    assert (bench.folder / "out/study.toml").read_text() == (bench.folder / "whole/study.toml").read_text()


def test_only_datasets_with_jobs_left_are_downloaded_again(site, bench):
    sources = [*map(site.address, "abc")]
    site.refused = {"b"}
    assert "Left out: b." in bench(f"{RUN} --out out", *sources).stderr
    site.refused = set()
    for more, downloads in (("", {"b"}), ("", set()), ("--algorithm glm", {"a", "b", "c"})):
        bench("cache --clear")
        site.asked.clear()
        bench(f"{RUN} --out out {more}", *sources)
        assert set(site.asked) == downloads
    assert tierbench.load(bench.folder / "out").status == {"ok": 6}

    bench("cache --clear")
    refusal = bench(f"{RUN} --out out --positive no", *sources, status=2).stderr
    assert "other data or reading options for 'a', 'c', 'b'" in refusal


def test_a_metric_may_be_meant_for_a_later_group(site, bench, customers):
    site.tables["c"] = customers("regression")
    bench(f"{RUN} --metric mae --out out", *map(site.address, "ac"))
    assert bench.results().metric.tolist() == ["auc", "mae"]
    assert "the metric mae is not" in bench(f"{RUN} --metric mae --out no", *map(site.address, "ab"), status=2).stderr


def test_a_failed_job_is_retried_once_however_many_groups_follow(site, bench):
    done = bench(f"{RUN} --time-limit 1e-6 --retry-failed --out out", *map(site.address, "ab"), status=1)
    assert done.stderr.count("Running 1 job,") == done.stderr.count("Running") == 2


def test_a_group_grows_after_cores_have_idled(site, tmp_path):
    request = parse_request([*map(site.address, "abc")], {"target": "y", "out": tmp_path / "out"})
    queue = DatasetQueue(request, RunDisplay(quiet=True))
    assert [*queue.prepare_group(idle_seconds=0).datasets] == ["a"]
    assert [*queue.prepare_group(idle_seconds=3600).datasets] == ["a", "b", "c"]
