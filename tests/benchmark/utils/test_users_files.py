"""No command harms a file that tierbench did not write."""

import shutil
from pathlib import Path

import pytest

import tierbench
from tierbench import TierbenchError

RUN = "run data.csv --target y --tier statistical --splits 1 --repeats 0 --out out"
SUITE = Path(__file__).parents[3] / "results/reference/tables/tier_scores.csv"


@pytest.fixture(scope="module")
def made(module_bench, customers):
    module_bench.write("data.csv", customers(rows=100))
    module_bench(RUN)
    shutil.copytree(module_bench.folder / "out", module_bench.folder / "other")
    return module_bench.folder


@pytest.fixture
def out(made, bench):
    shutil.copytree(made, bench.folder, dirs_exist_ok=True)
    return bench.folder / "out"


@pytest.fixture(scope="module")
def analysis(made):
    return tierbench.analyze(made / "out")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("analyze out/results.csv --out paper --format latex", "paper/report.tex"),
        ("analyze out/results.csv --out paper --format latex", "paper/figures/tradeoff.pdf"),
        ("analyze out/results.csv --out paper", "paper/tables"),
        ("explain out --out why", "why/values.csv"),
        ("compare out other --out both", "both/comparison.html"),
        ("report out --format markdown", "out/report.md"),
        ("report out", "out/tables/tier_scores.csv"),
        (f"{RUN} --repeats 1", "out/report.html"),
        (f"{RUN} --out new", "new/tables/tier_scores.csv"),
    ],
)
def test_a_clash_is_named_before_anything_is_written(bench, out, command, name):
    bench.write(name, "my own work")
    before = contents(bench.folder)
    assert f"Error: {name} " in bench(command, status=2).stderr
    assert contents(bench.folder) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("report out", "tables"),
        ("report out", "results.csv"),
        ("report out", ".tierbench.json"),
        (f"{RUN} --algorithm knn", "predictions"),
        (f"{RUN} --algorithm knn", "workers.log"),
        (f"{RUN} --algorithm knn", "study.sqlite"),
    ],
)
def test_no_link_inside_the_folder_is_followed(bench, out, command, name):
    (out / name).symlink_to((out / name).rename(bench.folder / "mine"))
    before = contents(bench.folder)
    assert f"out/{name} is a link" in bench(command, status=2).stderr
    assert contents(bench.folder) == before


def test_only_stale_files_that_are_as_tierbench_left_them_are_removed(analysis, tmp_path):
    tierbench.analyze(SUITE, out=tmp_path, format="latex")
    mine = [tmp_path / name for name in ("tables/effects.csv", "tables/mine.csv", "figures/ranks.pdf")]
    for path in mine:
        path.write_text("my own work")
    assert (tmp_path / "tables/manova.csv").exists()
    analysis.write(tmp_path, "latex")
    assert [path.read_text() for path in mine] == ["my own work"] * 3
    assert not (tmp_path / "tables/manova.csv").exists()


def test_with_a_damaged_index_no_file_is_overwritten_with_other_content(analysis, tmp_path):
    analysis.write(tmp_path)
    (tmp_path / ".tierbench.json").write_text("[" * 3000)
    with pytest.raises(TierbenchError, match="was not written by tierbench"):
        tierbench.analyze(SUITE, out=tmp_path)
    assert analysis.write(tmp_path).exists()


def test_the_folder_itself_may_be_a_link(analysis, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    analysis.write(tmp_path / "link")
    assert (tmp_path / "real/report.html").exists()


def test_a_tilde_is_the_home_folder_everywhere(bench, out, analysis, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.folder))
    (elsewhere := bench.folder / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    bench.folder = elsewhere
    analysis.write("~/a")
    tierbench.analyze("~/out", out="~/b")
    tierbench.analyze("~/out/results.csv", out="~/c")
    tierbench.compare("~/out", "~/other").write("~/d")
    tierbench.run(study="~/out/study.toml", out="~/out", quiet=True)
    bench("report ~/out")
    bench("predict ~/out ~/data.csv --out ~/e")
    assert not list(elsewhere.iterdir())
    assert all((out.parent / name).exists() for name in "abcde")
