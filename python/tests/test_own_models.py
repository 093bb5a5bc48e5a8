"""`type: python`, against the libraries themselves and against brute force."""

import importlib
import itertools

import numpy as np
import pytest
from projects import PEOPLE, applicants, evaluate, run, train, value, write
from sklearn.metrics import log_loss

import effortlab

SMALL = {"n_estimators": 20, "max_depth": 4}


def note(results):
    return dict(next(task for task in results.tasks if task["stage"] == "fit")["notes"])["model"]


def improvable(decide, inputs):
    """The share of the rejected whom some move within a budget of 1 gets accepted."""
    rejected = inputs[~decide(inputs)]
    found = np.zeros(len(rejected), bool)
    for more, less in itertools.product(range(11), range(3)):
        income = np.minimum(rejected.income + more, inputs.income.max())
        found |= decide(rejected.assign(income=income, debt=np.maximum(rejected.debt - less, 0)))
    return found.mean()


@pytest.mark.parametrize(
    ("name", "settings", "is_native"),
    [
        ("linear_model:LogisticRegression", {"max_iter": 999}, True),
        ("linear_model:RidgeClassifier", {}, True),
        ("discriminant_analysis:LinearDiscriminantAnalysis", {}, True),
        ("tree:DecisionTreeClassifier", {"min_samples_leaf": 4}, True),
        ("ensemble:RandomForestClassifier", {"n_estimators": 10}, True),
        ("ensemble:ExtraTreesClassifier", SMALL, True),
        ("ensemble:GradientBoostingClassifier", SMALL, True),
        ("ensemble:HistGradientBoostingClassifier", {"max_iter": 20}, True),
        ("neighbors:KNeighborsClassifier", {"n_neighbors": 4}, False),
        ("svm:SVC", {}, False),
    ],
)
def test_an_estimator_decides_as_it_does_in_a_script(name, settings, is_native):
    rows, inputs = applicants()
    audit = evaluate("error_rate", {"equal_improvability": {"at": [1]}})
    write(PEOPLE | {"fit": train(f"sklearn.{name}", settings, seed=3), "audit": audit})
    module, _, kind = name.partition(":")
    model = getattr(importlib.import_module(f"sklearn.{module}"), kind)(**settings)
    if "random_state" in model.get_params():
        model.set_params(random_state=3)
    model.fit(inputs, rows.repaid)

    results = run()
    people = results["audit.people"].to_pandas()
    has_chances = hasattr(model, "predict_proba")
    scores = model.predict_proba(inputs)[:, 1] if has_chances else model.decision_function(inputs)
    np.testing.assert_allclose(people.prediction, scores, atol=1e-12)
    assert people.accepted.tolist() == (model.predict(inputs) == 1).tolist()
    assert note(results).startswith("native") == is_native
    exact = improvable(lambda moved: model.predict(moved) == 1, inputs)
    found = value(results["audit"], "equal_improvability")
    assert found == pytest.approx(exact) if is_native else 0 < found <= exact + 1e-12


def test_moves_under_a_scaled_forest_are_exact():
    from sklearn.ensemble import RandomForestClassifier

    rows, inputs = applicants()
    fit = train("sklearn.ensemble:RandomForestClassifier", SMALL, scale="standard")
    write(PEOPLE | {"fit": fit, "audit": evaluate({"equal_improvability": {"at": [1]}})})
    mean, spread = inputs.mean(), inputs.std(ddof=0)
    mean.iloc[2], spread.iloc[2] = 0, 1
    model = RandomForestClassifier(**SMALL, random_state=0)
    model.fit((inputs - mean) / spread, rows.repaid)
    exact = improvable(lambda moved: model.predict((moved - mean) / spread) == 1, inputs)
    assert value(run()["audit"], "equal_improvability") == pytest.approx(exact)


def test_returned_weights_are_the_equal_of_a_built_in_model():
    applicants()
    audit = evaluate("equal_recourse", {"equal_improvability": {"at": [1]}}, actions=True)
    write(
        PEOPLE
        | {
            "fit": {"kind": "train", "data": "people", "model": {"type": "logistic"}},
            "audit": audit,
        }
    )
    built_in = run()
    tables, weights = [built_in["audit"], built_in["audit.actions"]], built_in["fit.weights"]
    code = """
    import effortlab
    def fit(X, known):
        weights = {name: known[name] for name in reversed(X.columns)}
        return effortlab.Logistic(weights, known["(intercept)"])
    """
    known = dict(zip(*weights.to_pydict().values(), strict=True))
    write(PEOPLE | {"fit": train("study.py:fit", {"known": known}), "audit": audit}, code)
    ours = run()
    assert [ours["audit"], ours["audit.actions"]] == tables


def test_an_estimator_that_only_looks_linear_stays_a_black_box():
    applicants()
    code = """
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    class Capped(LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(X.clip(upper=55))

    def scaled():
        return make_pipeline(StandardScaler(), LogisticRegression())
    """
    for name, expected in (("Capped", "a black box"), ("scaled", "native")):
        write(PEOPLE | {"fit": train(f"study.py:{name}")}, code)
        assert note(run()).startswith(expected)


