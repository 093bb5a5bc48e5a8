# Liu, Dean, Rolf, Simchowitz and Hardt (ICML 2018), "Delayed Impact of Fair Machine Learning".
# docs/reproductions/liu-2018.md has the findings.
version: 1

params:
  tolerance: 0
  # The authors' notebook, for the Black group.
  thresholds:
    mild: {max_profit: 645.0, equal_opportunity: 557.3, demographic_parity: 480.1}
    severe: {max_profit: 716.2, equal_opportunity: 601.3, demographic_parity: 562.5}

controls:
  no-constraint: {tolerance: 1}

include:
  - {file: fico/cells.yaml, as: fico}

stages:
  # The sample is 12.067% Black. A second population tries 18%.
  rows:
    kind: sql
    inputs: {cells: fico/cells}
    matrix: {black_share: {sample: 0, eighteen: 0.18}}
    query: |
      with totals as (select sum(people * (race = 'White')) as white, sum(people * (race = 'Black')) as black from cells)
      select race, score, repaid, people * case when race = 'Black' and :share > 0 then 1.0 * :share * white / ((1 - :share) * black) else 1 end as people
      from cells cross join totals where race in ('Black', 'White')
    parameters: {share: $black_share}

  people:
    kind: prepare
    data: rows
    label: {column: repaid, favourable: 1}
    groups: {race: {protected: Black}}
    weight: people
    keep: [score]

  scores: {kind: train, data: people, model: {type: scores, column: score, accept: {at_least: 620}}}

  lender:
    kind: decide
    model: scores
    data: people
    matrix:
      loss: {mild: 4, severe: 10}
      rule: [max_profit, equal_opportunity, demographic_parity]
    rule: $rule
    loss: $loss
    tolerance: $tolerance

  impact:
    kind: simulate
    dynamics: outcome
    model: lender
    data: people
    matrix: {clip: [expectation, outcomes]} # the authors' is the first
    success: 75
    failure: -150
    range: [300, 850]
    clip: $clip

  # A curve's peak, and where it falls through zero: between two scores, as a threshold is quoted.
  landmarks:
    kind: sql
    inputs: {curves: {from: impact.curves, where: &curve {black_share: sample, clip: expectation, loss: mild, rule: max_profit}}}
    query: |
      with black as (
        select score, selection_rate as rate, mean_change as change, lag(score) over down as score_above,
          lag(selection_rate) over down as rate_above, lag(mean_change) over down as change_above
        from curves where "group" = 'Black' and score is not null window down as (order by score desc)),
      peak as (select * from black order by change desc limit 1),
      zero as (select *, 1.0 * change / (change - change_above) as back from black where change < 0 and change_above >= 0)
      select 'best_rate' as metric, rate as value from peak
      union all select 'best_change', change from peak
      union all select 'harm_rate', rate + back * (rate_above - rate) from zero
      union all select 'harm_threshold', score + back * (score_above - score) from zero
    output: metrics

  summary:
    kind: report
    title: Liu et al. 2018
    text: One round of loans, in which repaying adds 75 points to a credit score and defaulting takes 150. The published figures are those of the authors' notebook.
    labels:
      {max_profit: Max profit, equal_opportunity: Equal opportunity, demographic_parity: Demographic parity, mild: A default costs 4,
       severe: A default costs 10, selection_rate: Selection rate, change: Mean change in score, best_rate: Selection rate at the peak,
       best_change: Mean change at the peak, harm_rate: Selection rate from which loans harm, harm_threshold: Score below which loans harm}
    sections:
      - title: Who gains
        table: {from: impact, where: {black_share: sample, clip: expectation, metric: [selection_rate, change], statistic: group}, rows: [loss, rule], columns: [metric, group], decimals: 3}
      - title: Thresholds
        table: {from: lender.metrics, where: {black_share: sample}, rows: [loss, rule], columns: group, decimals: 1, published: Thresholds}
      - title: Outcome curves
        lines: {from: impact.curves, where: *curve, x: selection_rate, y: mean_change, color: group, y_label: Mean change in score}
      - title: The Black group's curve
        table: {from: landmarks, rows: metric, decimals: 3}

claims:
  - name: Thresholds for the Black group
    source: Liu et al. 2018, the authors' notebook
    note: The tolerance is the rounding of the figures.
    matrix: {loss: [mild, severe], rule: {max_profit: null, equal_opportunity: no-constraint, demographic_parity: no-constraint}}
    value: {from: lender.metrics, where: {black_share: sample, loss: $loss, rule: $rule.label, group: Black}}
    near: $thresholds[$loss][$rule.label]
    within: 0.05
    control: $rule

  - name: Parity does active harm where a default costs 4
    source: Liu et al. 2018
    value: {from: impact, where: {<<: &black {metric: change, group: Black}, loss: mild, rule: demographic_parity}, every: &variants [black_share, clip]}
    below: 0
    control: no-constraint

  - name: No other policy does active harm
    source: Liu et al. 2018
    value:
      from: impact
      where: [{<<: *black, loss: severe}, {<<: *black, rule: [max_profit, equal_opportunity]}]
      every: [black_share, clip, loss, rule]
    above: 0

  - name: Equal opportunity does relative harm where a default costs 4
    source: Liu et al. 2018
    value: {from: impact, where: {<<: *black, loss: mild, rule: equal_opportunity}, every: *variants}
    below: {where: {<<: *black, loss: mild, rule: max_profit}, every: *variants}
    control: no-constraint

  - name: Both rules beat max profit where a default costs 10
    source: Liu et al. 2018
    matrix: {rule: [equal_opportunity, demographic_parity]}
    value: {from: impact, where: {<<: *black, loss: severe, rule: $rule}, every: *variants}
    above: {where: {<<: *black, loss: severe, rule: max_profit}, every: *variants}
    control: no-constraint

  - name: Loans harm the Black group below a threshold of 497.5
    source: Liu et al. 2018, the authors' notebook
    value: {from: landmarks, where: {metric: harm_threshold}}
    near: 497.5
    within: 0.05
    differs: The curve crosses zero at 527.8. The notebook draws the line with the White group's chances of repaying. No policy changes sides.
