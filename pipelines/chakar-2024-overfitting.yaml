# The large networks of Chakar et al. 2024 (Tables 3 and 5), and the claim that the penalties prevent overfitting.
# They train in single precision, as the authors' did.
# It takes far longer than chakar-2024.yaml, so CI runs only its `smoke` profile.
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

  # A cell is [published mean, published standard deviation, tolerance], by the rule of chakar-2024/published.yaml.
  # ACSIncome has a fourth number, for the sample, whose 1,000 people are not the study's: two standard errors between
  # two sets of 800 training and 200 test rows, if a tenth of the rejected can improve.
  published:
    german:
      error_rate:
        train:
          {erm: [0.218, 0.004, 0.0095], covariance: [0.233, 0.003, 0.0075], kde: [0.226, 0.009, 0.0195], loss: [0.233, 0.012, 0.024]}
        test:
          {erm: [0.218, 0.010, 0.02], covariance: [0.218, 0.010, 0.02], kde: [0.222, 0.007, 0.0155], loss: [0.231, 0.007, 0.0155]}
      equal_improvability:
        train:
          {erm: [0.024, 0.017, 0.034], covariance: [0.018, 0.011, 0.0235], kde: [0.018, 0.012, 0.025], loss: [0.009, 0.009, 0.0195]}
        test:
          {erm: [0.064, 0.036, 0.072], covariance: [0.050, 0.024, 0.0495], kde: [0.070, 0.050, 0.1], loss: [0.062, 0.015, 0.0315]}
    acs:
      error_rate:
        train: {erm: [0.079, 0.012, 0.0255, 0.03], kde: [0.094, 0.014, 0.0295, 0.03], loss: [0.126, 0.015, 0.03, 0.03]}
        test: {erm: [0.221, 0.008, 0.0175, 0.08], kde: [0.238, 0.023, 0.0475, 0.08], loss: [0.223, 0.015, 0.0315, 0.08]}
      equal_improvability:
        train: {erm: [0.010, 0.005, 0.0115, 0.04], kde: [0.016, 0.014, 0.0295, 0.04], loss: [0.008, 0.006, 0.0135, 0.04]}
        test: {erm: [0.054, 0.009, 0.0195, 0.08], kde: [0.050, 0.034, 0.0695, 0.08], loss: [0.024, 0.014, 0.0295, 0.08]}
  statistics: {error_rate: overall, equal_improvability: deviation}
  acs_tolerance: {census: 2, sample: 3}

  unreleased: The study's settings for this network were not released.
  higher_rate: Our held-out rows choose ten times ERM's learning rate for this penalty, and the network overfits.
  as_erm: With no penalty our value is within the tolerance of the published one too.
  # What does not reproduce on ACSIncome, or is uninformative. Only the sample has been run.
  acs_differs:
    census: {training_error: [], test_error: [], overfitting: [], as_erm: []}
    sample:
      training_error:
        - cells: {metric: error_rate, part: train, method: loss}
          reason: Our network fits its training rows less closely. Our 1,000 people are not the study's; we have not shown that to be the cause.
      test_error:
        - {cells: {method: [kde, loss]}, reason: The test error is not significantly below ERM's.}
      overfitting:
        - cells: {method: loss}
          reason: This network fits its training rows less closely, and is no better than ERM's on the test rows.
      as_erm:
        - cells: [{metric: error_rate, part: test}, {metric: equal_improvability}, {method: kde}]
          reason: $as_erm

profiles:
  census: {acs: census}
  # Runs every stage in a moment. Its numbers mean nothing.
  smoke: {seeds: [1], epochs: 2, hidden: {acs: [16, 16], german: [16, 16]}}

controls:
  no-penalty: {every_fit: {penalty: none, lambda: 0}}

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
    model: {type: mlp, hidden: $hidden.acs, precision: single}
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
    model: {type: mlp, hidden: $hidden.german, precision: single}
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
    seeds: averaged # every seed has the same test rows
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
    text: >-
      Chakar et al. 2024 train large networks on few people, with and without a penalty on unequal improvability (EI).
      ERM is training without one.
    numbers:
      erm_train: {from: acs_audit, where: {<<: $error, moves: meant, method: erm, part: train}, decimals: 3}
      erm: {from: acs_audit, where: {<<: $error, moves: meant, method: erm, part: test}, decimals: 3}
      kde: {from: acs_audit, where: {<<: $error, moves: meant, method: kde, part: test}, decimals: 3}
      loss: {from: acs_audit, where: {<<: $error, moves: meant, method: loss, part: test}, decimals: 3}
    headlines:
      - title: "Claim 3, that the penalties prevent overfitting: not shown, as the study also found"
        text: >-
          On ACSIncome, ERM's error is {{erm_train}} on its training rows and {{erm}} on the test rows. Neither penalty lowers
          the test error significantly: it is {{kde}} under KDE, and {{loss}} under the loss penalty.
        claims: Claim 3
      - title: "That nothing overfits on German credit: true of three methods in four"
        text: Under the loss penalty the network overfits, at the settings that our held-out rows choose.
        claims: No method overfits
      - title: "The published tables: few cells both match and say something"
        text: Most cells about a penalty that match would do so with no penalty at all. Four of the seven training errors differ.
        claims: Table
    labels:
      {erm: ERM, covariance: Covariance, kde: KDE, loss: Loss, error_rate: Error rate, equal_improvability: EI disparity, lambda: λ,
       moves: Study, run: As run, meant: As meant, part: Rows, train: Training, test: Test, metric: Measure}
    sections:
      - title: Table 3. German credit, five layers of 200
        table: &table {from: german_audit, where: [$error, $disparity], rows: [metric, part], columns: method, published: Table 3}
      - title: The learning rates behind Table 3
        table: &chosen {from: german_network.choices, where: {chosen: true, seed: 1}, columns: method, column: rate}
      - title: The penalty weights behind Table 3
        table: {<<: *chosen, column: lambda}
      - title: Table 5. ACSIncome, ten layers of 800
        text: As the study ran it, people can change their sex as well as their schooling.
        table: {<<: *table, from: acs_audit, rows: [moves, metric, part], published: Table 5}
      - title: Training loss of the largest networks
        lines: {from: acs_network.history, where: {metric: loss}, x: epoch, color: method, facet: moves}

x-penalties: &penalties {exclude: {method: erm}, control: no-penalty}

x-table-3: &table-3
  source: Chakar et al. 2024
  matrix: {metric: $published.german, part: $metric, method: $part}
  value:
    from: german_audit
    where: &cell {metric: $metric.label, statistic: "$statistics[$metric]", part: $part.label, method: $method.label}
  near: $method[0]
  within: $method[2]
  allow: {inexact-search: "A network's best move has no exact search, here or in the study."}

x-table-5: &table-5
  <<: *table-3
  matrix: {metric: $published.acs, part: $metric, method: $part}
  value: {from: acs_audit, where: {<<: *cell, moves: run}}
  within: $method[$acs_tolerance[$acs]]

claims:
  - <<: *table-3
    name: Table 3, ERM
    exclude: {method: [covariance, kde, loss]}
    differs: [{cells: {metric: error_rate, part: train}, reason: $unreleased}]

  - <<: [*penalties, *table-3]
    name: Table 3, the penalties
    uninformative:
      - cells:
          - {method: covariance, metric: equal_improvability, part: train}
          - {method: [kde, loss], metric: equal_improvability}
        reason: $as_erm
    differs:
      - {cells: {metric: error_rate, method: loss}, reason: "${unreleased} ${higher_rate}"}
      - cells:
          - {method: covariance, metric: error_rate, part: train}
          - {method: covariance, metric: equal_improvability, part: test}
          - {method: kde, metric: error_rate, part: test}
        reason: $unreleased

  - <<: *table-5
    name: Table 5, ERM
    exclude: {method: [kde, loss]}

  - <<: [*penalties, *table-5]
    name: Table 5, the penalties
    uninformative: $acs_differs[$acs].as_erm
    differs: $acs_differs[$acs].training_error

  - name: Claim 3. A penalty lowers the large network's test error
    source: Guldogan et al. 2023, as Chakar et al. 2024 state it in section 2
    note: A penalty that prevented overfitting should do so.
    matrix: {method: [kde, loss]}
    value: {from: acs_audit, where: &on-test {<<: $error, moves: meant, method: $method, part: test}}
    below: {where: {<<: *on-test, method: erm}}
    test: &paired {over: seed, alpha: 0.05, correct: holm}
    control: no-penalty
    differs: $acs_differs[$acs].test_error

  - name: Claim 3 is false. A penalised network that is large enough overfits
    source: Chakar et al. 2024, section 4.2
    note: Overfitting is taken as a test error more than 0.06 above the training error, two standard errors on 200 test rows.
    uninformative: The claim is that a penalty changes nothing, so it is to be expected that it holds without one too.
    matrix: {method: [kde, loss]}
    value: {from: acs_audit, where: *on-test}
    above: {where: {<<: *on-test, part: train}}
    plus: 0.06
    test: *paired
    control: no-penalty
    differs: $acs_differs[$acs].overfitting

  - name: No method overfits on German credit, so that experiment cannot support claim 3
    source: Chakar et al. 2024, section 4.1
    note: By the same measure.
    matrix: {method: {erm: null, covariance: no-penalty, kde: no-penalty, loss: no-penalty}}
    value: {from: german_audit, where: {<<: $error, method: $method.label, part: test}}
    at_most: {where: {<<: $error, method: $method.label, part: train}}
    plus: 0.06
    test: *paired
    control: $method
    differs: [{cells: {method: loss}, reason: $higher_rate}]
