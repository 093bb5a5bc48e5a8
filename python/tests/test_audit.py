"""Each audit's selection rates are compared with the model's own decisions."""

import json

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import effortlab

ROLES = {"label": "default", "favourable": 0, "groups": ["sex"], "quiet": True}
NUMBERS = ["savings", "debt ratio"]


def by_group(rows, metric="demographic_parity"):
    wanted = (row for row in rows if (row["metric"], row["statistic"]) == (metric, "group"))
    return {row["group"]: row["value"] for row in wanted}


def assert_selects(audit, people, selected):
    expected = pd.Series(np.asarray(selected), people.index).groupby(people.sex).mean()
    assert 0 < expected.min() < 1
    assert by_group(audit["audit"].to_pylist()) == pytest.approx(expected.to_dict(), abs=1e-12)


def encoded(estimator):
    encoder = make_column_transformer(
        (OneHotEncoder(), ["sex", "housing"]), remainder=StandardScaler()
    )
    return make_pipeline(encoder, estimator)


MODELS = {
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=10, enable_categorical=True),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
    "command": lambda: encoded(LogisticRegression()),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_classifier_needs_no_features_and_is_saved_as_a_project(kind, people, command_line):
    inputs = people.drop(columns="default")
    model = MODELS[kind]().fit(inputs, people.default)
    audit = effortlab.audit(people[people.columns[::-1]], model=model, **ROLES)
    assert_selects(audit, people, model.predict(inputs) == 0)

    assert f"type: {kind}" in audit.save("saved").read_text()
    shown = command_line("show", "audit", "--json", cwd="saved")
    assert json.loads(shown.stdout) == audit["audit"].to_pylist(), shown.stderr
    assert command_line("check", cwd="saved").returncode == (0 if audit.check() else 3)
    with pytest.raises(FileExistsError):
        audit.save("saved")


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_each_library_s_frame_serves_for_a_column_and_a_closure(convert, people):
    people = people.reset_index(drop=True).assign(risk=people["debt ratio"].to_numpy(float))
    frame, seen = convert(people), []
    by_column = effortlab.audit(frame, score="risk", accept={"below": 0.4}, **ROLES)
    assert_selects(by_column, people, people.risk < 0.4)

    def predict(batch):
        seen.append(batch)
        return batch["risk"]

    audit = effortlab.audit(frame, model=predict, accept={"below": 0.4}, **ROLES)
    assert_selects(audit, people, people.risk < 0.4)
    assert len(seen) > 1 and {type(batch) for batch in seen} == {type(frame)}
    if not isinstance(frame, pa.Table):
        assert list(seen[-1].dtypes) == list(seen[0].dtypes)


def test_decisions_that_are_words_or_flags(people):
    people = people.assign(hired=np.where(people.guarantor, "yes", "no"))
    for column, accept in [("hired", "yes"), ("guarantor", True)]:
        audit = effortlab.audit(people, groups="sex", score=column, accept=accept, quiet=True)
        assert_selects(audit, people, people.guarantor)


def test_boosters_and_missing_cells(people):
    people.loc[people.index[::7], "debt ratio"] = np.nan
    matrix = xgboost.DMatrix(people[NUMBERS], people.default)
    first = xgboost.train({"objective": "binary:logistic"}, matrix, 5)
    rows = lightgbm.Dataset(people[NUMBERS].to_numpy(), people.default)
    second = lightgbm.train({"objective": "binary", "verbose": -1}, rows, 5)
    for model, risks in [(first, first.predict(matrix)), (second, second.predict(people[NUMBERS]))]:
        audit = effortlab.audit(people, model=model, features=NUMBERS, **ROLES)
        assert_selects(audit, people, risks < 0.5)
        assert "are taken as selected" in audit.check().details["unconfirmed"][0]
        assert not audit.check(strict=True)


def test_a_margin_a_regressor_and_a_model_of_a_bare_array(people):
    margin = encoded(LinearSVC()).fit(people.drop(columns="default"), people.default)
    audit = effortlab.audit(people, model=margin, **ROLES)
    assert_selects(audit, people, margin.predict(people) == 0)

    bare = LogisticRegression(max_iter=999).fit(people[NUMBERS].to_numpy(), people.default)
    with pytest.raises(ValueError, match="without column names"):
        effortlab.audit(people, model=bare, **ROLES)
    audit = effortlab.audit(people, model=bare, features=NUMBERS, **ROLES)
    assert_selects(audit, people, bare.predict(people[NUMBERS].to_numpy()) == 0)

    line = LinearRegression().fit(people[["debt ratio"]], people.savings)
    audit = effortlab.audit(people, label="savings", groups="sex", model=line, quiet=True)
    errors = (line.predict(people[["debt ratio"]]) - people.savings).abs()
    expected = errors.groupby(people.sex).mean().to_dict()
    assert by_group(audit["audit"].to_pylist(), "mae") == pytest.approx(expected)


