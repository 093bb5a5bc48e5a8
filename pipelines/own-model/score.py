"""Scores people with the model that train.py fitted."""

import pickle
from pathlib import Path

import effortlab

if __name__ == "__main__":
    effortlab.serve(pickle.loads(Path("model/boosting.pickle").read_bytes()))
