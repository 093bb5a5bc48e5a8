# The synthetic data of Guldogan et al. 2023. NumPy's generator at seed 0 gives their very rows.
version: 1

params:
  first: null # how many people to use; null for all

stages:
  rows:
    kind: generate
    credit: Distribution from Guldogan et al. 2023
    rows: 20000
    rng: numpy
    seed: 0
    features: [x1, x2]
    group: z
    label: y
    groups:
      - share: 0.6
        positive_rate: 0.3
        negative: {mean: [-0.1, -0.2], variance: 0.4}
        positive: {mean: [0.1, 0.4], variance: 0.2}
      - share: 0.4
        positive_rate: 0.5
        negative: {mean: [-0.2, -0.3], variance: 0.2}
        positive: {mean: [0.4, 0.3], variance: 0.1}

  people:
    kind: prepare
    data: rows
    matrix:
      sensitive:
        one: {standardise: [], add_groups: true}
    label: {column: y, favourable: 1}
    groups:
      z: {protected: 0}
    features:
      x1: &free {improvable: true, move_range: [null, null]}
      x2: *free

  parts: &split {kind: split, data: people, first: $first, train: 0.8, shuffle: false}

  # The study's code moves the features that it means to.
  parts_as_run: *split
