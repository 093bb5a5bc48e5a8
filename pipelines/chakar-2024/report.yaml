# The study's tables and figures, from the stages of ../chakar-2024.yaml.
version: 1

params:
  acs: sample
  acs_files:
    sample: a random 15% sample, too small to settle the disparities on its test rows
    census: the Census Bureau's person records. The headlines were written for a 15% sample, though their numbers are this run's
  error: {metric: error_rate, statistic: overall}
  disparity: {metric: equal_improvability, statistic: deviation}

x-table: &table {rows: [dataset, metric], columns: method, max_over: attribute}
x-curves: &curves
  where: {metric: total_variation}
  x: round
  color: policy
  y_label: Total variation
x-densities: &densities {x: x, y: density, color: group, free: [x, y], x_label: Feature}

stages:
  summary:
    kind: report
    title: Equal improvability (Chakar et al. 2024)
    text: >
      Chakar et al. 2024 test three penalties that aim at equal improvability (EI): among the rejected, every group
      should have the same share who can reach acceptance within an effort budget. A disparity is the largest distance
      between a group and everyone. ERM is training without a penalty. ACSIncome here is ${acs_files[$acs]}.
    numbers:
      with_sex: {from: sex_change, where: {statistic: deviation, moves: schooling and sex}, decimals: 3}
      without_sex: {from: sex_change, where: {statistic: deviation, moves: schooling}, decimals: 3}
      erm: {from: audit, where: {<<: $disparity, dataset: synthetic, method: erm}, decimals: 3}
    headlines:
      - title: On ACSIncome, the study's code lets people change their sex
        text: >-
          It counts a change of sex as an improvement. Over training and test rows together, ERM's disparity is {{with_sex}} with that
          move, and {{without_sex}} if only schooling can change, as the papers say. The tables below use the test rows alone.
        claims: Letting people change their sex
      - title: "Claim 1, that the penalties lower the disparity: shown on synthetic data alone"
        text: >-
          There it falls from {{erm}} to nearly nothing. On German credit most means fall, but none significantly. On credit card
          clients there is next to no disparity to lower, and the loss penalty can raise it. The cost in error is mostly under 0.05.
        claims: Claim 1
      - title: "Claim 2, that EI brings the groups together faster: reproduced, but its lead does not always last"
        text: >-
          After three rounds EI is ahead of the study's five other policies in every scenario. By round ten, one of them is slightly ahead
          in two of the four with one attribute. The groups converge under ERM too. Claim 3, on overfitting, has a pipeline of its own.
        claims: Claim 2
      - title: "The published tables and curves: most reproduce, but many say little"
        text: >-
          They are judged as the study was run. An uninformative cell would match with no penalty at all. The disparities of 0.226 and 0.400 on
          German credit look like an artefact of groups with nobody rejected.
        claims: [Table, Figure 4, Total variation]
    labels:
      dataset: Data
      sensitive: Attributes
      metric: Measure
      synthetic: Synthetic
      german: German credit
      acs: ACSIncome
      clients: Credit clients
      repaid: Credit clients, repaying favourable
      erm: ERM
      covariance: Covariance
      kde: KDE
      loss: Loss
      error_rate: Error rate
      equal_improvability: EI disparity
      demographic_parity: DP
      equal_opportunity: EO
      equalized_odds: EODD
      dp: DP
      be: BE
      er: ER
      ei: EI
      ilfcr: ILFCR
      ilfcr_published: ILFCR as published
      lambda: λ
      stage=dynamics: Ours
      stage=published_curves: Published
    sections:
      - title: Claim 1. Each penalty's change from ERM, as the study was meant
        text: Only the features that the papers name can change. On ACSIncome the sample is too small to settle the disparities.
        table:
          <<: *table
          from: audit
          rows: [sensitive, dataset, metric]
          where: [$error, $disparity]
          baseline: {method: erm}
          uncertainty: ci
      - title: The figures behind claim 1
        table: {<<: *table, from: audit, rows: [sensitive, dataset, metric], where: [$error, $disparity]}
      - title: Table 1. The data sets
        table: {from: overview, where: {statistic: overall}, rows: dataset, column: n, decimals: 0, published: Table 1}
      - title: Table 2. Logistic regression
        text: >
          This table and those below follow the study as it was run. Its code picks the improvable columns by position, and
          on all three real data sets it misses those that the papers name.
        table:
          <<: *table
          from: audit_as_run
          where:
            - {<<: $error, sensitive: one, dataset: &original [synthetic, german, acs]}
            - {<<: $disparity, sensitive: one, dataset: *original}
          published: Table 2
      - title: Table 4. Credit card clients
        text: The study's code counts a default as the favourable outcome. The tables for claim 1 have the sensible reading too.
        table:
          <<: *table
          from: audit_as_run
          where:
            - {<<: $error, sensitive: one, dataset: clients}
            - metric: [equal_improvability, demographic_parity, equal_opportunity, equalized_odds]
              statistic: deviation
              sensitive: one
              dataset: clients
          published: Table 4
      - title: Table 6. A network with four hidden units
        table: {<<: *table, from: network_audit, where: [$error, $disparity], published: Table 6}
      - title: The learning rates behind Table 6
        text: >
          Held-out training rows chose the rate and λ together, on means over the seeds: for ERM the lowest error,
          and for a penalty the lowest disparity within 0.05 of its lowest error.
        table: &chosen {from: network.choices, where: {chosen: true, seed: 1}, rows: dataset, columns: method, column: rate}
      - title: The penalty weights behind Table 6
        table: {<<: *chosen, column: lambda}
      - title: Table 9. Two sensitive attributes
        text: >
          Each seed's disparity is that of the worse attribute. The published row for ACSIncome is left out: it equals Table 2's
          to within 0.001, and looks like a stale copy.
        table:
          <<: *table
          from: audit_as_run
          where: [{<<: $error, sensitive: two}, {<<: $disparity, sensitive: two}]
          published: Table 9
      - title: Figures 1 and 6. Error against disparity
        text: Each point is one λ, from 0 up.
        scatter:
          from: tradeoff
          x: {where: $error}
          y: {where: $disparity}
          every: lambda
          color: method
          facet: dataset
          free: [x, y]
          pareto: lower-left
          x_label: Error rate
          y_label: EI disparity
      - title: Figures 3 and 4. Long-term unfairness
        text: >
          The total variation distance between two Gaussian groups, given as (mean, standard deviation), that start at
          (i) (0, 1) and (1, 0.5); (ii) (0, 0.5) and (1, 1); (iii) (0, 0.5) and (1, 0.5); (iv) (0, 2) and (0, 1).
          The published ILFCR curves follow a formula other than the policy's definition, so both are shown. The claims use the published one.
        lines: {<<: *curves, from: dynamics, facet: scenario}
      - title: Figure 4. Our curves beside the published ones
        lines:
          from: [dynamics, published_curves]
          where: {metric: total_variation, policy: {not: ilfcr}}
          x: round
          color: stage
          facet: [policy, scenario]
          y_label: Total variation
      - title: Total variation after three rounds
        table: {from: dynamics, where: {metric: total_variation, round: 3}, rows: scenario, columns: policy, published: Total variation}
      - title: The groups at the start
        density: {<<: *densities, from: dynamics.densities, where: {round: 0, policy: erm}, facet: scenario}
      - title: Figure 5. The groups after three rounds
        density: {<<: *densities, from: dynamics.densities, where: {round: 3}, facet: [policy, scenario]}
      - title: Figure 2. Long-term unfairness with two attributes
        text: In each scenario z1 starts as above, and z2 as in the next scenario. The two share one limit on the error.
        lines: {<<: *curves, from: dynamics_two, facet: [attribute, scenario]}
      - title: Figure 7a. The groups of z1 after three rounds
        density: {<<: *densities, from: dynamics_two.densities, where: {round: 3, attribute: z1}, facet: [policy, scenario]}
      - title: Figure 7b. The groups of z2 after three rounds
        density: {<<: *densities, from: dynamics_two.densities, where: {round: 3, attribute: z2}, facet: [policy, scenario]}
      - title: Figure 8. Favourable labels by sex
        bars: &bias {from: bias, where: {statistic: group, attribute: sex}, x: dataset, color: group, y_label: Share with the favourable label}
      - title: Figure 9. Favourable labels by age
        bars: {<<: *bias, where: {statistic: group, attribute: age}}
