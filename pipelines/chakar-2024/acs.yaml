# ACSIncome for California in 2018, with one sensitive attribute (sex) or two (sex and age).
version: 1

params:
  source: sample # or census
  first: null # how many people to use; null for all

  sources:
    # It has no address: put the file in a folder, and name that folder in EFFORTLAB_MIRROR.
    sample:
      name: a random 15% sample (29,350 of 195,665 people)
      load:
        path: ../data/acs-income-ca-2018-sample.csv
        sha256: 64e8e4c07555d3c27f622a2f1ccdf108e13d689629532ac293a84fb6709d2388
      filter: []
      label: {column: PINCP_GT_50K, favourable: 1}
    # Two unrelated public projects record this digest. We could not get the file, and have not hashed it ourselves.
    census:
      name: the Census Bureau's person records
      load:
        url: https://www2.census.gov/programs-surveys/acs/data/pums/2018/1-Year/csv_pca.zip
        sha256: 6194ade52892ddb0e41903f7d3b49399842f08eeebd42e6b19ee8e417affbf79
        member: psam_p06.csv
        select: [AGEP, COW, SCHL, MAR, OCCP, POBP, RELP, WKHP, SEX, RAC1P, PINCP, PWGTP]
        # The Bureau pads its numbers with zeros, which would make them codes.
        types: {AGEP: number, SCHL: number, WKHP: number, PINCP: number, PWGTP: number}
      filter:
        - {column: AGEP, above: 16}
        - {column: PINCP, above: 100}
        - {column: WKHP, above: 0}
        - {column: PWGTP, at_least: 1}
      label: {column: PINCP, above: 50000}

stages:
  rows:
    <<: $sources[$source].load
    kind: load
    credit: "American Community Survey 2018, US Census Bureau: ${sources[$source].name}. Task from Ding et al. 2021"
    optional: true
    share: true

  # As the papers describe it: only schooling can change.
  people: &prepare
    kind: prepare
    data: rows
    matrix:
      sensitive:
        one:
          groups:
            sex: &sex {column: SEX, map: {men: 1, women: 2}, protected: women}
          features: {AGEP: {}}
          standardise: [AGEP, WKHP]
          add_groups: true
        two:
          groups:
            sex: *sex
            age: {column: AGEP, cut: [30], names: [young, older], protected: young}
          features: {}
          standardise: [WKHP]
          add_groups: true
    filter: $sources[$source].filter
    label: $sources[$source].label
    groups: $sensitive.groups
    features:
      <<: $sensitive.features
      SCHL: {step: 1, range: [1, 24], improvable: true}
      COW: &one-hot {categorical: true}
      MAR: *one-hot
      OCCP: *one-hot
      POBP: *one-hot
      RELP: *one-hot
      RAC1P: *one-hot
      WKHP:

  # The study's split, which gives its very rows on the whole file.
  parts: &split {kind: split, data: people, first: $first, test: 0.2, rng: numpy, seed: 0}

  # As the study ran it. Its list of frozen inputs ends one short, so the last, sex, moves by the whole budget too.
  people_as_run:
    <<: *prepare
    matrix:
      sensitive:
        one:
          groups:
            sex: {<<: *sex, map: {men: 0, women: 1}}
          features: {AGEP: {}, SEX: {improvable: true, move_range: [null, null]}}
          standardise: [AGEP, WKHP]
          add_groups: false
    recode: {SEX: {1: 0, 2: 1}}

  parts_as_run: {<<: *split, data: people_as_run}
