"""The tests run on the installed package, each in an empty folder."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import effortlab

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith("EFFORTLAB_") and name != "EFFORTLAB_PROGRAM":
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def command_line():
    def call(*arguments, cwd=None):
        command = [effortlab.find_program(), *arguments]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True)

    return call


@pytest.fixture
def people():
    """Made-up applicants, with each type of column that a model may read."""
    random, count = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "sex": pd.Categorical(random.choice(["F", "M"], count)),
            "savings": random.integers(0, 9000, count),
            "debt ratio": random.random(count).astype("float32"),
            "housing": pd.Categorical(
                random.choice(["rents", "owns", "family"], count), ["rents", "owns", "family"]
            ),
            "guarantor": random.random(count) < 0.3,
        },
        index=random.permutation(count) + 1000,
    )
    merit = frame.savings / 3000 - 2 * frame["debt ratio"] + (frame.housing == "owns")
    frame["default"] = (merit + (frame.sex == "M") + random.normal(size=count) < 1).astype(int)
    return frame
