"""Scores people with the model that train.py fitted."""

import pickle
from pathlib import Path

from serve import serve


def main() -> None:
    model = pickle.loads(Path("model/boosting.pickle").read_bytes())
    serve(lambda people: model.predict_proba(people[model.feature_names_in_])[:, 1])


if __name__ == "__main__":
    main()
