"""Scores people.parquet with the model that train.py fitted."""

import pickle
from pathlib import Path

import pandas as pd


def main() -> None:
    model = pickle.loads(Path("model/boosting.pickle").read_bytes())
    people = pd.read_parquet("people.parquet")
    chances = model.predict_proba(people[model.feature_names_in_])[:, 1]
    pd.DataFrame({"score": chances}).to_parquet("scores.parquet")


if __name__ == "__main__":
    main()
