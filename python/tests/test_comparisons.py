"""Comparisons with a reference, within segments and between models, against peer libraries."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

import effortlab
from effortlab._identity import describe

RACE = {"race": {"reference": "White", "unjudged": ["Unknown"]}}
WAYS = [{}, {"weight": "w"}, {"count": "w"}]


@pytest.fixture
def loans():
    random, count = np.random.default_rng(3), 3000
    races = ["White", "Black", "Asian", "Unknown"]
    frame = pd.DataFrame({"race": random.choice(races, count, p=[0.55, 0.2, 0.15, 0.1])})
    frame["product"] = random.choice(["fixed", "floating", "jumbo"], count)
    frame["ltv"] = random.normal(70 + 6 * (frame.race == "Black"), 10)
    frame["dti"] = random.normal(35, 8, count)
    frame["w"] = random.integers(1, 5, count)
    merit = (70 - frame.ltv) / 10 + (35 - frame.dti) / 12
    frame["repaid"] = (merit + random.logistic(size=count) > -1).astype(int)
    frame["old"] = merit - 0.4 * (frame.race == "Black") + random.normal(0, 0.7, count)
    frame["new"] = merit + random.normal(0, 0.3, count)
    return frame.set_axis(pd.Index(range(9000, 9000 + count), name="loan"))


def audit(frame, **settings):
    usual = {"label": "repaid", "favourable": 1, "groups": RACE, "quiet": True}
    if "model" not in settings:
        usual |= {"score": "old", "accept": {"at_least": 0}}
    return effortlab.audit(frame, **usual | settings)


def row(table, **where):
    rows = table.to_pandas()
    for column, wanted in ({"metric": "demographic_parity"} | where).items():
        rows = rows[rows[column].isna() if wanted is None else rows[column] == wanted]
    [found] = rows.itertuples()
    return found


def as_people(frame, way):
    """The frame with a row for each person, and their weight in `w`."""
    people = frame.loc[frame.index.repeat(frame.w)] if "count" in way else frame
    return people.assign(w=people.w if "weight" in way else 1.0).reset_index()


def test_p_values_are_fishers_and_welchs_and_the_claim_corrects_them(loans):
    results = audit(loans, measures=["mean_prediction"])
    metrics, white, raw = results["audit"], loans.old[loans.race == "White"], []
    for group in ("Asian", "Black"):
        own = loans.old[loans.race == group]
        counts = [[(scores >= 0).sum(), (scores < 0).sum()] for scores in (own, white)]
        raw.append(stats.fisher_exact(counts).pvalue)
        assert row(metrics, statistic="ratio", group=group).p == pytest.approx(raw[-1], rel=1e-9)
    [claim] = results.check().claims
    tests = [one["shortfall"] for one in claim["cells"][0]["findings"]]
    assert [test["outcome"] for test in tests] == ["none", "significant", "reference"]
    corrected = multipletests(raw, method="holm")[1]
    np.testing.assert_allclose([test["p"] for test in tests[:2]], corrected, rtol=1e-9)

    amounts = audit(loans, label="ltv", favourable=None, accept=None, score="dti")["audit"]
    welch = stats.ttest_ind(
        *(loans.ltv[loans.race == g] for g in ("Asian", "White")), equal_var=False
    )
    found = row(amounts, metric="mean_label", statistic="ratio", group="Asian")
    assert found.p == pytest.approx(welch.pvalue, rel=1e-9)


def test_an_unjudged_group_is_shown_and_decides_nothing(loans):
    loans.loc[loans.race == "Unknown", "old"] = -1
    results = audit(loans[loans.race != "Black"])
    assert results.check().passed
    assert row(results["audit"], statistic="group", group="Unknown").value == 0
    gap = row(results["audit"], statistic="gap")
    assert gap.value < 0.1 and gap.note.endswith("not judged: Unknown")


@pytest.mark.parametrize("way", WAYS)
def test_adjusted_differences_are_those_of_statsmodels_in_each_segment(loans, way):
    loans["region"] = np.resize(["north", "south", "east", "west", "west"], len(loans))
    metrics = audit(loans, adjust=["ltv", "dti", "region"], by="product", **way)["audit"]
    people = as_people(loans.assign(y=(loans.old >= 0) * 1.0), way)
    for product in (None, "jumbo"):
        own = people[people["product"] == product] if product else people
        formula = "y ~ C(race, Treatment('White')) + ltv + dti + region"
        fit = smf.wls(formula, own, weights=own.w).fit(cov_type="HC1")
        for group in ("Asian", "Black"):
            [term] = [name for name in fit.params.index if group in name]
            found = row(metrics, statistic="adjusted", group=group, product=product)
            expected = [fit.params[term], *fit.conf_int().loc[term], fit.pvalues[term]]
            np.testing.assert_allclose(
                [found.value, found.low, found.high, found.p], expected, 1e-7
            )
            members = own[own.race == group]
            rate = row(metrics, statistic="group", group=group, product=product).value
            assert rate == pytest.approx(np.average(members.y, weights=members.w))


def test_a_control_that_tells_the_groups_apart_gives_no_number(loans):
    loans["tract"] = np.where(loans.race == "Black", "a", np.resize(["b", "c"], len(loans)))
    metrics = audit(loans, adjust=["tract"])["audit"]
    assert "the controls alone" in row(metrics, statistic="adjusted", group="Black").note
    assert abs(row(metrics, statistic="adjusted", group="Asian").value) < 0.1
    loans.loc[9004, "ltv"] = np.nan
    with pytest.raises(effortlab.TaskError, match="`ltv` is missing in row 5"):
        audit(loans, adjust=["ltv"])


@pytest.mark.parametrize("way", WAYS)
def test_a_challenger_is_compared_person_by_person(loans, way):
    results = audit(loans, score={"a": "old", "b": "new"}, adjust=["ltv"], **way)
    people = as_people(loans.assign(change=(loans.new >= 0) * 1.0 - (loans.old >= 0)), way)
    difference, black = results["audit.difference"], people[people.race == "Black"]
    fit = smf.wls("change ~ 1", black, weights=black.w).fit(cov_type="HC1")
    found = row(difference, statistic="group", group="Black")
    assert found.value == pytest.approx(fit.params.item())
    # Ours allows for one more person on whom the models disagree, and takes Student's quantile.
    assert 1 < (found.high - found.low) / np.ptp(fit.conf_int().values) < 1.02

    fit = smf.wls("change ~ C(race, Treatment('White')) + ltv", people, weights=people.w)
    ends = fit.fit(cov_type="HC1").conf_int().filter(like="Black", axis=0).values[0]
    found = row(difference, statistic="adjusted", group="Black")
    np.testing.assert_allclose([found.low, found.high], ends, 1e-7)

    def gain(rows):
        old, new = (
            roc_auc_score(rows.repaid, rows[s], sample_weight=rows.w) for s in ("old", "new")
        )
        return new - old

    found = row(difference, metric="auc", statistic="group", group="Black")
    assert found.value == pytest.approx(gain(black))
    resampled = [gain(black.sample(frac=1, replace=True, random_state=at)) for at in range(300)]
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * np.std(resampled), rel=0.15)


def test_a_small_group_fails_or_is_named_in_the_headline():
    def check(accepted):
        decisions = [1] * 800 + [0] * 200 + [1] * accepted + [0] * (9 - accepted)
        frame = pd.DataFrame({"g": ["A"] * 1000 + ["X"] * 9, "s": decisions})
        results = effortlab.audit(frame, groups="g", score="s", accept={"at_least": 1}, quiet=True)
        return results.check(), results.report.read_text()

    verdict, page = check(0)
    assert not verdict.passed and "X (g) misses the limit of 0.8" in page
    verdict, page = check(5)
    assert verdict.passed and "The data cannot tell for X (g)." in page
    assert "the data cannot tell for X (g)" in verdict.headline


def counted(**groups):
    """A frame from each group's size and number selected, under one model or two."""
    rows = [
        (group, *(int(at < selected) for selected in sizes[1:]))
        for group, sizes in groups.items()
        for at in range(sizes[0])
    ]
    return pd.DataFrame(rows).rename(columns={0: "race", 1: "old", 2: "new"})


