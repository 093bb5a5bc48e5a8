# Uses the kind `quantile`, which src/main.rs adds.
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
    groups:
      age: {cut: [30], names: [young, older]}
    keep: [amount]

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
