"""Logistic regression with a penalty on how far each group's mean log-odds lie from everybody's."""

import numpy as np
import pandas as pd

import effortlab


def fit(
    X: pd.DataFrame, y: np.ndarray, groups: np.ndarray, l2: float, strength: float = 10
) -> effortlab.Logistic:
    inputs = np.column_stack([X, np.ones(len(X))])
    shifts = np.array([inputs[groups == one].mean(0) - inputs.mean(0) for one in np.unique(groups)])
    penalty = strength * shifts.T @ shifts + l2 * np.diag([1.0] * X.shape[1] + [0.0])
    weights = np.zeros(inputs.shape[1])
    for _ in range(20):  # Newton's method
        chances = 1 / (1 + np.exp(-inputs @ weights))
        slope = inputs.T @ (chances - y) / len(y) + penalty @ weights
        curvature = inputs.T * (chances * (1 - chances)) @ inputs / len(y) + penalty
        weights -= np.linalg.solve(curvature, slope)
    return effortlab.Logistic(weights[:-1], weights[-1])
