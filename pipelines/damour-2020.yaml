# D'Amour, Srinivasan, Atwood, Baljekar, Sculley and Halpern (FAT* 2020), "Fairness Is Not Static": the lending study.
# docs/reproductions/damour-2020.md has the findings.
version: 1

params:
  applicants: 20000
  seeds: {from: 0, to: 99, step: 1}
  tolerance: 0

profiles:
  smoke: {applicants: 200, seeds: [0, 1]}

controls:
  no-constraint: {tolerance: 1}

stages:
  levels:
    kind: sql
    query: |
      with levels(level, chance, first, second) as (values
        (0, 0.1, 0, 10), (1, 0.2, 10, 10), (2, 0.45, 10, 20), (3, 0.6, 20, 30), (4, 0.65, 30, 30), (5, 0.7, 30, 0), (6, 0.7, 0, 0))
      select 'advantaged' as start, level, first as people, 1 as repaid, chance as share from levels
      union all select 'disadvantaged', level, second, 0, 1 - chance from levels

  # `share` weighs each level's two outcomes, so a tree learns its chance of repaying exactly.
  outcomes: {kind: prepare, data: levels, label: {column: repaid, favourable: 1}, groups: {start: }, features: &level {level: {range: [0, 6]}}, weight: share}
  truth: {kind: train, data: outcomes, model: {type: tree}}

  people: {kind: prepare, data: levels, groups: {start: }, features: *level, count: people}
  scores: {kind: train, data: people, model: {type: scores, column: level, accept: {at_least: 3}}}

  lender:
    kind: decide
    model: scores
    data: people
    truth: truth
    matrix: {rule: [max_profit, equal_opportunity]}
    rule: $rule
    tolerance: $tolerance

  # With the paper's own seed.
  figure_4: &lending
    kind: simulate
    dynamics: outcome
    model: lender
    data: people
    truth: truth
    success: 1
    failure: -1
    play: {applicants: $applicants}
    retrain: true
    accept_first: 1
    rng: gym
    seed: 200
    decision_seed: 50

  runs:
    <<: *lending
    matrix: {world: {moving: {up: 1, down: -1}, static: {up: 0, down: 0}}, seed: $seeds}
    exclude: [{world: static, rule: max_profit}]
    success: $world.up
    failure: $world.down
    seed: $seed

  # The signed gap, which the paper's absolute one hides.
  signed:
    kind: sql
    inputs: {m: {from: runs, where: {rule: equal_opportunity, world: moving}}}
    query: |
      select 'signed_gap' as metric, sum(case when "group" = 'advantaged' then value else -value end) as value
      from m where metric = 'true_positive_rate' and statistic = 'group'
    output: metrics

  summary:
    kind: report
    title: D'Amour et al. 2020
    text: Two groups of 100 people apply for loans, one at a time. Repaying raises a person's credit level and defaulting lowers it, and the lender solves its rule again after every loan. Credit is a group's mean chance of repaying, which starts at 0.590 and 0.495.
    labels: {max_profit: Max profit, equal_opportunity: Equal opportunity, loans: Loans, success_chance: Credit at the end}
    sections:
      - title: Figure 4. Loans, at the paper's seed
        table: {from: figure_4, where: {metric: loans, statistic: group}, rows: rule, columns: group, decimals: 0, published: Figure 4}
      - title: Figure 4. Credit at the end, at the paper's seed
        table: {from: figure_4, where: {metric: success_chance, statistic: group}, rows: rule, columns: group, decimals: 4, published: Figure 4}
      - title: The same over all seeds
        bars: {from: runs, where: {metric: [loans, success_chance], statistic: group, world: moving}, x: rule, color: group, facet: metric, free: y}
      - title: Figure 5
        text: The absolute gap between the groups' true positive rates over a whole run, under equal opportunity.
        table: {from: runs, where: &gap {metric: true_positive_rate, statistic: gap, rule: equal_opportunity}, rows: world, decimals: 5, published: Figure 5}

claims:
  - name: Figure 4
    source: D'Amour et al. 2020, the ends of the curves
    note: The tolerances are the most that one applicant can change, since the authors read their curves one step earlier.
    matrix:
      metric:
        loans: {within: 1, max_profit: {advantaged: 3742, disadvantaged: 2124}, equal_opportunity: {advantaged: 4123, disadvantaged: 3197}}
        success_chance: {within: 0.0025, max_profit: {advantaged: 0.477, disadvantaged: 0.405}, equal_opportunity: {advantaged: 0.434, disadvantaged: 0.3105}}
      rule: {max_profit: null, equal_opportunity: no-constraint}
      group: [advantaged, disadvantaged]
    value: {from: figure_4, where: {metric: $metric.label, rule: $rule.label, group: $group}}
    near: $metric[$rule.label][$group]
    within: $metric.within
    control: $rule
    differs:
      - cells: {metric: loans, rule: max_profit}
        reason: The authors' code searches for its threshold approximately, and rejects five profitable applicants. Ours is exact.

  - name: Figure 5
    source: D'Amour et al. 2020
    note: The tolerance is about one standard error of the mean over the seeds.
    matrix: {world: {moving: 0.00676, static: 0.00437}}
    value: {from: runs, where: {<<: *gap, world: $world.label}}
    near: $world
    within: 0.0005
    control: no-constraint

  - name: Equal opportunity gives the disadvantaged more loans
    source: D'Amour et al. 2020
    value: {from: runs, where: &loans {metric: loans, group: disadvantaged, world: moving, rule: equal_opportunity}}
    above: {where: {<<: *loans, rule: max_profit}}
    <<: &tested {test: {over: seed}, control: no-constraint}

  - name: Equal opportunity leaves the disadvantaged with lower credit
    source: D'Amour et al. 2020
    value: {from: runs, where: {<<: *loans, metric: success_chance}}
    below: {where: {<<: *loans, metric: success_chance, rule: max_profit}}
    <<: *tested

  - name: Equal opportunity widens the gap in credit
    source: D'Amour et al. 2020
    value: {from: runs, where: &credit {metric: success_chance, statistic: gap, world: moving, rule: equal_opportunity}}
    above: {where: {<<: *credit, rule: max_profit}}
    <<: *tested

  - name: Both groups lose credit under max profit, in every seed
    source: D'Amour et al. 2020
    matrix: {group: {advantaged: 0.590, disadvantaged: 0.495}}
    value: {from: runs, where: {metric: success_chance, group: $group.label, rule: max_profit}, every: seed}
    below: $group

  - name: Where people move, the true positive rates differ more
    source: D'Amour et al. 2020, Figure 5
    value: {from: runs, where: {<<: *gap, world: moving}}
    above: {where: {<<: *gap, world: static}}
    test: {over: seed}

  - name: That gap favours one group
    note: Our question of Figure 5, at 0.025 for each side.
    matrix: {side: {advantaged: {above: 0}, disadvantaged: {below: 0}}}
    value: {from: signed}
    <<: $side
    test: {over: seed, alpha: 0.025}
    differs: The signed gap cannot be told from zero, so the absolute one shows more spread, and no bias.
