"""effortlab's training, written as a PyTorch or a NumPy user would write it.

Usage: python training.py torch|numpy PROBLEM.npz SETTINGS_JSON

Prints the seconds that the fit took and its last epoch's mean loss. Like effortlab, each
shuffles every epoch, keeps a history and measures the held-out loss after every epoch.
"""

import json
import math
import sys
import time
from typing import Any

import numpy as np

BANDWIDTH = 0.01
WEIGHT_DECAY = 1e-4


def with_torch(data: Any, settings: dict[str, Any]) -> tuple[float, float]:
    import torch
    from torch.nn import functional

    torch.set_num_threads(settings["threads"])
    torch.manual_seed(1)
    # A logistic model gets PyTorch's default precision; a network gets effortlab's.
    torch.set_default_dtype(torch.float64 if settings["hidden"] else torch.float32)
    x, y, z, held_x, held_y = (
        torch.tensor(data[name], dtype=torch.get_default_dtype())
        for name in ["x", "y", "z", "held_x", "held_y"]
    )
    movable, lam = settings["movable"], settings["lambda"]
    # The first optimizer imports half of PyTorch, which is no part of a fit.
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()

    def penalty(rows: Any, log_odds: Any, groups: Any) -> Any:
        rejected = log_odds.detach() < 0
        weights, groups = layers[0].weight[0, movable], groups[rejected]
        step = settings["reach"] * weights.detach().sign()
        if settings["range"]:
            values = rows[:, movable][rejected]
            step = (values + step).clamp(*settings["range"]) - values
        improved = log_odds[rejected] + step @ weights
        if settings["penalty"] == "covariance":
            return ((groups - groups.mean()) * improved.sigmoid()).mean() ** 2
        if settings["penalty"] == "kde":
            values = torch.special.ndtr((improved.sigmoid() - 0.5) / BANDWIDTH)
            means = torch.stack([values[groups == g].mean() for g in (0, 1)])
            overall = values.mean().expand(2)
            return functional.huber_loss(means, overall, reduction="sum", delta=0.5)
        values = functional.softplus(-improved)
        return sum((values[groups == g].mean() - values.mean()).abs() for g in (0, 1))

    start = time.perf_counter()
    widths = [x.shape[1], *settings["hidden"], 1]
    layers: list[Any] = []
    for inputs, units in zip(widths, widths[1:], strict=False):
        layers += [torch.nn.Linear(inputs, units), torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers[:-1])
    adam = torch.optim.Adam(
        model.parameters(), settings["rate"], weight_decay=WEIGHT_DECAY, fused=True
    )
    for _ in range(settings["epochs"]):
        total = 0.0
        for batch in torch.randperm(len(y)).split(settings["batch"]):
            rows = x[batch]
            log_odds = model(rows)[:, 0]
            objective = loss = functional.binary_cross_entropy_with_logits(
                log_odds, y[batch]
            )
            if lam:
                objective = (1 - lam) * loss + lam * penalty(rows, log_odds, z[batch])
            adam.zero_grad()
            objective.backward()
            adam.step()
            total += loss.item() * len(batch)
        with torch.no_grad():
            functional.binary_cross_entropy_with_logits(model(held_x)[:, 0], held_y)
    return time.perf_counter() - start, total / len(y)


def with_numpy(data: Any, settings: dict[str, Any]) -> tuple[float, float]:
    """A logistic model with unbounded moves and hand-derived gradients."""
    from scipy.special import expit, ndtr

    x, y, z, held_x, held_y = (data[n] for n in ["x", "y", "z", "held_x", "held_y"])
    movable, lam = settings["movable"], settings["lambda"]

    def cross_entropy(scores: Any, labels: Any) -> float:
        return float(-np.log(np.abs(1 - labels - scores)).mean())

    def penalty_slopes(improved: Any, groups: Any) -> Any:
        scores = expit(improved)
        if settings["penalty"] == "covariance":
            centred = (groups - groups.mean()) / len(groups)
            return 2 * (centred @ scores) * centred * scores * (1 - scores)
        if settings["penalty"] == "kde":
            margin = (scores - 0.5) / BANDWIDTH
            density = np.exp(-0.5 * margin**2) / (math.sqrt(2 * math.pi) * BANDWIDTH)
            values, slopes = ndtr(margin), density * scores * (1 - scores)
        else:
            values, slopes = -np.log(scores), scores - 1
        sizes = np.bincount(groups, minlength=2)
        gaps = np.bincount(groups, values, minlength=2) / sizes - values.mean()
        pulls = gaps.clip(-0.5, 0.5) if settings["penalty"] == "kde" else np.sign(gaps)
        return (pulls / sizes - pulls.sum() / len(groups))[groups] * slopes

    start = time.perf_counter()
    random = np.random.default_rng(1)
    weights = random.uniform(-1, 1, x.shape[1] + 1) / math.sqrt(x.shape[1])
    x, held_x = (np.column_stack([rows, np.ones(len(rows))]) for rows in (x, held_x))
    z = z.astype(np.intp)
    first, second, steps = 0 * weights, 0 * weights, 0
    for _ in range(settings["epochs"]):
        total, order = 0.0, random.permutation(len(y))
        for at in range(0, len(y), settings["batch"]):
            batch = order[at : at + settings["batch"]]
            rows, labels = x.take(batch, axis=0), y[batch]
            log_odds = rows @ weights
            scores = expit(log_odds)
            total += cross_entropy(scores, labels) * len(batch)
            slopes = (scores - labels) * ((1 - lam) / len(batch))
            rejected = np.flatnonzero(log_odds < 0)
            step = settings["reach"] * np.sign(weights[movable])
            gradient = WEIGHT_DECAY * weights
            if len(rejected):
                improved = log_odds[rejected] + step @ weights[movable]
                pulled = lam * penalty_slopes(improved, z[batch[rejected]])
                slopes[rejected] += pulled
                gradient[movable] += step * pulled.sum()
            gradient += slopes @ rows
            steps += 1
            first = 0.9 * first + 0.1 * gradient
            second = 0.999 * second + 0.001 * gradient**2
            size = np.sqrt(second / (1 - 0.999**steps)) + 1e-8
            weights -= settings["rate"] / (1 - 0.9**steps) * first / size
        cross_entropy(expit(held_x @ weights), held_y)
    return time.perf_counter() - start, total / len(y)


if __name__ == "__main__":
    fit = {"torch": with_torch, "numpy": with_numpy}[sys.argv[1]]
    print(json.dumps(fit(np.load(sys.argv[2]), json.loads(sys.argv[3]))))
