# Heidari, Nanda and Gummadi (ICML 2019), "On the Long-term Impact of Algorithmic Decision Policies:
# Effort Unfairness and Feature Segregation through Social Learning".
# docs/reproductions/heidari-2019.md has the findings, and every departure from the paper.
version: 1

params:
  # The paper's text speaks of every student, but its figures were drawn for these.
  who: underpredicted
  network_seeds: [1, 2, 3, 4, 5]
  # The grids of the authors' code.
  grids:
    tree: {model.max_depth: [1, 5, 10, 15, 20, 25, 30]}
    mlp: {model.l2: [1e-4, 1e-3, 0.01, 0.1, 1, 10], model.hidden: [[50], [60], [70], [80], [90], [100]]}
  every_constraint: {} # settings that replace each welfare constraint's own

  # What a student can change in either direction.
  mutable:
    school: {levels: [MS, GP], effort: down}
    address: {levels: [R, U]}
    schoolsup: &yes-no {levels: [no, yes]}
    famsup: *yes-no
    paid: *yes-no
    activities: *yes-no
    higher: *yes-no
    internet: *yes-no
    romantic: *yes-no
    traveltime:
    studytime:
    famrel:
    freetime:
    goout:
    Dalc:
    Walc:
    health:
    absences:

  # Parents can gain an education but not lose it.
  background:
    sex: {levels: [M, F], effort: fixed}
    Medu: {effort: only-up}
    Fedu: {effort: only-up}

  immutable:
    age: &fixed {effort: fixed}
    failures: *fixed
    famsize: &fixed-pair {levels: sorted, effort: fixed}
    Pstatus: *fixed-pair
    nursery: *fixed-pair
    reason: &fixed-category {categorical: true, every_level: true, effort: fixed}
    guardian: *fixed-category
    Fjob: *fixed-category
    Mjob: *fixed-category

profiles:
  smoke:
    network_seeds: [1]
    grids: {tree: {model.max_depth: [1, 5]}, mlp: {model.l2: [10], model.hidden: [[10]]}}

controls:
  no-constraint: {every_constraint: {tau: 0}}

