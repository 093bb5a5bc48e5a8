# Hardt, Price and Srebro (NeurIPS 2016), "Equality of Opportunity in Supervised Learning": the FICO case study.
# docs/reproductions/hardt-2016.md has the findings.
version: 1

params:
  loss: 4.555555555555555 # 82/18: a loan pays where more than 82% repay
  tolerance: 0

controls:
  no-constraint: {tolerance: 1}

include:
  - {file: fico/cells.yaml, as: fico}

stages:
  people:
    kind: prepare
    data: fico/cells
    label: {column: repaid, favourable: 1}
    groups: {race: }
    weight: people
    keep: [score]

  scores: {kind: train, data: people, model: {type: scores, column: score, accept: {at_least: 620}}}

  lender:
    kind: decide
    model: scores
    data: people
    matrix: {rule: [max_profit, single_threshold, equal_opportunity, equalized_odds, demographic_parity]}
    rule: $rule
    loss: $loss
    tolerance: $tolerance

  audit:
    kind: evaluate
    model: lender
    data: people
    measures: [demographic_parity, equal_opportunity, false_positive_rate, {profit: {loss: $loss}}]

  shares:
    kind: sql
    inputs: {own: audit, best: {from: audit, where: {rule: max_profit}}}
    query: |
      select 'profit_share' as metric, 100.0 * own.value / best.value as value
      from own cross join best using (metric, statistic) where metric = 'profit' and statistic = 'overall'
    output: metrics

  summary:
    kind: report
    title: Hardt, Price and Srebro 2016
    text: What each fairness rule costs a lender who decides by credit score, and whom it accepts. The published figures are quoted from secondary sources.
    labels:
      {max_profit: Max profit, single_threshold: Single threshold, rule=equal_opportunity: Equal opportunity, equalized_odds: Equalized odds,
       rule=demographic_parity: Demographic parity, metric=demographic_parity: Selection rate, metric=equal_opportunity: True positive rate,
       false_positive_rate: False positive rate, profit_share: Profit (% of the maximum)}
    sections:
      - title: Profit
        table: {from: shares, rows: rule, columns: metric, decimals: 2, published: Profit}
      - title: Rates by race
        bars: {from: audit, where: {statistic: group, metric: {not: profit}}, x: rule, color: group, facet: metric, y_label: Rate}
      - title: Thresholds
        text: Equalized odds has no one threshold, since it accepts some at random.
        table: {from: lender.metrics, where: {rule: {not: equalized_odds}}, rows: rule, columns: group, decimals: 0}

claims:
  - name: Profit as a percentage of the maximum
    source: Hardt et al. 2016, the FICO case study
    note: The tolerance is one unit of the last published digit.
    matrix:
      rule:
        single_threshold: {published: 99.3, control: null}
        equal_opportunity: {published: 92.8, control: no-constraint}
        equalized_odds: {published: 80.2, control: no-constraint}
        demographic_parity: {published: 69.8, control: no-constraint}
    value: {from: shares, where: {rule: $rule.label}}
    near: $rule.published
    within: 0.1
    control: $rule.control
    differs:
      - cells: {rule: [equalized_odds, demographic_parity]}
        reason: The exact optimum is higher, by 0.2 and 0.7 points. We do not know why.

  - name: Parity costs most, then equalized odds, equal opportunity and a single threshold
    source: Hardt et al. 2016, the FICO case study
    value: {from: shares}
    order: {of: rule, is: [demographic_parity, equalized_odds, equal_opportunity, single_threshold, max_profit]}
    control: no-constraint
