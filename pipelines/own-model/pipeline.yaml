# Trains scikit-learn's gradient boosting in a `command` stage, and audits it as a black box.
# Needs Python with effortlab, pandas and scikit-learn.
version: 1

params:
  python: python3

stages:
  credit:
    kind: load
    path: ../data/german.data
    credit: Statlog (German Credit Data), Hans Hofmann 1994, UCI Machine Learning Repository, CC BY 4.0
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]

  people:
    kind: prepare
    data: credit
    label: {column: status, favourable: 1}
    groups:
      age: {cut: [30], names: [young, older], protected: young, reference: older}
    features:
      savings: {levels: [A65, A61, A62, A63, A64], improvable: up}
      employment: {levels: sorted, effort: only-up, improvable: true}
      account: {categorical: true}
      history: {categorical: true, effort: fixed}
      purpose: {categorical: true}
      duration:
      amount:

  parts:
    kind: split
    data: people
    train: 0.7
    stratify: [status, age]

  boost:
    kind: command
    run: [$python, train.py]
    files: [train.py]
    inputs: {people: parts.train}
    settings: {max_iter: 60, max_depth: 3, learning_rate: 0.1, seed: 0}
    outputs: {model: files}
    timeout: 10m

  fit:
    kind: train
    data: parts.train
    model_files: boost.model
    model:
      type: command
      run: [$python, score.py]
      files: [score.py]
      accept: {at_least: 0.5}

  audit:
    kind: evaluate
    model: fit
    data: parts.test
    peers: parts.train
    intervals: {level: 0.95}
    measures:
      - error_rate
      - demographic_parity
      - effort_reward
      - equal_improvability: {at: [1]}

  summary:
    kind: report
    title: Gradient boosting on German credit
    sections:
      - title: Decisions and effort by age
        table: {from: audit, rows: [metric], columns: [group], where: {statistic: group}}
