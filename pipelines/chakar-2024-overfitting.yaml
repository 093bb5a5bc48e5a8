# The large networks of Chakar et al. 2024 (Tables 3 and 5), and the claim that the penalties prevent overfitting.
# It takes far longer than chakar-2024.yaml, so CI does not run it. Its `differs` marks describe the ACSIncome sample.
version: 1

params:
  acs: sample
  seeds: [1, 2, 3, 4, 5]
  budget: 1.1
  epochs: 50
  hidden:
    acs: [800, 800, 800, 800, 800, 800, 800, 800, 800, 800]
    german: [200, 200, 200, 200, 200]
  penalties: {erm: none, covariance: covariance, kde: kde, loss: loss}
  every_fit: {} # settings that replace each fit's own penalty
  error: {metric: error_rate, statistic: overall}
  disparity: {metric: equal_improvability, statistic: deviation}

  # A cell is [published mean, published standard deviation, tolerance], by the rule of chakar-2024/claims.yaml.
  published:
    german:
      error_rate:
        train:
          {erm: [0.218, 0.004, 0.020], covariance: [0.233, 0.003, 0.020], kde: [0.226, 0.009, 0.020], loss: [0.233, 0.012, 0.024]}
        test:
          {erm: [0.218, 0.010, 0.020], covariance: [0.218, 0.010, 0.020], kde: [0.222, 0.007, 0.020], loss: [0.231, 0.007, 0.020]}
      equal_improvability:
        train:
          {erm: [0.024, 0.017, 0.034], covariance: [0.018, 0.011, 0.025], kde: [0.018, 0.012, 0.025], loss: [0.009, 0.009, 0.025]}
        test:
          {erm: [0.064, 0.036, 0.072], covariance: [0.050, 0.024, 0.050], kde: [0.070, 0.050, 0.100], loss: [0.062, 0.015, 0.050]}
    acs:
      error_rate:
        train: {erm: [0.079, 0.012, 0.030], kde: [0.094, 0.014, 0.030], loss: [0.126, 0.015, 0.030]}
        test: {erm: [0.221, 0.008, 0.080], kde: [0.238, 0.023, 0.080], loss: [0.223, 0.015, 0.080]}
      equal_improvability:
        train: {erm: [0.010, 0.005, 0.040], kde: [0.016, 0.014, 0.040], loss: [0.008, 0.006, 0.040]}
        test: {erm: [0.054, 0.009, 0.080], kde: [0.050, 0.034, 0.080], loss: [0.024, 0.014, 0.080]}
  statistics: {error_rate: overall, equal_improvability: deviation}
  sampling:
    german: 0.02 for an error rate; for a disparity 0.05 on the test rows, and half that on four times as many training rows
    acs: two standard errors between two sets of 800 training and 200 test rows, if a tenth of the rejected can improve

profiles:
  census: {acs: census}
  # Runs every stage in a moment. Its numbers mean nothing.
  smoke: {seeds: [1], epochs: 2, hidden: {acs: [16, 16], german: [16, 16]}}

include:
  - {file: chakar-2024/german.yaml, as: german}
  - {file: chakar-2024/acs.yaml, as: acs, params: {source: $acs}}

