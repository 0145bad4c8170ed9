"""The draws' fractions are whatever the results table holds."""

import numpy as np
import pytest
from made_up import context_for, results
from statsmodels.stats.anova import AnovaRM

from tierbench.analysis.api import analyze


def test_three_fractions_are_named_and_tested_as_three_levels(tmp_path) -> None:
    table = results(1, repeats=1, fractions=(0.125, 0.5, 0.9))
    page = analyze(table, context=context_for(table)).write(tmp_path).read_text(encoding="utf-8")
    tables = analyze(results(6, repeats=1, fractions=(0.125, 0.5, 0.9))).tables
    drawn = tables["tier_scores"].query("axis != 'full'")
    expected = AnovaRM(drawn, "goodness", "dataset", ["tier", "axis", "fraction"]).fit().anova_table
    found = tables["richness_univariate"].query("response == 'goodness'").set_index("effect").loc[expected.index]

    assert "each of 12.5%, 50% and 90% of rows" in page and "12.5% of the columns" in page
    np.testing.assert_allclose(found[["f", "num_df", "den_df", "p"]], expected, rtol=1e-6)


@pytest.mark.usefixtures("blank_figures")
def test_one_fraction_has_no_richness_manova_and_the_report_says_why(tmp_path) -> None:
    analysis = analyze(results(6, repeats=1, fractions=(0.3,)))

    assert "richness_manova" not in analysis.tables
    assert "30% of the rows" in set(analysis.tables["tier_gains"]["situation"])
    assert "the draws have only one" in analysis.write(tmp_path).read_text(encoding="utf-8")


def test_draws_replace_the_full_variant_only_where_a_dataset_has_all_of_them() -> None:
    table = results(2, repeats=1, fractions=(0.1, 0.5, 0.9)).query("axis != 'full'")

    scores = analyze(table.query("dataset == 'data_00' or fraction < 0.9")).tables["tier_scores"]

    assert set(scores["dataset"]) == {"data_00"}
