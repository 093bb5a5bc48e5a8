# The study's tables and figures, from the stages of ../chakar-2024.yaml.
version: 1

params:
  acs: sample
  acs_files:
    sample: a random 15% sample, which is too small to settle the EI figures. So those claims are not tested, which is neither a pass nor a failure
    census: the Census Bureau's person records. The default, a 15% sample, is too small to settle the EI figures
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
    title: Equal improvability, reproduced
    text: >
      Chakar et al. 2024 test three penalties that aim at equal improvability (EI): among the rejected, every group
      should have the same share who can reach acceptance within an effort budget. A disparity is the largest distance
      between a group and everyone. ERM is training without a penalty.
    labels:
      dataset: Data
      sensitive: Attributes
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
    sections:
      - title: Four things to know
        text: |
          The published disparities of 0.226 ± 0.388 and 0.400 ± 0.490 on German credit look like an artefact. The study's code scores a group in which nobody is rejected as 0, which can make a seed's disparity 1. Here such a value is undefined, and the tables count them.

          The study's code picks the improvable columns by position, and on German credit and Credit clients the positions miss the features that the papers intend. This pipeline names them.

          On Credit clients the study's code counts a default as the favourable outcome. That is reproduced here, and Table 4 shows the sensible reading beside it.

          For ACSIncome this run asks for ${acs_files[$acs]}.
      - title: Table 2. Logistic regression
        table:
          <<: *table
          from: audit
          where:
            - {<<: $error, sensitive: one, dataset: &original [synthetic, german, acs]}
            - {<<: $disparity, sensitive: one, dataset: *original}
      - title: Table 4. Credit card clients
        table:
          <<: *table
          from: audit
          where:
            - {<<: $error, sensitive: one, dataset: [clients, repaid]}
            - metric: [equal_improvability, demographic_parity, equal_opportunity, equalized_odds]
              statistic: deviation
              sensitive: one
              dataset: [clients, repaid]
      - title: Table 6. A network with four hidden units
        table: {<<: *table, from: network_audit, where: [$error, $disparity]}
      - title: The learning rates behind Table 6
        text: >
          Held-out training rows chose the rate and λ together, on means over the seeds: for ERM the lowest error,
          and for a penalty the lowest disparity within 0.05 of its lowest error.
        table: &chosen {from: network.choices, where: {chosen: true, seed: 1}, rows: dataset, columns: method, column: rate}
      - title: The λ behind Table 6
        table: {<<: *chosen, column: lambda}
      - title: Table 9. Two sensitive attributes
        text: Each seed's disparity is that of the worse attribute.
        table:
          <<: *table
          from: audit
          where: [{<<: $error, sensitive: two}, {<<: $disparity, sensitive: two}]
      - title: ACSIncome with the study's number of steps
        text: >
          On the sample, the study's 100 epochs are only 15% of its steps, and leave some fits unfinished.
          We added this table after seeing that. It changes nothing but the number of epochs.
        table: {<<: *table, from: longer_audit, rows: [sensitive, metric], where: [$error, $disparity]}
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
          The published ILFCR curves follow a formula other than the policy's definition, so both are shown.
        lines: {<<: *curves, from: dynamics, facet: scenario}
      - title: Total variation after three rounds
        table: {from: dynamics, where: {metric: total_variation, round: 3}, rows: scenario, columns: policy}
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
