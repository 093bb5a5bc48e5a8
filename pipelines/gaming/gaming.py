"""People buy just enough references to be accepted, where that costs less than a loan is worth."""

from typing import Any

import numpy as np
import pandas as pd

LOAN = 1.0


def respond(people: pd.DataFrame, model: Any, cost: float) -> pd.DataFrame:
    # Bought references last for one round, so everybody starts from their real ones.
    real = people.get("real", people["references"])
    honest = people.assign(references=real)
    log_odds = honest[model.weights.index] @ model.weights + model.intercept
    needed = np.maximum(1e-6 - log_odds, 0) / model.weights["references"]
    bought = needed.where((needed > 0) & (cost * needed < LOAN), 0)
    return people.assign(real=real, references=real + bought, spent=cost * bought)
