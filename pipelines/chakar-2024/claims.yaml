# The study's claims, judged against the study as it was meant: the stages `fit` and `audit` of ../chakar-2024.yaml.
version: 1

params:
  double_starts: {} # the scenarios with two attributes
  acs: sample
  rounds: 10

  # Where a penalty is not shown to cost at most 0.05. The mark for ACSIncome describes the sample alone.
  costly:
    census:
      - &unsettled
        cells: [{dataset: synthetic, method: kde}, {dataset: german, sensitive: one, method: [covariance, kde]}]
        reason: The mean cost is under 0.05, but not significantly so after Holm's correction.
      - &german
        cells: {dataset: german, sensitive: two, method: [kde, loss]}
        reason: The mean cost is over 0.05. The study's own Table 9 has these penalties cost 0.059 and 0.081.
    sample:
      - *unsettled
      - *german
      - {cells: {dataset: acs, sensitive: two, method: loss}, reason: The mean cost is just over 0.05.}

claims:
  - name: Claim 1. Each penalty leaves a significantly smaller disparity than ERM
    source: Chakar et al. 2024, sections 4.1 and 4.2
    note: Logistic regression. The study calls the difference significant but tests nothing.
    matrix: &penalised
      sensitive:
        one: [synthetic, german, acs, clients, repaid]
        two: [german, acs, clients]
      dataset: $sensitive
      method: [covariance, kde, loss]
    value: &disparity
      from: audit
      where: &of-disparity {metric: equal_improvability, statistic: deviation, sensitive: $sensitive.label, dataset: $dataset, method: $method}
      max_over: attribute
    below: {<<: *disparity, where: {<<: *of-disparity, method: erm}}
    test: &paired {over: seed, alpha: 0.05, correct: holm}
    control: no-penalty
    when:
      cells: {dataset: acs}
      value: {from: overview, column: n, where: {dataset: acs, statistic: overall}}
      at_least: 195000
      reason: The ACSIncome sample is too small to settle a disparity; the profile `census` reads the whole.
    differs:
      - cells: {dataset: german, sensitive: two, method: loss}
        reason: In most seeds this penalty has some group never rejected, so the disparity is undefined.
        undefined: true
      - cells: {dataset: german, sensitive: two, method: covariance}
        reason: The mean is no smaller. The study's own Table 9 has 0.120 against 0.121.
      - cells: {dataset: german}
        reason: The mean is smaller, but on 200 test rows it varies too much between five seeds for that to be significant.
      - cells: {dataset: repaid, method: loss}
        reason: The penalty raises the disparity, in every seed.
      - cells: {dataset: [clients, repaid]}
        reason: If only education can change, ERM has next to no disparity to lower.

  - name: Claim 1. Each penalty has an error comparable to ERM's
    source: Chakar et al. 2024, sections 4.1 and 4.2
    note: Comparable is taken as at most 0.05 more, since the study says so of the 0.042 in its Table 2.
    matrix: *penalised
    value: {from: audit, where: &of-error {<<: *of-disparity, metric: error_rate, statistic: overall}}
    at_most: {where: {<<: *of-error, method: erm}}
    plus: 0.05
    test: *paired
    control: no-penalty
    uninformative: A penalty that did nothing would pass too, so this half of the claim means something only beside the other.
    differs: $costly[$acs]

  - name: Letting people change their sex inflates ERM's disparity on ACSIncome
    source: Ours
    value: {from: sex_change, where: {statistic: deviation, moves: schooling and sex}}
    above: {where: {statistic: deviation, moves: schooling}}
    test: {over: seed, alpha: 0.05}

  - name: Claim 2. EI brings the groups closer in every round
    source: Chakar et al. 2024, section 2
    note: Nothing is sampled in the dynamics, so there is nothing to test.
    matrix: {scenario: &scenarios [i, ii, iii, iv]}
    value: {from: dynamics, where: {metric: total_variation, scenario: $scenario, policy: ei}}
    trend: {along: round, is: falling}
    control: no-policy
    uninformative: The groups also come closer in every round with no fairness policy.

  - name: Claim 2. After three rounds EI leaves the groups closest
    source: Chakar et al. 2024, section 4.1
    note: Against the best of the study's other five policies.
    matrix: {scenario: *scenarios}
    value: {from: dynamics, where: &after-three {metric: total_variation, round: 3, scenario: $scenario, policy: ei}}
    below: {where: {<<: *after-three, policy: &others [erm, dp, be, er, ilfcr_published]}, min_over: policy}
    control: no-policy

  - name: Claim 2. So it does with two attributes
    source: Chakar et al. 2024, section 4.2
    matrix: {scenario: $double_starts, attribute: [z1, z2]}
    value: {from: dynamics_two, where: &of-attribute {<<: *after-three, scenario: $scenario.label, attribute: $attribute}}
    below: {where: {<<: *of-attribute, policy: *others}, min_over: policy}
    control: no-policy

  - name: Claim 2. EI still leaves them closest in the last round
    source: Chakar et al. 2024, section 2
    note: With one attribute, against the same five policies.
    matrix: {scenario: *scenarios}
    value: {from: dynamics, where: &at-the-end {<<: *after-three, round: $rounds}}
    below: {where: {<<: *at-the-end, policy: *others}, min_over: policy}
    control: no-policy
    differs:
      - cells: {scenario: [i, iv]}
        reason: DP or BE ends closer, by under 0.005. The study's own curves show that too.

  - name: Claim 2. The other fairness policies have an adverse effect
    source: Chakar et al. 2024, section 2
    note: Read as leniently as it can be. In some scenario, the groups are further apart after three rounds than under ERM.
    matrix: {policy: [dp, be, er, ilfcr_published]}
    value: {from: dynamics, where: {metric: total_variation, round: 3, policy: $policy}}
    some: scenario
    above: {where: {metric: total_variation, round: 3, policy: erm}}
    control: no-policy
