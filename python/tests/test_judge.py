"""The model's own library is the judge of its scores."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV

import effortlab

ROLES = {"groups": "sex", "accept": {"at_least": 0.5}, "quiet": True}
INPUTS = ["net income", "grade", "town"]


@pytest.fixture(scope="module")
def frame():
    random, rows = np.random.default_rng(0), 200
    people = pd.DataFrame(
        {
            "net income": np.where(random.random(rows) < 0.2, -999, random.normal(size=rows)),
            "grade": pd.Categorical(random.choice([10, 20, 30], rows), ordered=True),
            "town": pd.Categorical(random.choice(["Bern", "São Paulo", "Zürich"], rows)),
            "sex": random.choice(["F", "M"], rows),
        }
    )
    signal = people["net income"] % 999 % 2 + people.grade.cat.codes + people.town.cat.codes
    return people.assign(y=(signal + random.normal(size=rows) > 3).astype(int)).sample(
        frac=1, random_state=0
    )


def assert_scores(frame, model, expected, **more):
    audit = effortlab.audit(frame, model=model, **ROLES, **more)
    found = audit["audit.people"]["prediction"].to_numpy()
    np.testing.assert_allclose(found, expected, atol=1e-6)
    return audit


TREES = {"n_estimators": 4, "n_jobs": 1}
FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (lightgbm.LGBMClassifier(**TREES, verbose=-1), "lightgbm"),
        (lightgbm.LGBMClassifier(**TREES, **FOREST, verbose=-1), "lightgbm"),
        (lightgbm.LGBMClassifier(**TREES, linear_tree=True, verbose=-1), "command"),
        (xgboost.XGBClassifier(**TREES, enable_categorical=True), "xgboost"),
        (xgboost.XGBClassifier(**TREES, enable_categorical=True, missing=-999), "command"),
        (GridSearchCV(lightgbm.LGBMClassifier(**TREES, verbose=-1), {}, cv=2), "command"),
    ],
)
def test_trees_are_read_where_that_gives_their_scores_and_else_called(frame, tmp_path, model, kind):
    model.fit(frame[INPUTS], frame.y)
    audit = assert_scores(frame, model, model.predict_proba(frame[INPUTS])[:, 1])
    assert kind in audit.save(tmp_path).read_text()


def test_a_booster_that_stopped_early_scores_as_it_predicts(frame):
    rows = xgboost.DMatrix(frame[INPUTS[:2]], frame.y, enable_categorical=True)
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, rows, 6)
    booster.set_attr(best_iteration="1")
    assert_scores(frame, booster, booster.predict(rows))


def test_a_series_is_matched_by_its_index(frame):
    def in_order(rows):
        return rows["net income"].clip(0, 1)

    def by_segment(rows):
        return pd.concat([in_order(part) for _, part in rows.groupby("town", observed=True)])

    def by_id(rows):
        return in_order(rows).set_axis(rows["net income"].astype(str))

    for model in (by_segment, by_id, lambda rows: pd.Series(in_order(rows).to_numpy())):
        assert_scores(frame, model, in_order(frame), features=INPUTS)
    with pytest.raises(ValueError, match="neither the frame's index nor its order"):
        effortlab.audit(frame, model=lambda rows: by_id(rows).sort_index(), **ROLES)


def test_columns_go_by_the_names_that_catboost_keeps(frame):
    class Named:
        n_features_in_, feature_names_ = 2, ("town", "net income")

        def predict(self, rows):
            return rows["net income"].clip(0, 1).to_numpy()

    assert_scores(frame, Named(), frame["net income"].clip(0, 1))


def test_two_targets_are_no_score(frame):
    model = LinearRegression().fit(frame[INPUTS[:1]], np.c_[frame.y, 2 * frame.y])
    with pytest.raises(ValueError, match="2 numbers for each row"):
        effortlab.audit(frame, model=model, **ROLES)
