# Does training for equal improvability (Chakar et al. 2024) reduce segregation (Heidari et al. 2019)?
# Neither paper asks this. On German credit, rejected people make their best move each round, and the model is trained again.
version: 1

params:
  budget: 1.1
  rounds: 3
  seeds: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  epochs: 300

profiles:
  # Runs every stage in a moment. Its numbers mean nothing.
  smoke: {seeds: [1], epochs: 10, rounds: 1}

include:
  - {file: chakar-2024/german.yaml, as: german, params: {order: rising}}

stages:
  fit:
    kind: train
    data: {from: german/parts.train, where: {sensitive: [one]}}
    matrix:
      method:
        erm: {penalty: none, lambda: 0}
        covariance: {penalty: covariance, lambda: 0.999}
        kde: {penalty: kde, lambda: 0.8}
        loss: {penalty: loss, lambda: 0.5}
      seed: $seeds
    model: {type: logistic}
    use_groups: true
    scale: {standard: $sensitive.standardise}
    fairness: {<<: $method, budget: $budget}
    optimizer: {rate: 0.005, epochs: $epochs, batch: 256, weight_decay: 1e-4}
    holdout: 0.2
    seed: $seed

  # The data cannot say whether a move changes who repays, so both answers are tried.
  on_paper: &striving
    kind: simulate
    dynamics: improvement
    model: fit
    data: german/parts.train
    budget: $budget
    rounds: $rounds

  for_real:
    <<: *striving
    truth: {from: fit, where: {method: erm}}
    seed: $seed

  separation:
    kind: segregate
    matrix: {change: [on_paper, for_real]}
    data: $change
    area: simulated_accepted
    indices: [dissimilarity, clustering]

  outcomes:
    kind: evaluate
    matrix: {change: [on_paper, for_real]}
    model: $change
    data: $change
    measures: [error_rate, demographic_parity]

  summary:
    kind: report
    title: Does equal improvability reduce segregation?
    text: |
      Each round, the rejected among 800 German credit applicants make their best move within the budget, and the lender trains again on everyone. Dissimilarity compares the age groups across the accepted and the rejected. Clustering asks how much the young are surrounded by other young people in their features.

      The data cannot say whether a move changes who repays. "On paper" assumes that it never does. "For real" takes the unpenalised model's score as the true chance of repaying. Trust only what holds under both, and remember that the seeds vary the training, not the 800 people.
    labels: {erm: ERM, covariance: Covariance, kde: KDE, loss: Loss, on_paper: On paper, for_real: For real}
    sections:
      - title: Segregation round by round
        lines: {from: separation, x: round, color: method, facet: [metric, change], free: y, y_label: Index}
      - title: Segregation at the start and at the end
        table: {from: separation, where: {round: [0, $rounds]}, rows: [metric, change, round], columns: method, decimals: 4}
      - title: Who is accepted
        lines: {from: outcomes, where: {metric: demographic_parity, statistic: group}, x: round, color: method, facet: [group, change], y_label: Share accepted}
      - title: What it costs
        lines: {from: outcomes, where: {metric: error_rate, statistic: overall}, x: round, color: method, facet: change}

claims:
  - name: Training for equal improvability ends in less segregation than ERM
    note: A hypothesis of ours, written down before the first run. It compares means over ten seeds.
    matrix:
      metric: [dissimilarity, clustering]
      change: [on_paper, for_real]
      method: [covariance, kde, loss]
    value: {from: separation, where: &at-the-end {metric: $metric, change: $change, method: $method, round: $rounds}}
    below: {where: {<<: *at-the-end, method: erm}}
    differs:
      - cells: {metric: dissimilarity, change: for_real, method: kde}
        reason: Dissimilarity falls under ERM, and rises under this penalty.
      - cells: {metric: clustering, change: on_paper, method: loss}
        reason: Clustering hardly moves under any method.