def decided(frame, **settings):
    usual = {"label": None, "favourable": None, "groups": "race", "accept": {"at_least": 1}}
    return audit(frame, **usual | settings)


@pytest.mark.parametrize("limit", ["suppress", "min_group"])
def test_a_small_group_is_no_reference_and_hides_no_failure(limit):
    results = decided(counted(A=(1000, 500), B=(1000, 200), C=(9, 9)), **{limit: 10})
    assert row(results["audit"], statistic="ratio", group="B").value == 0.4
    assert results.check().claims[0]["verdict"] == "fails"


def test_the_page_says_what_a_pass_leaves_out():
    frame = counted(A=(1000, 800), B=(1000, 300), C=(500, 10))
    results = decided(frame, groups={"race": {"reference": "B", "unjudged": ["C"]}})
    page = results.report.read_text()
    assert "would itself miss the limit against A" in page and "not judged in race: “C”" in page
    assert not decided(frame, groups={"race": {"unjudged": ["B", "C"]}}).check().passed


def test_a_change_in_a_ratio_is_over_one_reference():
    frame = counted(A=(1000, 700, 700), B=(1000, 690, 900))
    results = decided(frame, score={"a": "old", "b": "new"})
    change = row(results["audit.difference"], statistic="ratio", group="B")
    assert change.value == pytest.approx(210 / 700)
    assert row(results["audit.versus"], statistic="ratio", group="A").value == pytest.approx(7 / 9)


