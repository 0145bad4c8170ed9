"""The report in a real browser, Markdown parser and LaTeX, with names that each would like to interpret."""

import subprocess
from collections.abc import Callable
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from made_up import context_for, failing, results
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright
from rich.console import Console

from tierbench.analysis.api import Analysis, analyze
from tierbench.analysis.inputs.results import read_table
from tierbench.analysis.report import render
from tierbench.analysis.report.compose import compose_report
from tierbench.analysis.report.figures.style import export
from tierbench.analysis.report.terminal import leaderboard, summary
from tierbench.errors import TierbenchError

pytestmark = pytest.mark.xdist_group("report_formats")

NAMES = {
    "data_00": "<img src=x id=odd>",
    "data_01": "=1+1",
    "data_02": r"[a](b) | *c* \d{ 5% &",
    "glm": r"$\nope$ #_^~",
    "svm": "[/bold]\x1b[2J",
    "advanced": "_<i>top</i>",
}


@pytest.fixture(scope="module")
def table() -> pd.DataFrame:
    jobs = failing(results(12, repeats=1), "dataset == 'data_03' and algorithm == 'gru'", error="</table><b id=odd>")
    return jobs.replace(NAMES)


@pytest.fixture(scope="module")
def analysis(table: pd.DataFrame) -> Analysis:
    return analyze(table, context=context_for(table))


@pytest.fixture(scope="module")
def figures(analysis: Analysis) -> dict[str, dict[str, bytes]]:
    """Draw each figure once for all the formats."""
    charts = compose_report(analysis.findings, analysis.opening).charts
    return {chart.name: export(chart, ("svg", "pdf")) for chart in charts}


@pytest.fixture
def drawn_once(figures: dict[str, dict[str, bytes]], monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(render, "export", lambda chart, kinds: {kind: figures[chart.name][kind] for kind in kinds})


@pytest.mark.usefixtures("drawn_once")
def test_the_page_is_self_contained_sorts_and_fits_a_phone(
    analysis: Analysis, tmp_path: Path, program: Callable[[str], str]
) -> None:
    chromium = program("chromium")
    address, complaints, requests = analysis.write(tmp_path).as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)

        assert page.inner_text("h1") == analysis.opening.headline
        assert page.locator("figure svg").count() == 7
        assert page.locator("#odd").count() == 0
        assert NAMES["data_00"] in page.text_content("#heat_map")

        page.get_by_text("Show the 108 rows").click()
        rows = page.locator("details[open] table")
        for name, descending in (("Time", False), ("Time", True), ("NMSE", False)):
            header = rows.locator("th", has_text=name)
            header.click()
            cells = rows.locator(f"td:nth-child({header.evaluate('cell => cell.cellIndex') + 1})")
            values = pd.Series(cells.evaluate_all("cells => cells.map(cell => cell.dataset.value)"), dtype=float)
            assert values.equals(values.sort_values(ascending=not descending, ignore_index=True))
            assert values.nunique() > 50

        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (complaints, requests) == ([], [address])


@pytest.mark.usefixtures("drawn_once")
def test_markdown_keeps_names_as_text_beside_its_figures(analysis: Analysis, tmp_path: Path) -> None:
    page = MarkdownIt().enable("table").render(analysis.write(tmp_path, "markdown").read_text(encoding="utf-8"))

    for name in ("data_00", "data_02", "glm", "advanced"):
        assert f"<td>{escape(NAMES[name])}</td>" in page
    assert page.count("<img ") == len(list(tmp_path.glob("figures/*.pdf"))) == 7
    assert NAMES["glm"] in ElementTree.parse(tmp_path / "figures/tradeoff.svg").getroot().itertext()
    assert "\n'=1+1," in (tmp_path / "tables/tier_scores.csv").read_text()
    assert "=1+1" in set(read_table(tmp_path / "tables/tier_scores.csv")["dataset"])


@pytest.mark.usefixtures("drawn_once")
def test_latex_compiles(analysis: Analysis, tmp_path: Path, program: Callable[[str], str]) -> None:
    command = [program("pdflatex"), "-halt-on-error", "-no-shell-escape", analysis.write(tmp_path, "latex").name]
    typeset = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, timeout=60)

    assert typeset.returncode == 0, typeset.stdout[-800:]


def test_the_terminal_shows_names_as_they_are(table: pd.DataFrame, analysis: Analysis) -> None:
    console = Console(width=80, record=True)
    console.print(leaderboard(table), summary(analysis.findings, analysis.opening))
    text = console.export_text()

    assert "[/bold] [2J" in text
    assert "…" not in text
    assert all(word in text for word in ("AUC", "NMSE", "Pillai", analysis.opening.headline))


@pytest.mark.usefixtures("blank_figures")
def test_a_later_analysis_removes_only_its_own_stale_tables(tmp_path: Path) -> None:
    analyze(results(6)).write(tmp_path)
    assert (tmp_path / "tables/manova.csv").exists()
    (tmp_path / "tables/mine.csv").touch()

    later = analyze(results(1))
    later.write(tmp_path)

    assert {path.stem for path in (tmp_path / "tables").iterdir()} == {"mine", *later.tables}


@pytest.mark.usefixtures("blank_figures")
def test_a_failed_write_leaves_the_earlier_files(tmp_path: Path) -> None:
    analyze(results(1)).write(tmp_path)
    (tmp_path / "figures").write_text("a file where a folder must go")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    with pytest.raises(TierbenchError, match="figures is a file, where tierbench needs a folder"):
        analyze(results(1, seed=1)).write(tmp_path, "markdown")

    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.usefixtures("drawn_once")
def test_each_table_can_be_put_into_a_paper(analysis: Analysis, tmp_path: Path, program: Callable[[str], str]) -> None:
    analysis.write(tmp_path, "latex")
    analysis.write(tmp_path)
    names = sorted(path.stem for path in (tmp_path / "tables").glob("*.tex"))
    inputs = "".join(rf"\input{{tables/{name}}} See Table~\ref{{tab:{name}}}.\clearpage " for name in names)
    start = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + inputs + r"\end{document}")

    done = subprocess.run([program("pdflatex"), "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)

    assert done.returncode == 0, done.stdout[-2000:]
    assert {"manova-by-tier", "results-by-dataset"} <= set(names)
    labels = (tmp_path / "paper.aux").read_text()
    assert all(labels.count(f"newlabel{{tab:{name}}}") == 1 for name in names)
