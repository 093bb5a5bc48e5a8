"""Run in a new environment, after `effortlab init`: pyarrow is all that the package needs."""

import importlib.util

import pyarrow as pa

import effortlab

assert importlib.util.find_spec("pandas") is None
assert effortlab.run(quiet=True)["audit"].num_rows > 0

people = pa.table({"sex": ["F", "M"] * 20, "savings": range(0, 4000, 100)})
audit = effortlab.audit(
    people, groups="sex", model=lambda rows: rows["savings"], accept={"at_least": 3000}, quiet=True
)
assert audit["audit.people"]["accepted"].to_pylist() == [False] * 30 + [True] * 10
