"""Put the tables, figures and report in a folder."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from tierbench.analysis.findings import Findings
from tierbench.analysis.gains.studies import StudyComparison
from tierbench.analysis.report.compose import compose
from tierbench.analysis.report.render import Format, render
from tierbench.analysis.report.sections.studies import compose_comparison
from tierbench.analysis.text.verdict import Verdict
from tierbench.utils.csv_safety import table_csv
from tierbench.utils.output_folder import OutputFolder


def write_report(
    findings: Findings, verdict: Verdict, tables: Mapping[str, pd.DataFrame], folder: OutputFolder, format: Format
) -> Path:
    """Write this analysis, and remove those of an earlier one's tables and figures that it does not have."""
    files = {f"tables/{name}.csv": table_csv(table) for name, table in tables.items()}
    files |= render(compose(findings, verdict), format)
    folder.write(files, sweep=["tables", "figures"] if format.figure_files else ["tables"])
    return folder.path / format.file_name


def write_comparison(comparison: StudyComparison, folder: OutputFolder, format: Format) -> Path:
    """Under names of its own, so that a study's folder keeps its report."""
    page = format.file_name.replace("report", "comparison")
    text = render(compose_comparison(comparison), format)[format.file_name]
    folder.write({page: text, "comparison.csv": table_csv(comparison.table)})
    return folder.path / page
