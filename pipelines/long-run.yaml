# Which fairness method helps whom in the long run? Every method, under three behaviours, on German credit.
# docs/reproductions/long-run.md has the findings and the assumptions.
version: 1

params:
  budget: 1.1
  rounds: 5
  seeds: {from: 1, to: 20, step: 1}
  epochs: 300
  first: null # how many people to use; null for all
  # The first three strengths are those of Chakar et al. The others were set once, and not tuned.
  training:
    erm: {}
    covariance: {penalty: covariance, lambda: 0.999, budget: $budget}
    kde: {penalty: kde, lambda: 0.8, budget: $budget}
    loss: {penalty: loss, lambda: 0.5, budget: $budget}
    parity_penalty: {penalty: demographic_parity, lambda: 0.5}
    opportunity_penalty: {penalty: equal_opportunity, lambda: 0.5}
    odds_penalty: {penalty: equalized_odds, lambda: 0.5}
    recourse_penalty: {penalty: recourse, lambda: 0.1}
    reweighing: {reweigh: true}
  rules:
    max_profit: max_profit
    single_threshold: single_threshold
    parity_rule: demographic_parity
    opportunity_rule: equal_opportunity
    odds_rule: equalized_odds

profiles:
  # Runs every stage in a moment. Its numbers mean nothing.
  smoke: {seeds: [1], epochs: 10, rounds: 1, first: 150}

include:
  - {file: chakar-2024/german.yaml, as: german, params: {order: rising}}

stages:
  parts: {kind: split, data: &everyone {from: german/people, where: {sensitive: one}}, matrix: {seed: $seeds}, first: $first, train: 0.8, seed: $seed}

  # It stands for each person's true chance of repaying, and is the same in every run.
  truth: &logistic
    kind: train
    data: *everyone
    model: {type: logistic}
    use_groups: true
    scale: {standard: [duration, amount]}
    optimizer: {rate: 0.005, epochs: $epochs, batch: 256, weight_decay: 1e-4}

  trained: {<<: *logistic, data: parts.train, matrix: {variant: $training}, fairness: $variant, seed: $seed}

  decided: {kind: decide, model: {from: trained, where: {variant: erm}}, data: parts.train, matrix: {variant: $rules}, rule: $variant}

  imitation:
    <<: &years
      kind: simulate
      matrix:
        method:
          {erm: trained, covariance: trained, kde: trained, loss: trained, parity_penalty: trained, opportunity_penalty: trained,
           odds_penalty: trained, recourse_penalty: trained, reweighing: trained,
           max_profit: decided, single_threshold: decided, parity_rule: decided, opportunity_rule: decided, odds_rule: decided}
      model: {from: $method, where: {variant: $method.label}}
      data: parts.train
      rounds: $rounds
      retrain: true
    dynamics: imitation
    criterion: {budget: 0.05} # at 0.1, the young all repay within three rounds, and some rules are undefined
  improvement: {<<: *years, dynamics: improvement, budget: $budget, truth: truth, seed: $seed}
  outcome: {<<: *years, dynamics: outcome, play: sampled, column: account, success: 1, failure: -2, truth: truth, seed: $seed}

  credit: {kind: evaluate, matrix: &all {behaviour: [imitation, improvement, outcome]}, model: truth, data: $behaviour, measures: [mean_prediction]}
  lending: {kind: evaluate, matrix: *all, model: $behaviour, data: $behaviour, measures: [demographic_parity, {profit: {loss: 1}}]}

  summary:
    kind: report
    title: Which fairness method helps whom in the long run?
    text: |
      800 German credit applicants respond to a lender for five rounds, and the lender trains again after each. Credit is a group's mean chance of repaying, under one fixed logistic model that we take for the truth. Each figure is the difference from unconstrained training (ERM) on the same people with the same luck, with its 95% interval over the seeds.

      Under imitation, people copy somebody with a better score who is within reach. Under improvement, the rejected make their best move within a budget. Under outcomes, repaying raises a borrower's account by a level, and defaulting lowers it by two.

      These are thought experiments. The lender sees everybody's label, the penalties' strengths are not tuned, and the seeds draw from one set of 1,000 people.
    labels:
      {erm: ERM, covariance: EI covariance, kde: EI KDE, loss: EI loss, parity_penalty: Parity penalty, opportunity_penalty: Opportunity penalty,
       odds_penalty: Odds penalty, recourse_penalty: Recourse penalty, reweighing: Reweighing, max_profit: Max profit rule,
       single_threshold: Single threshold rule, parity_rule: Parity rule, opportunity_rule: Opportunity rule, odds_rule: Odds rule,
       imitation: Imitation, improvement: Improvement, outcome: Outcomes}
    sections:
      - title: Credit at the end
        table:
          <<: &against-erm {rows: method, baseline: {method: erm}, uncertainty: ci, decimals: 3}
          from: credit
          where: {round: $rounds, statistic: group}
          columns: [behaviour, group]
      - title: Share accepted at the end
        table: {<<: *against-erm, from: lending, where: {metric: demographic_parity, round: $rounds, statistic: group}, columns: [behaviour, group]}
      - title: Profit at the end
        table: {<<: *against-erm, from: lending, where: {metric: profit, round: $rounds, statistic: overall}, columns: behaviour}
      - title: Credit under ERM, round by round
        lines: {from: credit, where: {method: erm, statistic: group}, x: round, color: group, facet: behaviour, y_label: Mean chance of repaying}

# These were picked from the results, so `alpha` is 0.05 over all 156 tests that could have been: 13 methods,
# 3 behaviours, 2 groups and 2 directions (Bonferroni).
claims:
  - name: Under outcomes, the penalties on today's rates and reweighing raise the credit of the young
    matrix: {method: [parity_penalty, opportunity_penalty, odds_penalty, reweighing]}
    value: {from: credit, where: &young {behaviour: outcome, group: young, round: $rounds, method: $method}}
    above: {where: {<<: *young, method: erm}}
    test: &paired {over: seed, alpha: 0.00032}

  - name: Under improvement, the same methods lower it
    matrix: {method: [parity_penalty, opportunity_penalty, odds_penalty, reweighing]}
    value: {from: credit, where: {<<: *young, behaviour: improvement}}
    below: {where: {<<: *young, behaviour: improvement, method: erm}}
    test: *paired

  - name: Under improvement, so do the penalties for equal improvability
    matrix: {method: [covariance, kde, loss]}
    value: {from: credit, where: {<<: *young, behaviour: improvement}}
    below: {where: {<<: *young, behaviour: improvement, method: erm}}
    test: *paired

  - name: Under outcomes, the loss and recourse penalties lower it
    matrix: {method: [loss, recourse_penalty]}
    value: {from: credit, where: *young}
    below: {where: {<<: *young, method: erm}}
    test: *paired

  - name: The parity and opportunity rules raise the credit of the older under improvement
    matrix: {method: [parity_rule, opportunity_rule]}
    value: {from: credit, where: {<<: *young, behaviour: improvement, group: older}}
    above: {where: {<<: *young, behaviour: improvement, group: older, method: erm}}
    test: *paired

  - name: Under outcomes, they lower it
    matrix: {method: [parity_rule, opportunity_rule]}
    value: {from: credit, where: {<<: *young, group: older}}
    below: {where: {<<: *young, group: older, method: erm}}
    test: *paired