def test_the_actions_of_a_lambda_get_people_accepted_and_it_is_saved(people, command_line):
    limit = 5000
    audit = effortlab.audit(
        people,
        model=lambda batch: batch.savings >= limit,
        accept={"at_least": 1},
        features={"savings": {"improvable": "up", "unit": 1000, "step": 1}},
        **ROLES,
    )
    actions = audit["audit.actions"].to_pandas()
    assert len(actions) == (people.savings < limit).sum()
    assert actions["to"].astype(float).between(limit, limit + 10).all()
    audit.save("saved")
    shown = command_line("show", "audit", "--json", cwd="saved")
    assert json.loads(shown.stdout) == audit["audit"].to_pylist(), shown.stderr
    limit = 100
    with pytest.raises(effortlab.EffortlabError, match="has changed"):
        audit.save("other")


def test_slips_are_refused_rather_than_audited(people):
    with pytest.raises(effortlab.EffortlabError, match="scores differ"):
        effortlab.audit(people, model=lambda rows: rows.index % 2, accept={"above": 0}, **ROLES)
    tuned = FixedThresholdClassifier(LogisticRegression(max_iter=999), threshold=0.2)
    with pytest.raises(ValueError, match="give its cut-off"):
        effortlab.audit(people, model=tuned.fit(people[NUMBERS], people.default), **ROLES)
    with pytest.raises(ValueError, match="does not read"):
        effortlab.audit(people, model=tuned, features={"saving": {}}, **ROLES)
    with pytest.raises(effortlab.PipelineError, match="no column `gender`"):
        effortlab.audit(people, groups="gender", score="savings", accept={"above": 99})
    with pytest.raises(TypeError, match="either"):
        effortlab.audit(people, **ROLES)

    # Its class False equals 0, and means the opposite.
    repays = LogisticRegression(max_iter=999).fit(people[NUMBERS], people.default == 0)
    audit = effortlab.audit(people, model=repays, **ROLES)
    assert_selects(audit, people, repays.predict(people[NUMBERS]))


def test_the_model_s_own_exception_comes_through(people):
    calls = []

    def predict(batch):
        calls.append(1 / (1 - len(calls)))
        return batch.savings

    with pytest.raises(ZeroDivisionError):
        effortlab.audit(people, model=predict, accept={"above": 100}, **ROLES)


@pytest.mark.parametrize("kind", ["bool", "category", "int8"])
@pytest.mark.parametrize("library", [LogisticRegression, lightgbm.LGBMClassifier])
def test_a_flag_moves_whole_or_not_at_all(people, kind, library):
    people = people.assign(flag=(1 - people.default).astype(kind))
    model = library().fit(people[["flag"]], people.default)
    features = {"flag": {"improvable": "up", "unit": 0.2}}
    with pytest.raises(effortlab.TaskError, match="the cheapest step costs 5"):
        effortlab.audit(people, model=model, features=features, **ROLES)
    features = {"flag": {"improvable": "up", "unit": 2}}
    rows = effortlab.audit(people, model=model, features=features, **ROLES)["audit"].to_pylist()
    assert by_group(rows, "equal_recourse") == pytest.approx({"F": 0.5, "M": 0.5})
    assert by_group(rows, "equal_improvability") == {"F": 1, "M": 1}


def test_classes_that_are_not_the_label_s_values_settle_nothing(people):
    model = LogisticRegression(max_iter=999).fit(people[NUMBERS], people.default)
    coded = people.assign(default=people.default + 1)
    audit = effortlab.audit(coded, model=model, **{**ROLES, "favourable": 1})
    assert_selects(audit, people, model.predict(people[NUMBERS]) == 0)
    assert audit.check().details["unconfirmed"]


def test_groups_in_the_index_or_in_bands(people):
    people = people.assign(band=pd.cut(people.savings, [-1, 4000, 9000]))
    frame, groups = people.set_index("sex"), ["sex", "band"]

    def predict(batch):
        return batch.band.map(lambda band: band.right).astype(float) + batch.guarantor

    audit = effortlab.audit(frame, groups=groups, model=predict, accept={"above": 9000})
    rates = by_group(audit["audit"].to_pylist())
    assert rates["(-1, 4000]"] == 0
    assert rates["(4000, 9000]"] == pytest.approx(people.guarantor[people.savings > 4000].mean())