def test_a_fit_gets_what_it_asks_for_and_may_return_a_closure():
    rows, inputs = applicants()
    code = """
    import numpy as np
    def fit(X: np.ndarray, y, groups, weights, features, seed, previous):
        assert (seed, previous, set(groups), set(weights)) == (7, None, {"F", "M"}, {1})
        assert features["debt"] == {"direction": "down", "unit": 2, "step": 1, "min": 0, "max": 11}
        share = y.mean()
        return lambda X: share * X[:, 0] / 70
    """
    write(PEOPLE | {"fit": train("study.py:fit", seed=7), "audit": evaluate("log_loss")}, code)
    expected = log_loss(rows.repaid, rows.repaid.mean() * inputs.income / 70)
    assert value(run()["audit"], "log_loss") == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("method", ["reductions", "postprocessing"])
def test_fairlearn_gives_chances(method):
    from fairlearn.postprocessing import ThresholdOptimizer
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient
    from sklearn.tree import DecisionTreeClassifier

    rows, inputs = applicants()
    settings = {
        "estimator": {"call": "sklearn.tree:DecisionTreeClassifier", "settings": {"max_depth": 3}}
    }
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    if method == "reductions":
        settings["constraints"] = {"call": "fairlearn.reductions:DemographicParity"}
        model, groups = ExponentiatedGradient(tree, DemographicParity()), {}
    else:
        model, groups = ThresholdOptimizer(estimator=tree), {"sensitive_features": rows.sex}
    chances = model.fit(inputs, rows.repaid, sensitive_features=rows.sex)._pmf_predict(
        inputs, **groups
    )[:, 1]
    wronged = {"mean": {"name": "wronged", "of": "income", "among": "favourable and not accepted"}}
    fit = train(f"fairlearn.{method}:{type(model).__name__}", settings)
    write(PEOPLE | {"fit": fit, "audit": evaluate("demographic_parity", wronged)})
    audit = run()["audit"]
    assert ((chances > 0) & (chances < 1)).any()
    assert value(audit, "demographic_parity", group="F") == pytest.approx(
        chances[rows.sex == "F"].mean()
    )
    expected = np.average(rows.income, weights=rows.repaid * (1 - chances))
    assert value(audit, "wronged") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("body", "more", "message"),
    [
        ("lambda X: np.random.random(len(X))", {}, "effortlab.Chances"),
        ("lambda X: X.income.rank(pct=True)", {}, "its own row alone"),
        ("lambda X: X.income", {}, "no probabilities"),
        ("effortlab.Logistic([1, 2])", {}, "2 weights"),
        ("effortlab.Logistic([np.nan] * 3)", {}, "diverged"),
        ("effortlab.Chances(lambda X: X.income)", {}, "must lie from 0 to 1"),
        ("None", {}, "returned a NoneType"),
        ("effortlab.Logistic([1, 2, 3])", {"fairness": {"reweigh": True}}, "would ignore"),
        ("None", {"settings": {"strenght": 1}}, "no parameter `strenght`"),
    ],
)
def test_a_fit_that_would_mislead_is_refused(body, more, message):
    applicants()
    code = f"import effortlab, numpy as np\ndef fit(X, strength=0):\n    return {body}"
    write(PEOPLE | {"fit": train("study.py:fit", **more)}, code)
    with pytest.raises(effortlab.TaskError, match=message):
        run()


def test_a_series_of_scores_is_matched_by_its_index():
    rows, _ = applicants()
    code = "def fit(X):\n    return lambda X: (X.income / 100).sort_values()"
    write(PEOPLE | {"fit": train("study.py:fit"), "audit": evaluate("mean_prediction")}, code)
    np.testing.assert_allclose(run()["audit.people"]["prediction"], rows.income / 100)


def test_weights_reach_an_estimator_and_a_search_tunes_it():
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import GridSearchCV

    rows, _ = applicants()
    rows.assign(w=1 + rows.debt % 3).to_csv("rows.csv", index=False)
    people = {
        "kind": "prepare",
        "data": "rows",
        "label": "income",
        "features": {"debt": None, "repaid": None},
    }
    search = {"over": {"model.settings.alpha": [0.1, 30, 1000]}, "shuffle": False}
    write(PEOPLE | {"people": people, "fit": train("sklearn.linear_model:Ridge", search=search)})
    inputs, grid = rows[["debt", "repaid"]], {"alpha": [0.1, 30, 1000]}
    theirs = GridSearchCV(Ridge(), grid, cv=3, scoring="neg_mean_squared_error").fit(
        inputs, rows.income
    )
    np.testing.assert_allclose(run()["fit.search"]["value"], -theirs.cv_results_["mean_test_score"])

    write(
        PEOPLE
        | {
            "people": people | {"weight": "w"},
            "fit": train("sklearn.linear_model:Ridge", {"alpha": 50}),
        }
    )
    weights = 1 + rows.debt % 3
    theirs = Ridge(50).fit(inputs, rows.income, sample_weight=weights / weights.mean())
    np.testing.assert_allclose(run()["fit.weights"]["weight"], [*theirs.coef_, theirs.intercept_])
