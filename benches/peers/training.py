"""effortlab's training, written as a PyTorch or a NumPy user would write it, on one thread.

Like effortlab, each shuffles every epoch, keeps a history, and measures the held-out loss after
every epoch. There are two groups, and the inputs are dense.
"""

import math
import time
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, ndtr
from torch import Tensor
from torch.nn import functional

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

BANDWIDTH = 0.01
WEIGHT_DECAY = 1e-4


@dataclass
class Examples:
    """A row per person: the inputs, the label and the group."""

    inputs: Floats
    labels: Floats
    groups: Rows


@dataclass
class Settings:
    """A fit. A rejected person moves each `movable` input by `reach`, within `bounds`."""

    rate: float
    epochs: int
    batch: int
    hidden: tuple[int, ...] = ()
    penalty: str = "none"
    strength: float = 0
    movable: tuple[int, ...] = ()
    reach: float = 0
    bounds: tuple[float, float] | None = None
    precision: str = "double"


@dataclass
class Fit:
    """The time taken, each layer's weights and then its biases, and the last held-out loss."""

    seconds: float
    parameters: Floats
    held_out_loss: float


def torch_penalty(
    settings: Settings, weights: Tensor, rows: Tensor, log_odds: Tensor, groups: Tensor
) -> Tensor:
    """A logistic model's penalty on one batch."""
    rejected = log_odds.detach() < 0
    movable = list(settings.movable)
    weights, groups = weights[0, movable], groups[rejected]
    step = settings.reach * weights.detach().sign()
    if settings.bounds:
        values = rows[:, movable][rejected]
        step = (values + step).clamp(*settings.bounds) - values
    improved = log_odds[rejected] + step @ weights
    if len(improved) == 0:
        return improved.sum()
    if settings.penalty == "covariance":
        return ((groups - groups.mean()) * improved.sigmoid()).mean().square()
    if settings.penalty == "kde":
        values = torch.special.ndtr((improved.sigmoid() - 0.5) / BANDWIDTH)
    else:
        values = functional.softplus(-improved)
    parts = [values[groups == group] for group in (0, 1)]
    gaps = torch.stack([part.mean() for part in parts if len(part)]) - values.mean()
    if settings.penalty == "kde":
        return functional.huber_loss(gaps, torch.zeros_like(gaps), reduction="sum", delta=0.5)
    return gaps.abs().sum()


def with_torch(fitted: Examples, held_out: Examples, settings: Settings, first: Floats) -> Fit:
    """Autograd and fused Adam, from the parameters `first`.

    A logistic model gets PyTorch's default single precision, and a network the same as ours.
    """
    torch.set_num_threads(1)
    torch.manual_seed(1)
    dtype = torch.float64 if settings.hidden and settings.precision == "double" else torch.float32
    columns = [fitted.inputs, fitted.labels, fitted.groups, held_out.inputs, held_out.labels]
    x, y, z, held_x, held_y = (torch.tensor(column, dtype=dtype) for column in columns)
    # The first optimizer imports half of PyTorch, which is no part of a fit.
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()

    start = time.perf_counter()
    widths = [x.shape[1], *settings.hidden, 1]
    layers = [torch.nn.Linear(inputs, units, dtype=dtype) for inputs, units in pairwise(widths)]
    model = torch.nn.Sequential(layers[0])
    for layer in layers[1:]:
        model.extend([torch.nn.ReLU(inplace=True), layer])
    torch.nn.utils.vector_to_parameters(torch.tensor(first, dtype=dtype), model.parameters())
    adam = torch.optim.Adam(
        model.parameters(), settings.rate, weight_decay=WEIGHT_DECAY, fused=True
    )
    history = []
    for _ in range(settings.epochs):
        total = 0.0
        for batch in torch.randperm(len(y)).tensor_split(
            list(range(settings.batch, len(y), settings.batch))
        ):
            rows = x.index_select(0, batch)
            log_odds = model(rows)[:, 0]
            objective = functional.binary_cross_entropy_with_logits(log_odds, y[batch])
            total += objective.item() * len(batch)
            if settings.strength:
                penalty = torch_penalty(settings, layers[0].weight, rows, log_odds, z[batch])
                objective = (1 - settings.strength) * objective + settings.strength * penalty
            adam.zero_grad()
            torch.autograd.backward(objective)
            adam.step()
        with torch.no_grad():
            held = functional.binary_cross_entropy_with_logits(model(held_x)[:, 0], held_y)
        history.append((total / len(y), held.item()))
    seconds = time.perf_counter() - start
    parameters = torch.nn.utils.parameters_to_vector(model.parameters())
    return Fit(seconds, parameters.detach().double().numpy(), history[-1][1])


