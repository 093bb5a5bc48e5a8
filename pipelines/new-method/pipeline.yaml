# A new method against two of scikit-learn's, on two data sets and ten seeds. See docs/guides/new-method.md.
version: 1

stages:
  rows:
    kind: load
    matrix:
      data:
        german: {path: ../data/german.data, outcome: status, good: 1, groups: {age: {cut: [30]}},
                 features: {account: {categorical: true}, savings: {levels: sorted}, duration: , amount: },
                 columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
                           residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]}
        made_up: {path: ../../docs/examples/applicants.csv, outcome: default, good: 0, groups: {sex: }, columns: ,
                  features: {savings: {missing: median}, debt: , late_payments: }}
    path: $data.path
    columns: $data.columns
  people: {kind: prepare, data: rows, label: {column: $data.outcome, favourable: $data.good}, groups: $data.groups, features: $data.features}
  parts: {kind: split, data: people, matrix: {seed: {from: 1, to: 10, step: 1}}, seed: $seed, train: 0.7}

  fit:
    kind: train
    data: parts.train
    seed: $seed
    scale: standard
    matrix:
      method:
        ours: {call: "study.py:fit", grid: {model.settings.l2: [0.001, 0.01, 0.1]}}
        logistic: {call: "sklearn.linear_model:LogisticRegression", grid: {model.settings.C: [0.01, 0.1, 1]}}
        tree: {call: "sklearn.tree:DecisionTreeClassifier", grid: {model.settings.max_depth: [2, 4, 6]}}
    model: {type: python, call: $method.call}
    search: {over: $method.grid}

  audit: {kind: evaluate, model: fit, data: parts.test, measures: [error_rate, mean_prediction]}
  paper:
    kind: report
    title: A penalty on the gap in mean scores
    sections:
      - title: Error
        table: {from: audit, rows: method, columns: data, where: {metric: error_rate, statistic: overall}}
      - title: Gap in mean scores
        table: {from: audit, rows: method, columns: data, where: {metric: mean_prediction, statistic: gap}}

claims:
  - name: The penalty narrows the gap on some data set
    value: {from: audit, where: {metric: mean_prediction, statistic: gap, method: ours}}
    below: {where: {metric: mean_prediction, statistic: gap, method: logistic}}
    some: data
    test: {over: seed}
