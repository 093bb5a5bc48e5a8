# A first pipeline: can young and older loan applicants who are rejected improve their way to a loan equally?
# It trains a classifier with and without a fairness penalty, audits both, and lets applicants respond to each.
#
#   effortlab run pipelines/quickstart.yaml                      # writes results/quickstart/report.html
#   effortlab plan pipelines/quickstart.yaml --set lambda=0.99   # what would run again, and why
#   effortlab check pipelines/quickstart.yaml                    # judges the claims at the end of this file
version: 1

params:
  lambda: 0.999 # the weight of the fairness penalty
  budget: 1 # how many levels an applicant can move each improvable feature

stages:
  credit:
    kind: load
    path: data/german.data
    share: true # public data, so its results may go to a shared cache
    credit: Statlog (German Credit Data), Hans Hofmann 1994, UCI Machine Learning Repository, CC BY 4.0
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]

  # Says which column is the label, who is compared, and what people can change.
  people:
    kind: prepare
    data: credit
    label: {column: status, favourable: 1}
    groups:
      age: {cut: [30], names: [young, older], protected: young}
    features:
      # These levels run from the least to the most, and people can only move up.
      savings: {levels: [A65, A61, A62, A63, A64], improvable: up} # none, and then by amount
      housing: {levels: [A153, A151, A152], improvable: up} # for free, rented, owned
      job: {levels: sorted, improvable: up} # from unemployed to highly skilled
      account: {categorical: true} # having none is no step on a ladder
      history: {categorical: true, effort: fixed}
      employment: {levels: sorted, effort: only-up}
      duration:
      amount:
      rate:

  # A matrix runs a stage once per value. Later stages inherit the axis, and reports average over seeds.
  parts:
    kind: split
    data: people
    matrix:
      seed: [1, 2, 3, 4, 5]
    train: 0.7
    seed: $seed

  fit:
    kind: train
    data: parts.train
    matrix:
      method:
        unconstrained: {penalty: none, lambda: 0}
        fair: {penalty: covariance, lambda: $lambda}
    model: {type: logistic}
    use_groups: true
    scale: {standard: [duration, amount]}
    fairness: {penalty: $method.penalty, lambda: $method.lambda, budget: $budget}
    optimizer: {rate: 0.005, epochs: 300, batch: 256, weight_decay: 1e-4}
    seed: $seed

  audit:
    kind: evaluate
    model: fit
    data: parts.test
    peers: parts.train
    measures:
      - error_rate
      - demographic_parity
      - equal_improvability: {at: [$budget]}
      - bounded_effort: {at: [0.05, 0.1, 0.15, 0.2, 0.3]}

  # Everybody copies the role model who offers them the most reward for the effort.
  response:
    kind: simulate
    dynamics: imitation
    model: fit
    data: parts.train

  separation:
    kind: segregate
    data: response
    indices: [dissimilarity, isolation, centralization]

  summary:
    kind: report
    title: Can rejected loan applicants improve equally?
    text: >
      A logistic regression decides on 1,000 German loan applications, once unconstrained and once with a penalty
      for unequal improvability. Applicants up to 30 count as young. Each seed draws another 300 test rows.
    labels:
      group: age
      round=0: before
      round=1: after
      at: effort budget
    sections:
      - title: Error and disparity
        text: A disparity is the largest distance between one age group's rate and everybody's.
        table:
          from: audit
          rows: method
          columns: metric
          where:
            - {metric: error_rate, statistic: overall}
            - {metric: [equal_improvability, demographic_parity], statistic: deviation}
      - title: Who can turn a rejection around?
        bars:
          from: audit
          where: {metric: equal_improvability, statistic: group}
          x: method
          color: group
          y_label: share of the rejected who can get accepted
      - title: What effort buys
        text: Effort is the share of one's age group that a change overtakes, averaged over the features.
        lines:
          from: audit
          where: {metric: bounded_effort, statistic: group}
          x: at
          color: group
          facet: method
          y_label: best gain in score
      - title: Segregation before and after imitation
        bars: {from: separation, x: metric, color: round, facet: method, x_label: index}

claims:
  - name: The unconstrained model beats accepting everyone, which gets 30% wrong
    value: {from: audit, where: {metric: error_rate, statistic: overall, method: unconstrained}}
    below: 0.3

  - name: The penalty lowers the disparity in improvability
    value: {from: audit, where: {metric: equal_improvability, statistic: deviation, method: fair}}
    below: {where: {metric: equal_improvability, statistic: deviation, method: unconstrained}}
    differs: # a claim that is known not to hold is shown as such, and fails nothing
      - {undefined: true, reason: "The penalty accepts nearly everybody, so in some seeds no young applicant is rejected."}

  - name: The penalty costs at most five points of accuracy
    value: {from: audit, where: {metric: error_rate, statistic: overall, method: fair}}
    at_most: {where: {metric: error_rate, statistic: overall, method: unconstrained}}
    plus: 0.05
