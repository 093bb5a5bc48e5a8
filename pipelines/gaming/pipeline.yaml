# People game a classifier, which is then retrained: strategic classification on made-up data. See docs/guides/gaming.md.
version: 1

stages:
  rows:
    kind: generate
    rows: 4000
    features: [savings, references]
    group: area
    label: repaid
    groups:
      - {share: 0.5, positive_rate: 0.5, negative: {mean: [-1, -1], variance: 1}, positive: {mean: [1, 1], variance: 1}}
      - {share: 0.5, positive_rate: 0.5, negative: {mean: [-1.5, -1.5], variance: 1}, positive: {mean: [0.5, 0.5], variance: 1}}

  people:
    kind: prepare
    data: rows
    label: {column: repaid, favourable: 1}
    groups: {area: }
    features: {savings: , references: }

  first: {kind: train, data: people, model: {type: logistic}}

  years:
    kind: simulate
    dynamics: python
    call: gaming.py:respond
    matrix: {lender: {fixed: false, retrained: true}}
    model: first
    data: people
    settings: {cost: 1.0}
    rounds: 8
    retrain: $lender

  # With `lag: 1`, each round's people are judged by the model that they responded to.
  audit:
    kind: evaluate
    model: years
    data: years
    lag: 1
    measures:
      - error_rate
      - log_loss
      - mean: {name: burden, of: spent, among: favourable}

  summary:
    kind: report
    title: Gaming a classifier
    sections:
      - title: Error
        lines: {from: audit, x: round, color: lender, where: {metric: error_rate, statistic: overall}}
      - title: What those who would repay spend on gaming
        table: {from: audit, rows: lender, columns: group, where: {metric: burden, statistic: group, round: 8}}
      - title: The retrained model's weights
        lines: {from: years.weights, column: weight, x: round, color: feature, where: {lender: retrained}}