@pytest.mark.parametrize("policy", ["drop", "median"])
def test_a_model_scores_the_rows_as_they_are_prepared(loans, policy):
    model = LogisticRegression().fit(loans[["ltv"]], loans.repaid)
    loans.loc[[9000, 9007], "ltv"] = np.nan
    loans.loc[9003, "dti"] = np.nan
    kept = loans.dropna() if policy == "drop" else loans.fillna({"ltv": loans.ltv.median()})
    people = audit(loans, model=model, missing=policy, adjust=["dti"])["audit.people"]
    np.testing.assert_allclose(people["prediction"], model.predict_proba(kept[["ltv"]])[:, 1])


def test_no_segment_gives_a_suppressed_group_away(loans):
    is_few = (loans.race == "Asian") & (loans["product"] == "jumbo")
    frame = pd.concat([loans[~is_few], loans[is_few][:3]])
    results = audit(frame, score={"a": "old", "b": "new"}, by="product", suppress=10)
    for name in ("audit", "audit.versus", "audit.difference"):
        rows = results[name].to_pandas().query("metric == 'demographic_parity'")
        rows = rows[rows.statistic.isin(["group", "overall"]) & rows.value.notna()]
        cells = frame[["race", "product"]].drop_duplicates()
        sums = [
            (pd.isna(group) | (cells.race == group))
            & (pd.isna(product) | (cells["product"] == product))
            for group, product in zip(rows.group, rows["product"], strict=True)
        ]
        secret = (cells.race == "Asian") & (cells["product"] == "jumbo")
        rank = np.linalg.matrix_rank(np.array(sums, float))
        assert rank >= 8 and np.linalg.matrix_rank(np.array([*sums, secret], float)) == rank + 1


def test_rates_that_are_true_by_construction_are_undefined(loans):
    metrics = audit(loans.assign(repaid=loans.repaid.where(loans.old >= 0)))["audit"]
    for metric in ("equal_opportunity", "false_positive_rate"):
        assert "by construction" in row(metrics, metric=metric, statistic="overall").note


def test_two_models_with_every_kind_of_setting_are_saved_with_their_report(loans, command_line):
    inputs = loans[["ltv", "dti"]]
    forest = RandomForestClassifier(5, max_depth=3, random_state=0)
    models = {"v1": LogisticRegression(), "v2": forest}
    models = {name: model.fit(inputs, loans.repaid) for name, model in models.items()}
    bands = {"band": {"column": "dti", "cut": [35], "names": ["low", "high"], "reference": "low"}}
    only = [{"column": "product", "not_in": ["jumbo"]}]
    results = audit(loans, model=models, groups=RACE | bands, filter=only, intervals={"level": 0.9})
    people, kept = results["audit.people"].to_pandas(), loans[loans["product"] != "jumbo"]
    assert list(people.loan) == list(kept.index)
    np.testing.assert_allclose(
        people.versus_prediction, forest.predict_proba(kept[list(inputs)])[:, 1]
    )
    assert "bounded_effort" not in set(results["audit"]["metric"].to_pylist())

    results.save("kept")
    first_page = Path("kept/report/report.html").read_text().partition('class="appendix"')[0]
    auc = roc_auc_score(kept.repaid, people.prediction)
    assert f"The AUC is {auc:.3f} for v1" in first_page and "90% confidence" in first_page
    assert re.search(
        r"RandomForestClassifier of scikit-learn [\d.]+, with the digest \w{16}", first_page
    )
    saved = json.loads(command_line("check", "--json", cwd="kept").stdout)
    assert saved["claims"] == results.check().claims


def test_a_digest_follows_the_models_state_alone(loans):
    def forest(seed):
        model = RandomForestClassifier(3, max_depth=4, random_state=seed)
        return describe(model.fit(loans[["ltv", "dti"]], loans.repaid))

    def rule(limit):
        return describe(lambda frame: frame.ltv < limit)

    assert forest(0) == forest(0) != forest(1)
    assert rule(80) == rule(80) != rule(90)
