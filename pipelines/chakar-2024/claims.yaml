# What the study published, to be judged against the stages of ../chakar-2024.yaml.
version: 1

params:
  acs: sample
  double_starts: {} # the scenarios with two attributes

  # A cell is [published mean, published standard deviation, tolerance]. The tolerances were fixed before any run.
  # Each is twice the published deviation, which is three standard errors of the difference between two means of five
  # seeds, or the sampling error below if that is larger. Table 2's error rates are held to 0.02 whatever their spread,
  # and the two deviations above 0.3, which look like artefacts, are ignored.
  table_2:
    synthetic:
      error_rate:
        {erm: [0.222, 0.002, 0.020], covariance: [0.253, 0.003, 0.020], kde: [0.253, 0.009, 0.020], loss: [0.246, 0.002, 0.020]}
      equal_improvability:
        {erm: [0.118, 0.007, 0.020], covariance: [0.003, 0.002, 0.020], kde: [0.003, 0.003, 0.020], loss: [0.002, 0.001, 0.020]}
    german:
      error_rate:
        {erm: [0.220, 0.009, 0.020], covariance: [0.262, 0.009, 0.020], kde: [0.249, 0.031, 0.020], loss: [0.237, 0.008, 0.020]}
      equal_improvability:
        {erm: [0.041, 0.008, 0.050], covariance: [0.022, 0.023, 0.050], kde: [0.226, 0.388, 0.050], loss: [0.016, 0.013, 0.050]}
    acs:
      error_rate:
        {erm: [0.185, 0.000, 0.020], covariance: [0.200, 0.000, 0.020], kde: [0.196, 0.001, 0.020], loss: [0.195, 0.000, 0.020]}
      equal_improvability:
        {erm: [0.031, 0.001, 0.009], covariance: [0.008, 0.001, 0.009], kde: [0.005, 0.001, 0.009], loss: [0.006, 0.001, 0.009]}
  table_4:
    clients:
      error_rate:
        {erm: [0.175, 0.001, 0.020], covariance: [0.177, 0.001, 0.020], kde: [0.176, 0.001, 0.020], loss: [0.176, 0.001, 0.020]}
      equal_improvability:
        {erm: [0.009, 0.001, 0.006], covariance: [0.004, 0.002, 0.006], kde: [0.002, 0.001, 0.006], loss: [0.003, 0.001, 0.006]}
      demographic_parity:
        {erm: [0.020, 0.001, 0.015], covariance: [0.017, 0.001, 0.015], kde: [0.016, 0.001, 0.015], loss: [0.014, 0.001, 0.015]}
      equal_opportunity:
        {erm: [0.027, 0.001, 0.042], covariance: [0.018, 0.001, 0.042], kde: [0.016, 0.001, 0.042], loss: [0.009, 0.003, 0.042]}
      equalized_odds:
        {erm: [0.027, 0.001, 0.042], covariance: [0.018, 0.001, 0.042], kde: [0.016, 0.001, 0.042], loss: [0.009, 0.002, 0.042]}
  table_6:
    synthetic:
      error_rate:
        {erm: [0.205, 0.003, 0.020], covariance: [0.244, 0.007, 0.020], kde: [0.227, 0.009, 0.020], loss: [0.226, 0.009, 0.020]}
      equal_improvability:
        {erm: [0.140, 0.036, 0.072], covariance: [0.004, 0.002, 0.020], kde: [0.010, 0.005, 0.020], loss: [0.012, 0.009, 0.020]}
    german:
      error_rate:
        {erm: [0.221, 0.010, 0.020], covariance: [0.299, 0.012, 0.024], kde: [0.241, 0.022, 0.044], loss: [0.238, 0.035, 0.070]}
      equal_improvability:
        {erm: [0.059, 0.046, 0.092], covariance: [0.013, 0.025, 0.050], kde: [0.045, 0.058, 0.116], loss: [0.013, 0.019, 0.050]}
    acs:
      error_rate:
        {erm: [0.181, 0.002, 0.020], covariance: [0.202, 0.002, 0.020], kde: [0.184, 0.002, 0.020], loss: [0.185, 0.002, 0.020]}
      equal_improvability:
        {erm: [0.034, 0.001, 0.009], covariance: [0.012, 0.010, 0.020], kde: [0.008, 0.004, 0.009], loss: [0.003, 0.002, 0.009]}
  table_9:
    german:
      error_rate:
        {erm: [0.214, 0.015, 0.030], covariance: [0.214, 0.016, 0.032], kde: [0.273, 0.034, 0.068], loss: [0.295, 0.018, 0.036]}
      equal_improvability:
        {erm: [0.121, 0.037, 0.074], covariance: [0.120, 0.040, 0.080], kde: [0.064, 0.087, 0.174], loss: [0.400, 0.490, 0.050]}
    acs:
      error_rate:
        {erm: [0.184, 0.000, 0.020], covariance: [0.200, 0.000, 0.020], kde: [0.196, 0.000, 0.020], loss: [0.194, 0.000, 0.020]}
      equal_improvability:
        {erm: [0.031, 0.001, 0.009], covariance: [0.008, 0.001, 0.009], kde: [0.005, 0.001, 0.009], loss: [0.006, 0.002, 0.009]}
    clients:
      error_rate:
        {erm: [0.174, 0.001, 0.020], covariance: [0.177, 0.001, 0.020], kde: [0.175, 0.001, 0.020], loss: [0.191, 0.003, 0.020]}
      equal_improvability:
        {erm: [0.013, 0.002, 0.006], covariance: [0.003, 0.001, 0.006], kde: [0.003, 0.000, 0.006], loss: [0.003, 0.002, 0.006]}

  # How far a figure can move with the test rows alone.
  datasets:
    synthetic:
      name: Synthetic
      sampling: 0.02, which is three standard errors of an error rate on 4,000 test rows, and two of a disparity among 2,500 rejected people
    german:
      name: German credit
      sampling: 0.02 for an error rate (four of the 200 test rows), and 0.05 for a disparity (one of about 20 rejected people in a group)
    acs:
      name: ACSIncome
      sampling: >-
        0.02 for an error rate (three standard errors between two splits with 5,900 test rows),
        and 0.009 for a disparity (two standard errors between two splits of the full data)
    clients:
      name: Credit clients
      sampling: >-
        0.02 for an error rate (three standard errors between two splits with 5,900 test rows), and for a disparity two
        standard errors between two splits: 0.006 for EI, 0.015 for DP, and 0.042 for EO and EODD, which rest on 1,300 defaulters

  statistics:
    error_rate: overall
    equal_improvability: deviation
    demographic_parity: deviation
    equal_opportunity: deviation
    equalized_odds: deviation

  # Total variation after three rounds.
  figure_5:
    i: {erm: 0.31, dp: 0.20, be: 0.20, er: 0.22, ilfcr_published: 0.29, ei: 0.20}
    ii: {erm: 0.27, dp: 0.15, be: 0.16, er: 0.13, ilfcr_published: 0.52, ei: 0.09}
    iii: {erm: 0.38, dp: 0.24, be: 0.28, er: 0.11, ilfcr_published: 0.30, ei: 0.11}
    iv: {erm: 0.06, dp: 0.06, be: 0.05, er: 0.07, ilfcr_published: 0.39, ei: 0.04}

  # What does not reproduce, by claim and data set, with what is known of why.
  artefact: The published spread suggests seeds in which a group had nobody rejected, which the study's code scores as a disparity of up to 1.
  nobody_rejected: In most seeds this penalty has some group never rejected, so the disparity is undefined.
  by_position: >-
    Here hardly anybody can reach acceptance by changing their education, so ERM has next to no disparity.
    The study's code picks improvable columns by position, and misses that feature.
  unfinished: >-
    On the sample, 100 epochs are 15% of the study's steps, and the penalty slows the fit so much that it has not finished.
  second_attribute: >-
    The published row equals Table 2's to within 0.001, as if age had played no part. Here age has the larger
    disparity, and evening it out costs accuracy.
  sample_only:
    sample:
      one: [{cells: {metric: error_rate, method: kde}, reason: $unfinished}]
      two:
        - {cells: {metric: error_rate, method: kde}, reason: "${unfinished} ${second_attribute}"}
        - {cells: {metric: error_rate, method: loss}, reason: $second_attribute}
      longer: [{cells: {sensitive: two, method: [kde, loss]}, reason: $second_attribute}]
      cost: [{cells: {method: kde}, reason: $unfinished}]
    census: {one: null, two: null, longer: null, cost: null}
  differences:
    table_2:
      synthetic:
      german: [{cells: {metric: equal_improvability, method: kde}, reason: $artefact}]
      acs: $sample_only[$acs].one
    table_9:
      german: [{cells: {metric: equal_improvability, method: loss}, reason: "${nobody_rejected} ${artefact}", undefined: true}]
      acs: $sample_only[$acs].two
      clients:
        - {cells: {metric: equal_improvability, method: erm}, reason: $by_position}
        - cells: {metric: error_rate, method: loss}
          reason: The cause is not known. The study's code improves other columns, so its penalty is not ours.
    cost:
      synthetic:
      clients:
      german:
        - cells: {sensitive: two, method: [kde, loss]}
          reason: The study's own Table 9 has these penalties cost 0.059 and 0.081.
      acs: $sample_only[$acs].cost

