# Chakar, Izbassar, Janićijević and Tomaszewski 2024, "Reproducibility Study: Equal Improvability" (TMLR).
# The large networks are in chakar-2024-overfitting.yaml. docs/reproductions/chakar-2024.md lists every departure.
version: 1

params:
  acs: sample
  seeds: [1, 2, 3, 4, 5]
  penalties: {erm: none, covariance: covariance, kde: kde, loss: loss}
  weight_decay: 1e-4
  holdout: 0.2
  epochs: 100
  german_epochs: 300
  acs_epochs: 667 # 100 epochs of all 195,665 people take as many steps as this many of the sample's 29,350
  network_epochs: {synthetic: $epochs, german: $german_epochs, acs: $epochs}
  first: null # how many people of each data set to use; null for all
  # Settings that replace each fit's own penalty, and each simulation's own policy. The controls set them.
  every_fit: {}
  every_simulation: {}

  # The settings of the study's code. Rates and λ are given for one sensitive attribute and for two.
  datasets:
    synthetic:
      budget: 0.5
      epochs: $epochs
      batch: 1024
      rate: {one: 0.1}
      lambda:
        one: {erm: 0, covariance: 0.99, kde: 0.95, loss: 0.1}
    german:
      budget: 1.1
      epochs: $german_epochs
      batch: 256
      rate: {one: 0.005, two: 0.001}
      lambda:
        one: {erm: 0, covariance: 0.999, kde: 0.8, loss: 0.5}
        two: {erm: 0, covariance: 0.95, kde: 0.6, loss: 0.8}
    acs:
      budget: 3.1
      epochs: $acs_epochs
      batch: 1024
      rate: {one: 0.001, two: 0.001}
      lambda:
        one: &acs-lambda {erm: 0, covariance: 0.95, kde: 0.9, loss: 0.6}
        two: *acs-lambda
    clients: &clients
      budget: 3.1
      epochs: $epochs
      batch: 1024
      rate: {one: 0.01, two: 0.01}
      lambda:
        one: {erm: 0, covariance: 0.95, kde: 0.9, loss: 0.4}
        two: {erm: 0, covariance: 0.95, kde: 0.8, loss: 0.8}
    repaid: *clients

  # Two groups' starting distributions.
  starts:
    i: {first: {mean: 0, sd: 1}, second: {mean: 1, sd: 0.5}}
    ii: {first: {mean: 0, sd: 0.5}, second: {mean: 1, sd: 1}}
    iii: {first: {mean: 0, sd: 0.5}, second: {mean: 1, sd: 0.5}}
    iv: {first: {mean: 0, sd: 2}, second: {mean: 0, sd: 1}}
  # The same for two attributes.
  double_starts:
    i: {z1: $starts.i, z2: $starts.ii}
    ii: {z1: $starts.ii, z2: $starts.iii}
    iii: {z1: $starts.iii, z2: $starts.iv}
    iv: {z1: $starts.iv, z2: $starts.i}
  rounds: 10

profiles:
  census: {acs: census, acs_epochs: 100}
  # Runs every stage in a moment. Its numbers mean nothing.
  smoke:
    seeds: [1]
    epochs: 2
    german_epochs: 2
    acs_epochs: 2
    first: 300
    double_starts: {iv: {z1: $starts.iv, z2: $starts.i}}
    rounds: 3

controls:
  no-penalty: {every_fit: {penalty: none, lambda: 0}}
  no-policy: {every_simulation: {policy: erm}}

include:
  - {file: chakar-2024/synthetic.yaml, as: synthetic, params: {first: $first}}
  - {file: chakar-2024/german.yaml, as: german, params: {first: $first}}
  - {file: chakar-2024/acs.yaml, as: acs, params: {source: $acs, first: $first}}
  # The study's code counts a default as the favourable outcome. `repaid` is the sensible reading.
  - {file: chakar-2024/clients.yaml, as: clients, params: {favourable: 1, first: $first}}
  - {file: chakar-2024/clients.yaml, as: repaid, params: {favourable: 0, first: $first}}
  - {file: chakar-2024/report.yaml, params: {acs: $acs}}
  - {file: chakar-2024/claims.yaml, params: {acs: $acs, double_starts: $double_starts, rounds: $rounds}}
  - {file: chakar-2024/published.yaml, params: {acs: $acs}}

