"""What the `fit` of a `python` model can return, beside an estimator or a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Linear:
    """The score `X @ weights + intercept`.

    `weights` has a number for each column of `X`: in their order, or by their names.
    """

    weights: Any
    intercept: Any = 0.0


@dataclass(frozen=True)
class Logistic:
    """The chance of the favourable label, whose log-odds are `X @ weights + intercept`."""

    weights: Any
    intercept: Any = 0.0


@dataclass(frozen=True)
class Chances:
    """Randomised decisions. `function(X)` gives each person's chance of being accepted.

    The function may also take `groups`.
    """

    function: Callable[..., Any]
