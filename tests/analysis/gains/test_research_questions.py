"""A researcher's own tiers, what carries a gain, learning curves, and how many datasets are enough."""

import re

import numpy as np
import pandas as pd
import pytest
from made_up import context_for, results
from scipy import stats
from statsmodels.stats.power import TTestPower

from tierbench.analysis.api import analyze
from tierbench.analysis.errors import AnalysisError
from tierbench.analysis.stats.intervals import mean_interval
from tierbench.analysis.stats.power import datasets_needed
from tierbench.analysis.text.research import curve_sentence

TIERS = {"linear": ["glm"], "trees": ["random_forest", "xgboost"], "nets": ["mlp", "gru", "lstm"]}


def winners(table, algorithms):
    """Each dataset's test goodness for the algorithm that cross-validation picks from these."""
    own = table[table["algorithm"].isin(algorithms) & (table["axis"] == "full")]
    test, cv = (np.where(own["metric"] == "auc", 2 * own[name] - 1, 1 - own[name]) for name in ("score", "cv_score"))
    return own.assign(test=test, cv=cv).sort_values("cv").groupby("dataset")["test"].last()


def with_learning(datasets, repeats, gain_at):
    """Results in which the advanced tier's gain is a function of the training rows."""
    table = results(datasets, gains=(0, -0.1, 0), repeats=repeats, fractions=(0.1, 0.3, 0.6))
    rows = (10_000 * table["fraction"].where(table["axis"] == "rows", 1)).round()
    shift = (table["tier"] == "advanced") * gain_at(rows) * np.where(table["metric"] == "auc", 0.5, -1)
    return table.assign(n_train=rows, rows_used=rows, score=table["score"] + shift, cv_score=table["cv_score"] + shift)


@pytest.mark.usefixtures("blank_figures")
def test_regrouping_equals_a_table_that_had_those_tiers(tmp_path):
    table = results(7, repeats=1)
    tier_of = {name: tier for tier, names in TIERS.items() for name in names}
    by_hand = table.assign(tier=table["algorithm"].map(tier_of)).dropna(subset="tier")
    expected = analyze(by_hand.assign(tier_rank=by_hand["tier"].map(list(TIERS).index)))
    for tiers in (TIERS, " linear = glm; trees=random_forest, xgboost;nets=mlp,gru,lstm;"):
        found = analyze(table, tiers=tiers, context=context_for(table))
        assert found.answer == expected.answer and found.answer["tier"] == "trees"
        for name in ("manova", "richness_manova", "tier_gains"):
            pd.testing.assert_frame_equal(found.tables[name], expected.tables[name])
    page = found.write(tmp_path).read_text()
    assert "do not name them: naive_bayes, knn and svm" in page and "--tiers &#39;linear=glm;trees=" in page


@pytest.mark.parametrize(
    ("tiers", "message"),
    [
        ("a=glm;b=xgbost", "Did you mean 'xgboost'"),
        ("a=glm;b=glm", "'glm' twice"),
        ("a=glm;a=svm", "'a' twice"),
        ("glm,svm", "as in"),
    ],
)
def test_bad_tiers_are_named(tiers, message):
    with pytest.raises(AnalysisError, match=message):
        analyze(results(1), tiers=tiers)


def test_the_nets_and_each_tier_without_its_winner_get_their_own_gains():
    table = results(20)
    parts = analyze(table).tables["part_gains"].set_index("part")
    nets, others = ["mlp", "gru", "lstm"], ["glm", "naive_bayes", "svm", "random_forest", "knn", "xgboost"]
    sides = {"nets": (nets, others), "advanced without xgboost": (nets[1:], others[:2])}
    assert set(parts.index) == {*sides, "classical without svm"}
    for name, (own, against) in sides.items():
        gains = winners(table, own) - winners(table, against)
        assert parts["difference"][name] == pytest.approx(gains.mean())
        interval = stats.ttest_1samp(gains, 0).confidence_interval()
        assert list(parts.loc[name, ["ci_low", "ci_high"]]) == pytest.approx(list(interval), abs=0.002)


@pytest.mark.parametrize(
    ("datasets", "gain_at", "sentence"),
    [
        (30, lambda rows: 0.01 + 0.06 * np.log(rows / 2000), r"pays from about (1,9|2,0|2,1)00 training rows"),
        (30, lambda rows: 0.05 + 0 * rows, "pays already at about 1,000 training rows"),
        (30, lambda rows: -0.02 + 0 * rows, "does not pay at any size up to about 10,000"),
        (6, lambda rows: 0.002 + 0 * rows, "do not tell from how many rows"),
        (3, lambda rows: 0.05 + 0 * rows, "do not tell .* That takes 6 datasets"),
    ],
)
def test_a_planted_break_even_is_found(datasets, gain_at, sentence):
    analysis = analyze(with_learning(datasets, 2, gain_at))
    assert re.search(sentence, curve_sentence(analysis.findings.evidence.curves[-1], datasets))
    curve = analysis.tables["learning_curves"].query("tier == 'advanced'")
    assert list(curve["rows"]) == pytest.approx([1000, 3000, 6000, 10_000])
    assert list(curve["gain"]) == pytest.approx(list(gain_at(curve["rows"])), abs=0.02)


@pytest.mark.parametrize(("sd", "comparisons"), [(0.012, 1), (0.03, 2), (0.2, 3)])
def test_the_datasets_needed_are_those_of_statsmodels(sd, comparisons):
    expected = TTestPower().solve_power(0.01 / sd, alpha=0.05 / comparisons, power=0.8)
    assert datasets_needed(sd, 0.01, comparisons) == np.ceil(expected)


@pytest.mark.simulation
@pytest.mark.parametrize("sd", [0.01, 0.02, 0.04])
def test_so_many_datasets_detect_the_margin_about_four_times_in_five(sd):
    needed, random = datasets_needed(sd, 0.01, comparisons=2), np.random.default_rng(0)
    power = np.mean([mean_interval(random.normal(0.01, sd, needed), comparisons=2).low > 0 for _ in range(1000)])
    print(f"sd {sd}: {needed} datasets, {power:.1%}")
    assert 0.76 < power < 0.85


def test_the_manova_is_given_in_apa_style_and_the_spread_as_datasets_needed():
    table = results(12)
    analysis = analyze(table)
    row = analysis.tables["manova"].query("effect == 'tier' and test == 'Pillai'").iloc[0]
    assert analysis.apa.startswith("A repeated-measures MANOVA of 12 datasets showed a significant effect of tier")
    assert re.search(
        rf"trace = (1\.00|\.\d\d), F\(4, {row.den_df:g}\) = {row.approx_f:,.2f}, p [<=] \.001", analysis.apa
    )
    size = analysis.tables["sample_sizes"].set_index("tier").loc["advanced"]
    assert size.sd == pytest.approx(
        (winners(table, ["xgboost", "gru", "lstm"]) - winners(table, ["glm", "naive_bayes"])).std()
    )
    assert size.needed_low < size.needed == datasets_needed(size.sd, 0.01, 2) < size.needed_high
    assert analyze(results(2)).apa is None
