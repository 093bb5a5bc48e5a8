"""Fits gradient boosting to people.parquet, and leaves it in the folder `model`."""

import pickle
from pathlib import Path

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from effortlab import stage


def main() -> None:
    settings = stage.read_settings()
    roles = stage.read_roles("people")
    label = roles["label"]
    people = stage.read_table("people").to_pandas().dropna(subset=[label["column"]])

    encoder = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder="passthrough",
    )
    boosting = HistGradientBoostingClassifier(random_state=settings.pop("seed"), **settings)
    model = make_pipeline(encoder, boosting)
    weights = people[roles["weighting"]["column"]] if "weighting" in roles else None
    model.fit(
        people[[feature["name"] for feature in roles["features"]]],
        people[label["column"]] == label["classes"]["favourable"],
        histgradientboostingclassifier__sample_weight=weights,
    )
    Path("model/boosting.pickle").write_bytes(pickle.dumps(model))
    print(f"fitted to {len(people)} rows")


if __name__ == "__main__":
    main()
