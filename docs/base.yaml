# The pipeline that the examples in these pages build on. An example that starts with `# under stages:`
# or `# under claims:` goes under that key of this file.
version: 1

params:
  budget: 1.1
  lambda: 0.999

stages:
  credit:
    kind: load
    path: ../pipelines/data/german.data
    credit: Statlog (German Credit Data), Hans Hofmann 1994, UCI Machine Learning Repository, CC BY 4.0
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]

  people:
    kind: prepare
    data: credit
    label: {column: status, favourable: 1}
    groups:
      age: {cut: [30], names: [young, older], protected: young}
    features: {
      account: &movable {levels: sorted, improvable: true}, savings: *movable, housing: *movable, job: *movable,
      history: &ordinal {levels: sorted}, purpose: *ordinal, employment: *ordinal, personal: *ordinal,
      guarantors: *ordinal, property: *ordinal, plans: *ordinal, phone: *ordinal, foreign: *ordinal,
      duration: {}, amount: {}, rate: {}, residence: {}, credits: {}, dependants: {}
      }

  parts: {kind: split, data: people, train: 0.8, shuffle: false}

  fit:
    kind: train
    data: parts.train
    matrix:
      method:
        erm: {penalty: none, lambda: 0}
        covariance: {penalty: covariance, lambda: $lambda}
        kde: {penalty: kde, lambda: 0.8}
        loss: {penalty: loss, lambda: 0.5}
      seed: [1, 2, 3, 4, 5]
    model: {type: logistic}
    use_groups: true
    scale: {standard: [duration, amount]}
    fairness: {penalty: $method.penalty, lambda: $method.lambda, budget: $budget}
    optimizer: {rate: 0.005, epochs: 300, batch: 256, weight_decay: 1e-4}
    holdout: 0.2
    seed: $seed

  audit:
    kind: evaluate
    model: fit
    data: parts.test
    measures: [error_rate, demographic_parity, {equal_improvability: {at: [$budget]}}]
