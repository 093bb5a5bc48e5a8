"""The role-model search and the clustering index in NumPy: int32 ranks, in place, in blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int32]
Rows = NDArray[np.intp]

# Pairs in one block, so that its three work arrays stay in the second-level cache.
BLOCK_PAIRS = 60_000


def ranks(columns: Floats, members: Rows) -> tuple[Counts, Counts]:
    """How many members lie strictly below and strictly above each value, by column and row."""
    below = np.empty(columns.shape, np.int32)
    above = np.empty(columns.shape, np.int32)
    for k, column in enumerate(columns):
        peers = np.sort(column[members])
        below[k] = np.searchsorted(peers, column, "left")
        above[k] = len(peers) - np.searchsorted(peers, column, "right")
    return below, above


def passed(below: Counts, above: Counts, rows: Rows, to: slice, work: Counts) -> Counts:
    """The peers passed from each of `rows` to each row of `to`; both directions cost."""
    total, up, down = work[:, : len(rows)]
    total.fill(0)
    for lower, upper in zip(below, above, strict=True):
        np.subtract(lower[to], lower[rows, None], out=up)
        np.subtract(upper[to], upper[rows, None], out=down)
        np.maximum(up, down, out=up)
        total += up
    counts: Counts = total
    return counts


def blocks(rows: Rows, width: int) -> tuple[list[Rows], Counts]:
    """The rows in blocks, and work arrays for one block against `width` others."""
    height = max(1, BLOCK_PAIRS // width)
    pieces = [rows[start : start + height] for start in range(0, len(rows), height)]
    return pieces, np.empty((3, height, width), np.int32)


def efforts(features: Floats, groups: Rows, people: Rows) -> Iterator[tuple[Rows, Floats]]:
    """Blocks of `people`, with their effort of becoming like each row."""
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        below, above = ranks(features, members)
        pieces, work = blocks(people[groups[people] == group], len(groups))
        out = np.empty(work.shape[1:])
        for rows in pieces:
            counts = passed(below, above, rows, slice(None), work)
            yield rows, np.divide(counts, len(members) * len(features), out=out[: len(rows)])


def role_models(features: Floats, groups: Rows, scores: Floats) -> Rows:
    """Everybody's row of highest utility, or -1 for staying put."""
    chosen = np.full(len(scores), -1)
    for rows, effort in efforts(features, groups, np.arange(len(scores))):
        worth = np.subtract(scores, effort, out=effort)
        best = worth.argmax(axis=1)
        chosen[rows] = np.where(worth[np.arange(len(rows)), best] > scores[rows], best, -1)
    return chosen


def three_measures(
    features: Floats, groups: Rows, scores: Floats, people: Rows, budget: float, reward: float
) -> Floats:
    """The best utility, best reward within `budget` and least effort for `reward`, by person."""
    found = np.empty((len(scores), 3))
    for rows, effort in efforts(features, groups, people):
        rewards = scores - scores[rows, None]
        found[rows, 0] = (rewards - effort).max(axis=1)
        found[rows, 1] = np.where(effort <= budget, rewards, 0).max(axis=1)
        found[rows, 2] = np.where(rewards >= reward, effort, np.inf).min(axis=1)
    return np.where(np.isinf(found[people]), np.nan, found[people])


def clustering(features: Floats, groups: Rows, labels: Floats) -> float:
    """The clustering index of group 0, among two groups."""
    order = np.argsort(groups, kind="stable")
    columns = np.vstack([features, labels])[:, order]
    everybody, protected = np.arange(len(order)), int((groups == 0).sum())
    spans = [slice(0, protected), slice(protected, None)]
    views = []
    for span in spans:
        below, above = ranks(columns, everybody[span])
        above[-1] = 0  # Lowering the label is free.
        views.append((below, above, len(everybody[span])))
    closeness = np.zeros((2, 2))
    for source, target in np.ndindex(2, 2):
        pieces, work = blocks(everybody[spans[source]], views[target][2])
        for rows in pieces:
            below, above, size = views[source]
            exponent = passed(below, above, rows, spans[target], work) / -size
            if target != source:
                below, above, size = views[target]
                other = passed(below, above, rows, spans[target], work) / -size
                np.minimum(exponent, other, out=exponent)
            closeness[source, target] += np.exp(exponent, out=exponent).sum()
    even = protected / len(order) ** 2 * closeness.sum()
    return float((closeness[0, 0] / protected - even) / (closeness[0].sum() / protected - even))
