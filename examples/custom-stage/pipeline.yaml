# Uses the kinds `quantile` and `flip_rate`, which src/main.rs adds.
version: 1

params:
  tail: 0.9

stages:
  credit:
    kind: load
    path: ../../pipelines/data/german.data
    credit: Statlog (German Credit Data), Hans Hofmann 1994, UCI Machine Learning Repository, CC BY 4.0
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]

  people:
    kind: prepare
    data: credit
    label: {column: status, favourable: 1}
    groups:
      age: {cut: [30], names: [young, older]}
    features:
      amount:
      duration:

  fit:
    kind: train
    data: people
    model: {type: tree, max_depth: 2}

  halved:
    kind: flip_rate
    model: fit
    data: people
    feature: duration
    factor: 0.5

  loans:
    kind: quantile
    data: people
    matrix:
      part: {median: 0.5, tail: $tail}
    column: amount
    by: age
    level: $part

  summary:
    kind: report
    sections:
      - title: Loans by age
        bars: {from: loans, x: part, color: group}

claims:
  - name: The quantiles are NumPy's
    matrix:
      group:
        young: {median: 2221, tail: 7127}
        older: {median: 2348, tail: 7253}
      part: [median, tail]
    value: {from: loans, where: {group: $group.label, part: $part}}
    near: $group[$part]
    within: 0

  - name: The flip rates are those of scikit-learn's tree
    matrix:
      group: {young: 0.024330900243, older: 0.030560271647}
    value: {from: halved, where: {group: $group.label}}
    near: $group
    within: 1e-11
