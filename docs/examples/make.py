"""Writes the made-up files of the guide `audit-by-month.md`."""

import random
from pathlib import Path

HERE = Path(__file__).parent
rng = random.Random(0)
women = {person: rng.random() < 0.5 for person in range(1, 301)}
rows = [f"{p},{'F' if woman else 'M'},{rng.randint(20, 200)}" for p, woman in women.items()]
(HERE / "demographics.csv").write_text("\n".join(["id,sex,weight", *rows, ""]))
for month in ["2026-01", "2026-02", "2026-03"]:
    rows = []
    for person in sorted(rng.sample(sorted(women), 200)):
        score = rng.betavariate(4, 2.1 if women[person] else 2)
        rows.append(f"{person},{score:.3f},{int(rng.random() < score)}")
    (HERE / "monthly" / f"{month}.csv").write_text("\n".join(["id,score,repaid", *rows, ""]))