def cross_entropy(scores: Floats, labels: Floats) -> float:
    """The mean loss."""
    return float(-np.log(np.abs(1 - labels - scores)).mean())


def penalty_slopes(penalty: str, improved: Floats, groups: Rows) -> Floats:
    """The penalty's derivative by the rejected people's improved log-odds."""
    scores: Floats = expit(improved)
    if penalty == "covariance":
        centred = (groups - groups.mean()) / len(groups)
        slopes: Floats = 2 * (centred @ scores) * centred * scores * (1 - scores)
        return slopes
    if penalty == "kde":
        margin = (scores - 0.5) / BANDWIDTH
        # Unclipped, most densities underflow, which is slow.
        density = np.exp(np.maximum(-0.5 * margin * margin, -600))
        values = ndtr(margin)
        slopes = density * scores * (1 - scores) / (math.sqrt(2 * math.pi) * BANDWIDTH)
    else:
        values, slopes = -np.log(scores), scores - 1
    sizes = np.bincount(groups, minlength=2)
    present, sizes = sizes > 0, np.maximum(sizes, 1)
    gaps = present * (np.bincount(groups, values, minlength=2) / sizes - values.mean())
    pulls = gaps.clip(-0.5, 0.5) if penalty == "kde" else np.sign(gaps)
    slopes *= (pulls / sizes - pulls.sum() / len(groups))[groups]
    return slopes


def with_numpy(fitted: Examples, held_out: Examples, settings: Settings, first: Floats) -> Fit:
    """A logistic model with unbounded moves, and gradients derived by hand."""
    start = time.perf_counter()
    random = np.random.default_rng(1)
    x, held_x = (
        np.column_stack([each.inputs, np.ones(len(each.labels))]) for each in (fitted, held_out)
    )
    y, z, movable = fitted.labels, fitted.groups, np.array(settings.movable)
    weights, mean, square, steps = first.copy(), 0 * first, 0 * first, 0
    history = []
    for _ in range(settings.epochs):
        total, order = 0.0, random.permutation(len(y))
        for at in range(0, len(y), settings.batch):
            batch = order[at : at + settings.batch]
            rows, labels = x.take(batch, axis=0), y[batch]
            log_odds = rows @ weights
            scores = expit(log_odds)
            total += cross_entropy(scores, labels) * len(batch)
            slopes = (scores - labels) * ((1 - settings.strength) / len(batch))
            gradient = WEIGHT_DECAY * weights
            rejected = np.flatnonzero(log_odds < 0)
            if len(rejected):
                step = settings.reach * np.sign(weights[movable])
                improved = log_odds[rejected] + step @ weights[movable]
                pulled = penalty_slopes(settings.penalty, improved, z[batch[rejected]])
                pulled *= settings.strength
                slopes[rejected] += pulled
                gradient[movable] += step * pulled.sum()
            gradient += slopes @ rows
            steps += 1
            mean = 0.9 * mean + 0.1 * gradient
            square = 0.999 * square + 0.001 * gradient**2
            size = np.sqrt(square / (1 - 0.999**steps)) + 1e-8
            weights -= settings.rate / (1 - 0.9**steps) * mean / size
        history.append((total / len(y), cross_entropy(expit(held_x @ weights), held_out.labels)))
    return Fit(time.perf_counter() - start, weights, history[-1][1])
