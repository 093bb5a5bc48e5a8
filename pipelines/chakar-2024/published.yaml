# The study's published figures, judged against the study as it was run: the stages `…_as_run` of ../chakar-2024.yaml.
version: 1

params:
  acs: sample

  table_1: {synthetic: 20000, german: 1000, acs: 195665, clients: 30000}

  # A cell is [published mean, published standard deviation, tolerance]. The test rows are the study's own, so only the
  # seeds differ. A tolerance is twice the deviation, about three standard errors of the difference between two means of
  # five seeds, and 0.0015 for the rounding of both figures. It is capped by the tolerance that we used while the splits
  # were unknown, which also stands for the two deviations above 0.3, since those look like artefacts.
  # ACSIncome has a fourth number, for the sample: three standard errors between 5,870 and 39,133 test rows.
  table_2:
    synthetic:
      error_rate:
        {erm: [0.222, 0.002, 0.0055], covariance: [0.253, 0.003, 0.0075], kde: [0.253, 0.009, 0.0195], loss: [0.246, 0.002, 0.0055]}
      equal_improvability:
        {erm: [0.118, 0.007, 0.0155], covariance: [0.003, 0.002, 0.0055], kde: [0.003, 0.003, 0.0075], loss: [0.002, 0.001, 0.0035]}
    german:
      error_rate:
        {erm: [0.220, 0.009, 0.0195], covariance: [0.262, 0.009, 0.0195], kde: [0.249, 0.031, 0.02], loss: [0.237, 0.008, 0.0175]}
      equal_improvability:
        {erm: [0.041, 0.008, 0.0175], covariance: [0.022, 0.023, 0.0475], kde: [0.226, 0.388, 0.05], loss: [0.016, 0.013, 0.0275]}
    acs:
      error_rate:
        {erm: [0.185, 0.000, 0.0015, 0.017], covariance: [0.200, 0.000, 0.0015, 0.017], kde: [0.196, 0.001, 0.0035, 0.017], loss: [0.195, 0.000, 0.0015, 0.017]}
      equal_improvability:
        {erm: [0.031, 0.001, 0.0035, 0.009], covariance: [0.008, 0.001, 0.0035, 0.009], kde: [0.005, 0.001, 0.0035, 0.009], loss: [0.006, 0.001, 0.0035, 0.009]}
  table_4:
    clients:
      error_rate:
        {erm: [0.175, 0.001, 0.0035], covariance: [0.177, 0.001, 0.0035], kde: [0.176, 0.001, 0.0035], loss: [0.176, 0.001, 0.0035]}
      equal_improvability:
        {erm: [0.009, 0.001, 0.0035], covariance: [0.004, 0.002, 0.0055], kde: [0.002, 0.001, 0.0035], loss: [0.003, 0.001, 0.0035]}
      demographic_parity:
        {erm: [0.020, 0.001, 0.0035], covariance: [0.017, 0.001, 0.0035], kde: [0.016, 0.001, 0.0035], loss: [0.014, 0.001, 0.0035]}
      equal_opportunity:
        {erm: [0.027, 0.001, 0.0035], covariance: [0.018, 0.001, 0.0035], kde: [0.016, 0.001, 0.0035], loss: [0.009, 0.003, 0.0075]}
      equalized_odds:
        {erm: [0.027, 0.001, 0.0035], covariance: [0.018, 0.001, 0.0035], kde: [0.016, 0.001, 0.0035], loss: [0.009, 0.002, 0.0055]}
  table_6:
    synthetic:
      error_rate:
        {erm: [0.205, 0.003, 0.0075], covariance: [0.244, 0.007, 0.0155], kde: [0.227, 0.009, 0.0195], loss: [0.226, 0.009, 0.0195]}
      equal_improvability:
        {erm: [0.140, 0.036, 0.072], covariance: [0.004, 0.002, 0.0055], kde: [0.010, 0.005, 0.0115], loss: [0.012, 0.009, 0.0195]}
    german:
      error_rate:
        {erm: [0.221, 0.010, 0.02], covariance: [0.299, 0.012, 0.024], kde: [0.241, 0.022, 0.044], loss: [0.238, 0.035, 0.07]}
      equal_improvability:
        {erm: [0.059, 0.046, 0.092], covariance: [0.013, 0.025, 0.05], kde: [0.045, 0.058, 0.116], loss: [0.013, 0.019, 0.0395]}
    acs:
      error_rate:
        {erm: [0.181, 0.002, 0.0055, 0.017], covariance: [0.202, 0.002, 0.0055, 0.017], kde: [0.184, 0.002, 0.0055, 0.017], loss: [0.185, 0.002, 0.0055, 0.017]}
      equal_improvability:
        {erm: [0.034, 0.001, 0.0035, 0.009], covariance: [0.012, 0.010, 0.02, 0.02], kde: [0.008, 0.004, 0.009, 0.009], loss: [0.003, 0.002, 0.0055, 0.009]}
  table_9:
    german:
      error_rate:
        {erm: [0.214, 0.015, 0.03], covariance: [0.214, 0.016, 0.032], kde: [0.273, 0.034, 0.068], loss: [0.295, 0.018, 0.036]}
      equal_improvability:
        {erm: [0.121, 0.037, 0.074], covariance: [0.120, 0.040, 0.08], kde: [0.064, 0.087, 0.174], loss: [0.400, 0.490, 0.05]}
    clients:
      error_rate:
        {erm: [0.174, 0.001, 0.0035], covariance: [0.177, 0.001, 0.0035], kde: [0.175, 0.001, 0.0035], loss: [0.191, 0.003, 0.0075]}
      equal_improvability:
        {erm: [0.013, 0.002, 0.0055], covariance: [0.003, 0.001, 0.0035], kde: [0.003, 0.000, 0.0015], loss: [0.003, 0.002, 0.0055]}

  datasets:
    synthetic: {name: Synthetic, tolerance: 2}
    german: {name: German credit, tolerance: 2}
    acs: {name: ACSIncome, tolerance: "$acs_tolerance[$acs]"}
    clients: {name: Credit clients, tolerance: 2}
  acs_tolerance: {census: 2, sample: 3}

  statistics:
    error_rate: overall
    equal_improvability: deviation
    demographic_parity: deviation
    equal_opportunity: deviation
    equalized_odds: deviation

  artefact: The published spread suggests seeds in which a group had nobody rejected, which the study's code scores as a disparity of up to 1.
  as_erm: With no penalty our value is within the tolerance of the published one too.
  two_optima: In two seeds of five, KDE ends at a model under which nearly all the rejected can improve, with larger disparities.

  # Total variation after three rounds.
  figure_5:
    i: {erm: 0.31, dp: 0.20, be: 0.20, er: 0.22, ilfcr_published: 0.29, ei: 0.20}
    ii: {erm: 0.27, dp: 0.15, be: 0.16, er: 0.13, ilfcr_published: 0.52, ei: 0.09}
    iii: {erm: 0.38, dp: 0.24, be: 0.28, er: 0.11, ilfcr_published: 0.30, ei: 0.11}
    iv: {erm: 0.06, dp: 0.06, be: 0.05, er: 0.07, ilfcr_published: 0.39, ei: 0.04}