x-full-acs: &full-acs
  cells: {dataset: acs, metric: equal_improvability}
  value: {from: audit, column: n, where: {dataset: acs, sensitive: one, method: erm, metric: error_rate, statistic: overall}}
  at_least: 39000
  reason: The ACSIncome sample is too small to settle an EI disparity; the profile `census` reads the whole.

x-cell: &cell
  source: Chakar et al. 2024
  note: "A tolerance covers the published spread over seeds and the sampling error: ${datasets[$dataset].sampling}."
  value: &value
    from: audit
    where: &row {dataset: $dataset.label, metric: $metric.label, statistic: "$statistics[$metric]", method: $method.label, sensitive: one}
    max_over: attribute
  near: $method[0]
  within: $method[2]

claims:
  - <<: *cell
    name: "Table 2, ${datasets[$dataset].name}"
    matrix: {dataset: $table_2, metric: $dataset, method: $metric}
    differs: $differences.table_2[$dataset]
    when: *full-acs

  - <<: *cell
    name: "Table 4, ${datasets[$dataset].name}"
    matrix: {dataset: $table_4, metric: $dataset, method: $metric}
    differs: [{cells: {metric: equal_improvability, method: erm}, reason: $by_position}]

  - <<: *cell
    name: "Table 6, ${datasets[$dataset].name}"
    matrix: {dataset: $table_6, metric: $dataset, method: $metric}
    value: {<<: *value, from: network_audit}
    differs:
      - cells: {dataset: german, method: covariance}
        reason: The study's settings were not released. Its error is about that of accepting everybody, and our held-out rows choose a milder penalty.
    when: *full-acs

  - <<: *cell
    name: "Table 9, ${datasets[$dataset].name}"
    matrix: {dataset: $table_9, metric: $dataset, method: $metric}
    value: {<<: *value, where: {<<: *row, sensitive: two}}
    differs: $differences.table_9[$dataset]
    when: *full-acs

  - <<: *cell
    name: Tables 2 and 9, with the study's number of steps on ACSIncome
    matrix:
      sensitive: {one: $table_2.acs.error_rate, two: $table_9.acs.error_rate}
      dataset: [acs]
      metric: [error_rate]
      method: $sensitive
    value: {from: longer_audit, where: {<<: *row, sensitive: $sensitive.label}}
    differs: $sample_only[$acs].longer

  - name: Claim 1. Each penalty leaves a smaller EI disparity than ERM
    source: Chakar et al. 2024, sections 4.1 and 4.2
    note: Logistic regression. The study calls the difference significant but tests nothing, so the means are compared.
    matrix: &penalised
      sensitive:
        one: [synthetic, german, acs, clients]
        two: [german, acs, clients]
      dataset: $sensitive
      method: [covariance, kde, loss]
    value: &disparity
      from: audit
      where: &of-disparity {metric: equal_improvability, statistic: deviation, sensitive: $sensitive.label, dataset: $dataset, method: $method}
      max_over: attribute
    below: {<<: *disparity, where: {<<: *of-disparity, method: erm}}
    when: {<<: *full-acs, cells: {dataset: acs}}
    differs:
      - cells: [{dataset: clients, sensitive: one}, {dataset: clients, sensitive: two, method: [covariance, loss]}]
        reason: $by_position
      - cells: {dataset: german, sensitive: two, method: covariance}
        reason: The study's own Table 9 has 0.120 against 0.121, with a spread of 0.04.
      - {cells: {dataset: german, sensitive: two, method: loss}, reason: $nobody_rejected, undefined: true}

  - name: Claim 1. Each penalty has an error comparable to ERM's
    source: Chakar et al. 2024, sections 4.1 and 4.2
    note: Comparable is taken as at most 0.05 more, since the study says so of the 0.042 in its Table 2.
    matrix: *penalised
    value: {from: audit, where: &of-error {<<: *of-disparity, metric: error_rate, statistic: overall}}
    at_most: {where: {<<: *of-error, method: erm}}
    plus: 0.05
    differs: $differences.cost[$dataset]

  - name: Total variation after three rounds
    source: Guldogan et al. 2023, Figure 5, which the study reports to match exactly
    note: Nothing is sampled. The tolerance is 0.005 for the published rounding, and 0.01 for the choice among tied thresholds.
    matrix: {scenario: $figure_5, policy: $scenario}
    value: {from: dynamics, where: {metric: total_variation, round: 3, scenario: $scenario.label, policy: $policy.label}}
    near: $policy
    within: 0.015
    differs:
      - cells: [{scenario: i, policy: be}, {scenario: ii, policy: dp}]
        reason: An independent calculation gives our value. Many thresholds tie, and the paper does not say which it takes.

  - name: Claim 2. EI brings the groups closer in every round
    source: Chakar et al. 2024, section 2
    matrix: {scenario: &scenarios [i, ii, iii, iv]}
    value: {from: dynamics, where: {metric: total_variation, scenario: $scenario, policy: ei}}
    trend: {along: round, is: falling}

  - name: Claim 2. After three rounds EI leaves the groups closest
    source: Chakar et al. 2024, section 4.1
    note: Against the best of the study's other five policies.
    matrix: {scenario: *scenarios}
    value: {from: dynamics, where: &after-three {metric: total_variation, round: 3, scenario: $scenario, policy: ei}}
    below: {where: {<<: *after-three, policy: &others [erm, dp, be, er, ilfcr_published]}, min_over: policy}

  - name: Claim 2. So it does with two attributes
    source: Chakar et al. 2024, section 4.2
    matrix: {scenario: $double_starts, attribute: [z1, z2]}
    value: {from: dynamics_two, where: &of-attribute {<<: *after-three, scenario: $scenario.label, attribute: $attribute}}
    below: {where: {<<: *of-attribute, policy: *others}, min_over: policy}

  - name: Claim 2. The other fairness policies have an adverse effect
    source: Chakar et al. 2024, section 2
    note: Read as leniently as it can be. In some scenario, the groups are further apart after three rounds than under ERM.
    matrix: {policy: [dp, be, er, ilfcr_published]}
    value: {from: dynamics, where: {metric: total_variation, round: 3, policy: $policy}}
    some: scenario
    above: {where: {metric: total_variation, round: 3, policy: erm}}