stages:
  # The study's "first 1000 samples" are random ones, as its loader shuffles: 800 from the start of its training rows,
  # and the 200 that follow the first 800 of its test rows. `moves` is the study as it was run, and as it was meant.
  few_train: &few
    kind: split
    matrix: &moves {moves: {run: acs/parts_as_run, meant: acs/parts}}
    data: {from: "${moves}.train", where: &one-attribute {sensitive: [one]}}
    first: 1000
    train: 0.8
    shuffle: false

  few_test: {<<: *few, data: {from: "${moves}.test", where: *one-attribute}}

  # The study holds out a fifth of the training rows, and its training figures leave those out.
  acs_rows: &holdout {kind: split, matrix: {seed: $seeds}, data: few_train.train, train: 0.8, seed: $seed}
  german_rows: {<<: *holdout, data: {from: german/parts_as_run.train, where: *one-attribute}}

  # Table 5: ten layers of 800. The table has no column for the covariance penalty.
  acs_network: &training
    kind: train
    matrix:
      method: {erm: 0, kde: 0.3, loss: 0.3}
    data: acs_rows.train
    model: {type: mlp, hidden: $hidden.acs}
    use_groups: $sensitive.add_groups
    scale: {standard: $sensitive.standardise}
    fairness:
      <<: [$every_fit, {penalty: "$penalties[$method]", lambda: $method}]
      budget: $budget
    optimizer: &optimizer {rate: 1e-4, epochs: $epochs, batch: 256, weight_decay: 1e-4}
    seed: $seed

  # Table 3: five layers of 200. Its settings were not released, so held-out rows choose the rate and λ.
  candidates:
    <<: *training
    matrix:
      method:
        erm: {lambdas: [0], goal: $error}
        covariance: {lambdas: [0.9, 0.99], goal: $disparity}
        kde: {lambdas: [0.3, 0.8], goal: $disparity}
        loss: {lambdas: [0.1, 0.5], goal: $disparity}
      rate: [1e-4, 1e-3]
      lambda: $method.lambdas
    data: german_rows.train
    model: {type: mlp, hidden: $hidden.german}
    fairness:
      <<: [$every_fit, {penalty: "$penalties[$method]", lambda: $lambda}]
      budget: $budget
    optimizer: {<<: *optimizer, rate: $rate}

  validation: &scoring
    kind: evaluate
    model: candidates
    data: german_rows.test
    measures:
      - error_rate
      - equal_improvability: {at: [$budget]}

  german_network:
    kind: select
    from: candidates
    over: [rate, lambda]
    minimize: {from: validation, where: $method.goal}
    subject_to: {where: $error, near_lowest: 0.05}
    undefined: exclude

  german_audit:
    <<: *scoring
    matrix: {part: {train: german_rows.train, test: german/parts_as_run.test}}
    model: german_network
    data: $part

  acs_audit:
    <<: *scoring
    matrix: {part: {train: acs_rows.train, test: few_test.test}}
    model: acs_network
    data: $part

  summary:
    kind: report
    title: Do the equal improvability penalties prevent overfitting?
    labels: {erm: ERM, covariance: Covariance, kde: KDE, loss: Loss, error_rate: Error rate, equal_improvability: EI disparity, lambda: λ}
    sections:
      - title: Table 3. German credit, five layers of 200
        table: &table {from: german_audit, where: [$error, $disparity], rows: [metric, part], columns: method}
      - title: The learning rates behind Table 3
        table: &chosen {from: german_network.choices, where: {chosen: true, seed: 1}, columns: method, column: rate}
      - title: The λ behind Table 3
        table: {<<: *chosen, column: lambda}
      - title: Table 5. ACSIncome, ten layers of 800
        text: >
          Neither set of 1,000 people is the study's. Most of the sample's first 1,000 live in group quarters, and only 11% of
          them earn over $$50,000, against 41% of all. We added the random set after seeing that.
        table: {<<: *table, from: acs_audit, rows: [people, metric, part]}
      - title: Loss while the largest networks train
        lines: {from: acs_network.history, where: {metric: [loss, holdout_loss]}, x: epoch, color: metric, facet: [people, method]}

claims:
  - &cells
    name: Table 3
    source: Chakar et al. 2024
    note: "A tolerance covers the published spread over seeds and the sampling error: ${sampling[$dataset]}."
    matrix: {dataset: [german], metric: "$published[$dataset]", part: $metric, method: $part}
    value:
      from: german_audit
      where: &cell {metric: $metric.label, statistic: "$statistics[$metric]", part: $part.label, method: $method.label}
    near: $method[0]
    within: $method[2]
    differs:
      - cells: {metric: error_rate, part: train, method: loss}
        reason: &faster The study's settings were not released. For this penalty our held-out rows choose the higher rate, at which the network overfits.

  - <<: *cells
    name: Table 5
    matrix: {dataset: [acs], people: [first, random], metric: "$published[$dataset]", part: $metric, method: $part}
    value: {from: acs_audit, where: {<<: *cell, people: $people}}
    differs:
      - cells: {people: first, metric: error_rate, part: test}
        reason: &easy These people are not like the study's. Rejecting all of them is wrong only 11% of the time.
      - cells: {people: random, metric: error_rate, part: train}
        reason: Our networks fit their training rows less closely. A fifth of those rows is held out, which may explain a part.

  - name: Claim 3 is false. A penalised network that is large enough overfits
    source: Chakar et al. 2024, section 4.2
    note: Overfitting is taken as a test error more than 0.06 above the training error, two standard errors on 200 test rows.
    matrix: {people: [first, random], method: [kde, loss]}
    value: {from: acs_audit, where: &on-test {<<: $error, people: $people, method: $method, part: test}}
    above: {where: {<<: *on-test, part: train}}
    plus: 0.06
    differs:
      - {cells: {people: first}, reason: *easy}
      - {cells: {people: random, method: loss}, reason: "The test error is higher, but by a little less than that."}

  - name: Table 3 cannot support claim 3, since no method overfits there
    source: Chakar et al. 2024, section 4.1
    note: By the same measure.
    matrix: {method: [erm, covariance, kde, loss]}
    value: {from: german_audit, where: {<<: $error, method: $method, part: test}}
    at_most: {where: {<<: $error, method: $method, part: train}}
    plus: 0.06
    differs: [{cells: {method: loss}, reason: *faster}]