stages:
  # Data and models (Appendices B and C)

  students:
    kind: load
    url: https://raw.githubusercontent.com/nvedant07/effort_reward_fairness/2d221f7e02b1967e3136cd18cade14306a8b5018/util/datasets/data/student_performance/student-por.csv
    sha256: a7594a11d7771c0efe1a740824e0e833da9c4cad07c39a9766a874575563fb3f
    optional: true
    credit: Student Performance (Portuguese), Cortez and Silva 2008, UCI Machine Learning Repository, CC BY 4.0

  people: &prepare
    kind: prepare
    data: students
    label: G3
    groups:
      sex: {protected: F}
    features: {<<: [$mutable, $background], G1: , G2: }

  parts: &split
    kind: split
    data: people
    train: 0.7
    rng: numpy
    seed: 4194

  fit:
    <<: &train {kind: train, data: parts.train, scale: min-max}
    matrix:
      model:
        linear: {type: linear}
        tree: {type: tree, max_depth: 5}
        mlp: {type: mlp, hidden: [100], l2: 10}
      seed: $network_seeds # the other two are the same at every seed, which pairs them with the network
    model: $model
    optimizer: &adam {rate: 1e-3, batch: 200, epochs: 200}
    seed: $seed

  # The paper found those settings by a 3-fold grid search, which this repeats.
  searched_fit:
    <<: *train
    matrix:
      model:
        linear: {search: null}
        tree: {search: {over: $grids.tree, folds: 3, shuffle: false}}
        mlp: {search: {over: $grids.mlp, folds: 3, shuffle: false}}
      seed: $network_seeds
    model: {type: $model.label}
    search: $model.search
    optimizer: *adam
    seed: $seed

  # Effort unfairness (section 3)

  curves:
    kind: evaluate
    model: fit
    data: parts.train
    who: $who
    measures:
      - bounded_effort: {at: [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4]}
      - threshold_reward: {at: [1, 3, 5, 7, 9, 11, 13]}

  audit: &audit
    kind: evaluate
    model: fit
    data: parts.test
    peers: parts.train
    who: $who
    measures: &measures [effort_reward, mse, mae, positive_residual, negative_residual]

  searched_audit: {<<: *audit, model: searched_fit}

  # Social learning and segregation (section 4)

  response:
    <<: &imitate {kind: simulate, dynamics: imitation, model: fit, data: parts.train}
    matrix:
      imitators: [underpredicted, all]
    who: $imitators

  separation:
    kind: segregate
    data: response
    indices: &indices [atkinson, atkinson_printed, centralization, clustering]

  # The authors' code takes each round's own mean grade as the cut-off, where the text has a fixed one.
  authors_centralization:
    kind: segregate
    data: response
    indices: [centralization]
    cutoff: round_mean_label

  # Fairness constraints (section 5)

  constrained_fit:
    <<: *train
    matrix:
      tau: {from: 11.9, to: 14.9, step: 0.2}
    model: {<<: [$every_constraint, {tau: $tau}], type: welfare}

  constrained_response:
    <<: *imitate
    model: constrained_fit
    who: $who

  constrained_separation:
    kind: segregate
    data: constrained_response
    indices: *indices
    cutoff: mean_label

  # Two ridge models with similar errors (Appendix E). The published errors and weights come from fits
  # on all rows, and the published gaps from fits on the training rows with one α for both.

  ridge_people:
    <<: *prepare
    matrix:
      inputs:
        mutable: {features: $mutable, columns: 18, alpha: 0.1}
        combined: {features: {<<: [$mutable, $background, $immutable]}, columns: 43, alpha: 200}
    features: $inputs.features

  ridge_fit:
    <<: *train
    data: ridge_people
    model: {type: ridge, alpha: $inputs.alpha}

  ridge_errors:
    kind: evaluate
    model: ridge_fit
    data: ridge_people
    measures: [mae]

  ridge_parts:
    <<: *split
    data: ridge_people

  ridge_refit:
    <<: *train
    data: ridge_parts.train
    model: {type: ridge, alpha: 200}

  ridge_gaps:
    kind: evaluate
    model: ridge_refit
    data: ridge_parts.train
    who: $who
    # The authors count each one-hot column as a feature.
    effort: {feature_count: $inputs.columns}
    measures: *measures

  # Beyond the paper: the feature interventions that section 5 leaves open. Students have a budget,
  # because without one a few grade points outweigh any cost, and no price matters.

  intervention:
    <<: *imitate
    model: {from: fit, where: {model: linear, seed: 1}}
    matrix:
      policy:
        none: []
        study time: [{feature: studytime, group: F, factor: 0}]
        paid classes: [{feature: paid, group: F, factor: 0}]
        second-term grade: [{feature: G2, group: F, factor: 0}]
      predictor: {fixed: false, retrained: true}
    rounds: 5
    retrain: $predictor
    criterion: {budget: 0.1}
    effort: {interventions: $policy}

  intervention_grades:
    kind: evaluate
    data: intervention
    measures: [mean_label]

  intervention_separation:
    kind: segregate
    data: intervention
    indices: [atkinson, dissimilarity]

  paper:
    kind: report
    title: Effort unfairness and feature segregation (Heidari et al. 2019)
    text: >-
      Three models predict the final grade of 649 Portuguese students. How much effort does a better
      prediction cost women and men, and what happens when students imitate those who do better?
    numbers:
      network_gap: {from: audit, where: &gap {metric: effort_reward, statistic: gap, model: mlp}, decimals: 2}
      tree_gap: {from: audit, where: {<<: *gap, model: tree}, decimals: 2}
      depth: {from: searched_fit.search, where: {model: tree, chosen: true}, column: model.max_depth, decimals: 0}
      central_before: {from: authors_centralization, where: &central {imitators: $who, model: mlp, round: 0}, decimals: 2}
      central_after: {from: authors_centralization, where: {<<: *central, round: 1}, decimals: 2}
      mutable_gap: {from: ridge_gaps, where: {metric: effort_reward, statistic: gap, inputs: mutable}, decimals: 3}
      combined_gap: {from: ridge_gaps, where: {metric: effort_reward, statistic: gap, inputs: combined}, decimals: 3}
    headlines:
      - title: "Effort unfairness is not the unfairness of errors: reproduced"
        text: >-
          The effort-reward gap is smallest for the network ({{network_gap}}) and largest for the tree ({{tree_gap}}). Three
          of four error measures rank the models otherwise. The budget or reward that one fixes also changes the ranking.
        claims: [The budget, Different models, The reward, Effort-reward unfairness, The network's place]
      - title: "Imitation moves segregation both ways: only with the cut-off of the authors' code"
        text: >-
          As the text defines them, all indices rise. The code moves centralization's cut-off with the mean grade,
          and then it falls under the network, from {{central_before}} to {{central_after}}.
        claims: Imitation can raise
      - title: "A fairness constraint can raise or lower clustering and leaves evenness alone: in part"
        text: >-
          Clustering rises and falls along the constraint's strength τ, but no τ leaves it higher than no constraint does.
          Evenness is flat along τ in no version, and imitation leaves it alone only by the paper's own variant of Atkinson's index.
        claims: [The effect of τ, Some τ, Evenness]
      - title: "Two models with like errors differ twelvefold in effort unfairness: not reproduced"
        text: >-
          Their errors reproduce. Their effort-reward gaps are {{mutable_gap}} and {{combined_gap}}, where the paper has 0.043
          and 0.532. The authors' own code agrees with us.
        claims: [The two ridge models, Their residual gaps, The combined model]
    labels:
      <<: &words {F: Women, M: Men, atkinson: Atkinson, overall: Everyone, round: Round}
      model: Model
      linear: Least squares
      tree: Decision tree
      mlp: Neural network
      group: Sex
      metric: Measure
      effort_reward: Effort-reward
      mse: MSE
      mae: MAE
      positive_residual: Positive residual
      negative_residual: Negative residual
      atkinson_printed: Atkinson as printed
      centralization: Centralization
      clustering: Clustering
      imitators=underpredicted: the underpredicted imitate
      imitators=all: all imitate
      round=0: Before imitation
      round=1: After imitation
      tau: τ
      seed: Seed
      model.hidden: Hidden units
      model.l2: L2 penalty
      inputs: Model
      mutable: Mutable
      combined: Combined
      feature: Feature
      weight: Weight
      stage=audit: The paper's settings
      stage=searched_audit: Settings from our grid search
    sections:
      - title: Figure 1. Reward within an effort budget
        text: A model's bounded-effort unfairness is the distance between its two curves.
        lines:
          <<: &by-model-and-sex {from: curves, x: at, color: model, dash: group}
          where: {metric: bounded_effort, statistic: group}
          x_label: Effort budget δ
          y_label: Mean reward (grade points)

      - title: Figure 2. Effort for a given reward
        text: Only students who can reach the reward count. The next figure shows how few those are at the right.
        lines:
          <<: *by-model-and-sex
          where: {metric: threshold_reward, statistic: group}
          x_label: &reward Reward δ (grade points)
          y_label: Mean effort

      - title: Who can reach a given reward
        lines:
          <<: *by-model-and-sex
          where: {metric: reachable, statistic: group}
          x_label: *reward
          y_label: Share of students

      - title: Figure 3. Effort-reward unfairness beside error-based measures
        text: The network's figures are means over five seeds.
        bars:
          from: [audit, searched_audit]
          x: metric
          color: model
          facet: stage
          where: {statistic: gap}
          y_label: Gap between women and men

      - title: What our grid search picks for the network
        text: For the tree it picks a depth of {{depth}}. The paper has a depth of 5, and 100 units with an L2 penalty of 10.
        table: {from: searched_fit.search, where: {model: mlp, chosen: true}, rows: [seed, model.hidden], column: model.l2}

      - title: Figure 4. Segregation before and after imitation
        text: Women are the protected group. The paper's figure lets only underpredicted students imitate.
        bars:
          from: separation
          x: model
          color: round
          facet: [metric, imitators]
          where: {metric: {not: atkinson_printed}}
          y_label: Index

      - title: Figure 4. Centralization with the cut-off of the authors' code
        text: The cut-off is each population's own mean grade.
        bars: {from: authors_centralization, x: model, color: round, facet: imitators, y_label: Centralization}

      - title: Figure 5. Segregation under a welfare constraint
        text: The model's mean prediction must be at least τ. The higher τ is, the fewer students are underpredicted and imitate.
        lines: {from: constrained_separation, x: tau, color: round, facet: metric, y_label: Index}

      - title: Figure 6a. Weights of the mutable features
        text: Grade points from a feature's lowest value to its highest. The combined model's α is 2,000 times the other's.
        heatmap:
          from: ridge_fit.weights
          x: inputs
          y: feature
          column: weight
          where:
            feature: &mutable-names [school, address, traveltime, studytime, schoolsup, famsup, paid, activities, higher,
                                     internet, romantic, famrel, freetime, goout, Dalc, Walc, health, absences]

      - title: Figure 6b. The combined model's other weights
        bars:
          from: ridge_fit.weights
          x: feature
          column: weight
          where: {inputs: combined, feature: {not: *mutable-names}, weight: {below: 5}} # which leaves out the intercept

      - title: Appendix E. Mean absolute error
        table: {from: ridge_errors, rows: inputs, columns: [statistic, group], where: {statistic: [overall, group]}, decimals: 3, published: The two ridge models}

      - title: Appendix E. Gaps between women and men
        table: {from: ridge_gaps, rows: inputs, columns: metric, where: {statistic: gap}, decimals: 3, published: Their residual gaps}

  beyond:
    kind: report
    labels:
      <<: *words
      policy: Free for women
      policy=none: nothing
      predictor: Model
      predictor=fixed: Fixed model
      predictor=retrained: Retrained model
      dissimilarity: Dissimilarity
      mean_label: Mean final grade
    sections:
      - title: Feature interventions and grades
        text: >-
          Not in the paper. Each policy makes changing one feature free for women. In each round, students
          copy the best role model within an effort of 0.1, and get that student's grade.
        lines:
          from: intervention_grades
          x: round
          color: policy
          facet: [predictor, group]
          where: {statistic: group}
          y_label: Mean final grade

      - title: Feature interventions and segregation
        lines: {from: intervention_separation, x: round, color: policy, facet: [predictor, metric], y_label: Index}

      - title: Feature interventions after five rounds
        table:
          from: [intervention_grades, intervention_separation]
          rows: [predictor, policy]
          columns: [metric, group]
          where: [{round: 5, statistic: group}, {round: 5, metric: [atkinson, dissimilarity]}]

claims:
  # The paper gives no values for Figures 1 to 5, so these are its statements about them.

  - name: The budget decides how the models rank in bounded-effort unfairness
    source: Section 3, Figure 1
    note: &visible A difference under 0.001 could not be seen in the figure, and counts as none.
    value: {from: curves, where: {metric: bounded_effort, statistic: gap}}
    order: {of: model, changes_with: at}
    within: &none 0.001

  - name: Different models disadvantage different groups
    source: Section 3, Figure 1
    note: *visible
    value: {from: curves, where: {metric: bounded_effort, statistic: group}}
    order: {of: group, changes_with: model}
    some: at
    within: *none

  - name: The reward decides how the models rank in threshold-reward unfairness
    source: Section 3, Figure 2
    note: Above a reward of 9 some models have no gap, because nobody in a group can reach it.
    value: {from: curves, where: {metric: threshold_reward, statistic: gap, at: {at_most: 9}}}
    order: {of: model, changes_with: at}
    within: *none

  - name: The reward decides which group least squares disadvantages
    source: Section 3, Figure 2
    note: *visible
    value: {from: curves, where: {metric: threshold_reward, statistic: group, model: linear}}
    order: {of: group, changes_with: at}
    within: *none

  - name: Effort-reward unfairness ranks the models unlike each error measure
    source: Section 3, Figure 3
    note: *visible
    matrix:
      settings: {published: audit, searched: searched_audit}
      error: [mse, mae, positive_residual, negative_residual]
    value: {from: $settings, where: {metric: [effort_reward, $error], statistic: gap}}
    order: {of: model, changes_with: metric}
    within: *none
    differs:
      - cells: {error: negative_residual}
        reason: Both put the network first and the tree last. So does the authors' own code, with their seeds.

  # The network is the one model with a seed, so its place in the ranking is tested.
  - name: The network's place in those rankings is no accident of its seed
    source: Section 3, Figure 3
    note: It has the smallest effort-reward gap, and the largest gap in MSE, MAE and positive residuals.
    matrix:
      settings: {published: audit, searched: searched_audit}
      metric:
        effort_reward: {lower: mlp, higher: linear}
        mse: &network-worst {lower: linear, higher: mlp}
        mae: *network-worst
        positive_residual: *network-worst
    value: {from: $settings, where: {metric: $metric.label, statistic: gap, model: $metric.lower}}
    below: {where: {metric: $metric.label, statistic: gap, model: $metric.higher}}
    test: {over: seed, alpha: 0.05, correct: holm}
    differs:
      - cells: {settings: searched, metric: positive_residual}
        reason: The network's gap is the larger in four seeds of five, which is short of significance.

  - name: Imitation can raise segregation or lower it
    source: Section 4, Figure 4
    note: *visible
    matrix:
      cutoff:
        of the text: {from: separation, indices: [atkinson, centralization, clustering], across: [model, metric]}
        of the code: {from: authors_centralization, indices: centralization, across: [model]}
    value: {from: $cutoff.from, where: {imitators: $who, metric: $cutoff.indices}}
    trend: {along: round, is: both-ways, across: $cutoff.across}
    within: *none
    differs:
      - cells: {cutoff: of the text}
        reason: >-
          With a fixed cut-off for centralization, every index rises under every model. The fall in the paper's figure
          comes from its code, which takes each population's own mean grade as the cut-off.

  - name: The effect of τ on clustering is not monotone
    source: Section 5, Figure 5a
    note: *visible
    value: &after {from: constrained_separation, where: {metric: clustering, round: 1}}
    trend: {along: tau, is: both-ways}
    within: *none
    control: no-constraint

  - name: Some τ leaves the population less clustered than it began
    source: Section 5, Figure 5a
    value: *after
    some: tau
    below: &before {where: {metric: clustering, round: 0}}
    control: no-constraint

  - name: Some τ leaves the population more clustered than it began
    source: Section 5, Figure 5a
    note: Here the smallest τ do so most, and a few larger ones slightly. The paper has it only of larger τ.
    value: *after
    some: tau
    above: *before
    control: no-constraint
    uninformative: No τ leaves the population more clustered than no constraint does.

  # The paper calls evenness unchanged, which can be read in two ways.
  - name: Evenness hardly changes with τ
    source: Section 5, Figure 5b
    note: &hardly '"Hardly" is taken as a twentieth of the range of the index.'
    matrix: &evenness {index: [atkinson, atkinson_printed]}
    value: {from: constrained_separation, where: {metric: $index, round: 1}}
    trend: {along: tau, is: flat}
    within: 0.05
    control: no-constraint
    differs:
      - cells: {index: atkinson}
        reason: The index falls from strong segregation to nearly none, as ever fewer students imitate.
      - cells: {index: atkinson_printed}
        reason: It falls at the largest τ, where only two areas are left. In the authors' own code it falls too, from 0.985 to 0.752.

  - name: Evenness hardly changes with imitation, at any τ
    source: Section 5, Figure 5b
    note: *hardly
    matrix: *evenness
    value: {from: constrained_separation, where: {metric: $index, round: 1}, every: tau}
    near: {where: {metric: $index, round: 0}, every: tau}
    within: 0.05
    control: no-constraint
    uninformative: The printed index hardly moves with no constraint either.
    differs:
      - cells: {index: atkinson}
        reason: Massey and Denton's index moves much. The paper's formula divides by the number of areas, and so moves little.

  - name: The two ridge models have similar errors
    source: Appendix E
    note: &digits The fits are deterministic, so the tolerance is the last published digit.
    matrix:
      inputs:
        mutable: {all: 2.028, women: 1.999, men: 2.068}
        combined: {all: 2.046, women: 2.067, men: 2.016}
      students:
        all: {statistic: overall}
        women: {statistic: group, group: F}
        men: {statistic: group, group: M}
    value: {from: ridge_errors, where: {<<: $students, inputs: $inputs.label}}
    near: $inputs[$students.label]
    within: 0.001

  - name: Their residual gaps are similar, and their effort-reward gaps are not
    source: Appendix E
    note: *digits
    matrix:
      metric:
        positive_residual: {mutable: 0.296, combined: 0.228}
        negative_residual: {mutable: 0.237, combined: 0.249}
        effort_reward: {mutable: 0.043, combined: 0.532}
      inputs: [mutable, combined]
    value: {from: ridge_gaps, where: {metric: $metric.label, statistic: gap, inputs: $inputs}}
    near: $metric[$inputs]
    within: 0.001
    differs:
      - cells: {metric: effort_reward, inputs: mutable}
        reason: The authors' own code gives our value, 0.048.
      - cells: {metric: effort_reward, inputs: combined}
        reason: >-
          The gap is smaller than the mutable model's, not twelve times as large. With so many fixed
          features, few students have any role model. The authors' own code gives 0.021.

  - name: The combined model gives study time about a quarter of the weight
    source: Appendix E, Figure 6a
    note: The tolerance admits the ratios that round to a quarter in steps of 0.05. The ratio mostly reflects the two α.
    value: {from: ridge_fit.weights, column: weight, where: {feature: studytime, inputs: combined}}
    near: {column: weight, where: {feature: studytime, inputs: mutable}}
    times: 0.25
    within: 0.04