x-whole-acs: &whole-acs
  cells: {dataset: acs, metric: equal_improvability}
  value: {from: overview, column: n, where: {dataset: acs, statistic: overall}}
  at_least: 195000
  reason: The ACSIncome sample is too small to settle a disparity; the profile `census` reads the whole.

x-cell: &cell
  source: Chakar et al. 2024
  value: &value
    from: audit_as_run
    where: &row {dataset: $dataset.label, metric: $metric.label, statistic: "$statistics[$metric]", method: $method.label, sensitive: one}
    max_over: attribute
  near: $method[0]
  within: $method[$datasets[$dataset].tolerance]

x-erm: &erm {exclude: {method: [covariance, kde, loss]}}
x-penalties: &penalties {exclude: {method: erm}, control: no-penalty}

claims:
  - name: Table 1, the number of people
    source: Chakar et al. 2024
    matrix: {dataset: $table_1}
    value: {from: overview, column: n, where: {dataset: $dataset.label, statistic: overall}}
    near: $dataset
    within: 0
    when: {<<: *whole-acs, cells: {dataset: acs}, reason: "This is a sample; the profile `census` reads the whole."}
    differs:
      - cells: {dataset: clients}
        reason: The file has 30,000, but the study's code drops the 468 whose education is "other" or unknown, as we do.

  - <<: [*erm, *cell]
    name: Table 2, ERM
    matrix: &table-2 {dataset: $table_2, metric: $dataset, method: $metric}
    when: *whole-acs

  - <<: [*penalties, *cell]
    name: Table 2, the penalties
    matrix: *table-2
    when: *whole-acs
    uninformative:
      - cells:
          - {dataset: german, metric: error_rate, method: loss}
          - {dataset: german, metric: equal_improvability, method: [covariance, loss]}
          - {dataset: acs, metric: error_rate}
        reason: $as_erm
    differs:
      - cells: {dataset: synthetic, metric: equal_improvability, method: loss}
        reason: The cause is not known. An independent calculation over ten seeds gives 0.006, near our value.
      - {cells: {dataset: german, metric: equal_improvability, method: kde}, reason: $artefact}

  - <<: [*erm, *cell]
    name: Table 4, ERM
    matrix: &table-4 {dataset: $table_4, metric: $dataset, method: $metric}
    differs:
      - cells: {metric: equal_improvability}
        reason: It misses the tolerance by less than 0.0001, for no known cause.

  - <<: [*penalties, *cell]
    name: Table 4, the penalties
    matrix: *table-4
    uninformative: [{cells: {dataset: clients, metric: error_rate}, reason: $as_erm}]
    differs: [{cells: {method: kde, metric: {not: error_rate}}, reason: $two_optima}]

  - <<: [*erm, *cell]
    name: Table 6, ERM
    matrix: &table-6 {dataset: $table_6, metric: $dataset, method: $metric}
    value: &of-network {<<: *value, from: network_audit}
    allow: &searched {inexact-search: "A network's best move has no exact search, here or in the study."}
    when: *whole-acs

  - <<: [*penalties, *cell]
    name: Table 6, the penalties
    matrix: *table-6
    value: *of-network
    allow: *searched
    when: *whole-acs
    uninformative:
      - cells:
          - {dataset: [synthetic, german], metric: error_rate, method: [kde, loss]}
          - {dataset: german, metric: equal_improvability, method: kde}
          - {dataset: acs, metric: error_rate}
        reason: $as_erm
    differs:
      - cells: {dataset: german, method: covariance}
        reason: The study's settings were not released. Its error is about that of accepting everybody, and our held-out rows choose a milder penalty.

  - <<: [*erm, *cell]
    name: Table 9, ERM
    note: &stale >-
      The row for ACSIncome is not judged. It equals Table 2's to within 0.001, and the study's notebooks for one and
      for two attributes hold results that agree to six digits, so it looks like a stale copy.
    matrix: &table-9 {dataset: $table_9, metric: $dataset, method: $metric}
    value: &of-two {<<: *value, where: {<<: *row, sensitive: two}}

  - <<: [*penalties, *cell]
    name: Table 9, the penalties
    note: *stale
    matrix: *table-9
    value: *of-two
    uninformative:
      - cells:
          - {dataset: german, method: [covariance, kde]}
          - {dataset: clients, metric: error_rate, method: [covariance, kde]}
        reason: $as_erm
    differs:
      - cells: {dataset: german, metric: equal_improvability, method: loss}
        reason: In most seeds some group has nobody rejected, so the disparity is undefined. ${artefact}
        undefined: true
      - {cells: {dataset: clients, metric: equal_improvability, method: kde}, reason: $two_optima}

  - name: Figure 4, the 24 curves
    source: Chakar et al. 2024
    note: Each curve in all ten rounds. Nothing is sampled, so the tolerance is only for the choice among tied thresholds.
    matrix: {scenario: $figure_5, policy: $scenario}
    value:
      from: dynamics
      where: {metric: total_variation, scenario: $scenario.label, policy: $policy.label, round: {at_most: 9}}
      every: round
    near: {from: published_curves, where: {scenario: $scenario.label, policy: $policy.label}, every: round}
    within: 0.01
    differs:
      - cells:
          - {scenario: i, policy: be}
          - {scenario: ii, policy: [dp, er]}
          - {scenario: iii, policy: [dp, be]}
          - {scenario: iv, policy: [er, ilfcr_published]}
        reason: The curves are up to 0.055 apart. Many thresholds tie and the paper does not say which it takes, but we have not shown that to be the cause.

  - name: Total variation after three rounds
    source: Guldogan et al. 2023, Figure 5, which the study reports to match exactly
    note: The tolerance is 0.005 for the published rounding, and 0.01 for the choice among tied thresholds.
    matrix: {scenario: $figure_5, policy: $scenario}
    value: {from: dynamics, where: {metric: total_variation, round: 3, scenario: $scenario.label, policy: $policy.label}}
    near: $policy
    within: 0.015
    differs:
      - cells: [{scenario: i, policy: be}, {scenario: ii, policy: dp}]
        reason: An independent calculation gives our value. Many thresholds tie, and the paper does not say which it takes.