stages:
  # Table 1: how many people each data set has.
  overview:
    kind: evaluate
    matrix: {dataset: [synthetic, german, acs, clients]}
    data: {from: "${dataset}/people", where: {sensitive: one}}
    measures: [base_rate]

  # Figures 8 and 9: how often each group has the favourable label.
  bias:
    kind: evaluate
    matrix: {dataset: [german, acs, repaid]}
    data: {from: "${dataset}/people", where: {sensitive: two}}
    measures: [base_rate]

  # The study as it was meant, on which its claims are judged. The axis `sensitive` comes with the data.
  fit: &training
    kind: train
    matrix: {dataset: $datasets, method: $penalties, seed: $seeds}
    exclude: {dataset: repaid, sensitive: two}
    data: "${dataset.label}/parts.train"
    model: {type: logistic}
    use_groups: $sensitive.add_groups
    scale: {standard: $sensitive.standardise}
    fairness:
      <<: [$every_fit, {penalty: "$penalties[$method]", lambda: "$dataset.lambda[$sensitive][$method]"}]
      budget: $dataset.budget
    optimizer: &optimizer
      rate: $dataset.rate[$sensitive]
      epochs: $dataset.epochs
      batch: $dataset.batch
      weight_decay: $weight_decay
    holdout: $holdout
    seed: $seed

  audit: &testing
    kind: evaluate
    model: fit
    data: "${dataset.label}/parts.test"
    measures:
      - error_rate
      - equal_improvability: {at: [$dataset.budget]}
      - demographic_parity
      - equal_opportunity
      - equalized_odds

  # The study as it was run, against which its published figures are judged: Tables 2, 4 and 9.
  fit_as_run:
    <<: *training
    exclude: {dataset: repaid}
    data: "${dataset.label}/parts_as_run.train"

  audit_as_run: &testing-as-run
    <<: *testing
    model: fit_as_run
    data: "${dataset.label}/parts_as_run.test"

  # What changing sex adds to ERM's disparity on ACSIncome. Everybody counts, as the sample's test rows are too few.
  sex_change:
    kind: evaluate
    matrix:
      moves:
        schooling: {model: fit, people: acs/people}
        schooling and sex: {model: fit_as_run, people: acs/people_as_run}
    model: {from: $moves.model, where: {dataset: acs, method: erm, sensitive: one}}
    data: {from: $moves.people, where: {sensitive: one}}
    measures:
      - equal_improvability: {at: [$datasets.acs.budget]}

  # Figures 1 and 6: one attribute, from no penalty up to the strongest.
  sweep:
    <<: *training
    matrix:
      dataset: $datasets
      method:
        covariance: {from: 0, to: 0.999, count: 7, scale: geometric, toward: 1}
        kde: {from: 0, to: $dataset.lambda.one.kde, count: 6}
        loss: {from: 0, to: $dataset.lambda.one.loss, count: 6}
      lambda: $method
      seed: $seeds
    exclude: {dataset: repaid}
    data: &one-attribute {from: "${dataset.label}/parts_as_run.train", where: {sensitive: [one]}}
    fairness: &swept
      <<: [$every_fit, {penalty: "$penalties[$method]", lambda: $lambda}]
      budget: $dataset.budget

  tradeoff: &scoring
    <<: *testing-as-run
    model: sweep
    measures:
      - error_rate
      - equal_improvability: {at: [$dataset.budget]}

  # Table 6: a network with four hidden units. Its settings were not released, so held-out rows choose them.
  candidates:
    <<: *training
    matrix:
      dataset: $datasets
      method:
        erm: {lambdas: [0], goal: &error {metric: error_rate, statistic: overall}}
        covariance: {lambdas: [0.9, 0.99, 0.999], goal: &disparity {metric: equal_improvability, statistic: deviation}}
        kde: {lambdas: [0.3, 0.6, 0.9], goal: *disparity}
        loss: {lambdas: [0.1, 0.3, 0.6], goal: *disparity}
      rate: [0.001, 0.01]
      lambda: $method.lambdas
      seed: $seeds
    exclude: {dataset: [clients, repaid]}
    data: *one-attribute
    model: {type: mlp, hidden: [4]}
    fairness: *swept
    optimizer: {<<: *optimizer, rate: $rate, epochs: "$network_epochs[$dataset]"}

  validation:
    <<: *scoring
    model: candidates
    data: candidates.holdout

  # The margin admits what the study itself accepts: its penalties cost up to 0.042 in Table 2.
  network:
    kind: select
    seeds: averaged # every seed has the same test rows
    from: candidates
    over: [rate, lambda]
    minimize: {from: validation, where: $method.goal}
    subject_to: {where: *error, near_lowest: 0.05}
    undefined: exclude

  network_audit:
    <<: *scoring
    model: network

  published_curves:
    kind: load
    path: chakar-2024/curves.csv
    credit: Read from the vector drawing of Figure 4 in Chakar et al. 2024
    share: true

  # Figures 3 to 5: ten rounds of improvement under each policy.
  dynamics: &dynamics
    kind: simulate
    dynamics: gaussian
    matrix:
      scenario: $starts
      policy: &policies [erm, dp, be, er, ilfcr_published, ilfcr, ei]
    attributes: {z: $scenario}
    <<: [$every_simulation, {policy: $policy}]
    qualified: 0.2
    error_allowance: 0.5
    beta: 0.25
    rounds: $rounds

  # Figures 2 and 7: the same with two attributes.
  dynamics_two:
    <<: *dynamics
    matrix: {scenario: $double_starts, policy: *policies}
    attributes: $scenario
