"""Writes the made-up applicants and the LightGBM model of the guide `audit-boosted-trees.md`."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

HERE = Path(__file__).parent
random, rows = np.random.default_rng(0), 4000
people = pd.DataFrame({"id": np.arange(1, rows + 1), "sex": random.choice(["F", "M"], rows)})
people["savings"] = 50 * random.poisson(
    np.where(people.sex == "F", 4, 5) * random.gamma(4, 3, rows)
)
people["debt"] = 100 * random.poisson(10 * random.gamma(3, 2, rows))
people["late_payments"] = random.poisson(0.6, rows)
people["housing"] = pd.Categorical(random.choice(["owns", "rents", "family"], rows))
risk = people.debt / 5000 - people.savings / 2000 + 0.8 * people.late_payments
people["default"] = (random.logistic(size=rows) < risk - (people.housing == "owns") - 1).astype(int)
people["savings"] = people.savings.astype("Int64").mask(random.random(rows) < 0.03)
features = ["savings", "debt", "late_payments", "housing"]
model = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=6, learning_rate=0.25, verbose=-1)
model.fit(people[features][400:], people.default[400:]).booster_.save_model(HERE / "model.txt")
people[:400].to_csv(HERE / "applicants.csv", index=False)
