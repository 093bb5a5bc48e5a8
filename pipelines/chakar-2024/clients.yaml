# Credit card clients in Taiwan, with one sensitive attribute (sex) or two (sex and age).
version: 1

params:
  favourable: 0 # 0 is paying the next bill, 1 is defaulting on it
  first: null # how many people to use; null for all

stages:
  rows:
    kind: load
    credit: Default of Credit Card Clients, Yeh 2016, UCI Machine Learning Repository, CC BY 4.0
    url: https://raw.githubusercontent.com/YuChenAmberLu/Data-Science--Credit-Card-Default/0181309130834dde8239f3020b1ba703cc4cfd4a/UCI_Credit_Card.csv
    sha256: a0f0ab49d6326671d6cd83be5c88dcf18007025fe9a53ecd699119c871176ca1
    optional: true

  # As the study describes it: only education can change.
  people: &prepare
    kind: prepare
    data: rows
    matrix:
      sensitive:
        one:
          groups:
            sex: &sex {column: SEX, map: {men: 1, women: 2}, protected: women}
          features: {AGE: {}, EDUCATION: &education {step: 1, range: [1, 3], improvable: true}}
          standardise: &with-age
            [AGE, LIMIT_BAL, BILL_AMT1, BILL_AMT2, BILL_AMT3, BILL_AMT4, BILL_AMT5, BILL_AMT6,
             PAY_AMT1, PAY_AMT2, PAY_AMT3, PAY_AMT4, PAY_AMT5, PAY_AMT6]
          add_groups: true
        two:
          groups:
            sex: *sex
            age: {column: AGE, cut: [30], names: [young, older], protected: young}
          features: {EDUCATION: *education}
          standardise: &amounts
            [LIMIT_BAL, BILL_AMT1, BILL_AMT2, BILL_AMT3, BILL_AMT4, BILL_AMT5, BILL_AMT6,
             PAY_AMT1, PAY_AMT2, PAY_AMT3, PAY_AMT4, PAY_AMT5, PAY_AMT6]
          add_groups: true
    # The other codes are "other" and "unknown", which have no place in the order.
    filter:
      - {column: EDUCATION, in: [1, 2, 3]}
    label: {column: default.payment.next.month, favourable: $favourable}
    groups: $sensitive.groups
    features:
      <<:
        - $sensitive.features
        - {BILL_AMT1: {}}
      MARRIAGE: &one-hot {categorical: true}
      PAY_0: *one-hot
      PAY_2: *one-hot
      PAY_3: *one-hot
      PAY_4: *one-hot
      PAY_5: *one-hot
      PAY_6: *one-hot
      LIMIT_BAL:
      BILL_AMT2:
      BILL_AMT3:
      BILL_AMT4:
      BILL_AMT5:
      BILL_AMT6:
      PAY_AMT1:
      PAY_AMT2:
      PAY_AMT3:
      PAY_AMT4:
      PAY_AMT5:
      PAY_AMT6:

  # The study's split, with its very rows.
  parts: &split {kind: split, data: people, first: $first, test: 0.2, rng: numpy, seed: 0}

  # As the study ran it. Education stays as it is. The sensitive attributes move by the whole budget, and the input at
  # position 2 by three standard deviations, within two above its mean. The figures are those of the training rows.
  # The study's code also pulls into that range whoever is outside it, even where that hurts them. Here they stay.
  people_as_run:
    <<: *prepare
    matrix:
      sensitive:
        one:
          recode: {SEX: &binary {1: 0, 2: 1}}
          groups:
            sex: &binary-sex {<<: *sex, map: {men: 0, women: 1}}
          features:
            SEX: &free {improvable: true, move_range: [null, null]}
            AGE: {improvable: true, unit: 8.9165, move_range: [35.492, 53.920]}
            EDUCATION: {}
          standardise: *with-age
          add_groups: false
        two:
          recode:
            SEX: *binary
            AGE: {21: 0, 22: 0, 23: 0, 24: 0, 25: 0, 26: 0, 27: 0, 28: 0, 29: 0, 30: 0, 31: 1, 32: 1, 33: 1, 34: 1,
                  35: 1, 36: 1, 37: 1, 38: 1, 39: 1, 40: 1, 41: 1, 42: 1, 43: 1, 44: 1, 45: 1, 46: 1, 47: 1, 48: 1,
                  49: 1, 50: 1, 51: 1, 52: 1, 53: 1, 54: 1, 55: 1, 56: 1, 57: 1, 58: 1, 59: 1, 60: 1, 61: 1, 62: 1,
                  63: 1, 64: 1, 65: 1, 66: 1, 67: 1, 68: 1, 69: 1, 70: 1, 71: 1, 72: 1, 73: 1, 74: 1, 75: 1, 79: 1}
          groups:
            sex: *binary-sex
            age: {column: AGE, map: {young: 0, older: 1}, protected: young}
          features:
            SEX: *free
            AGE: *free
            BILL_AMT1: {improvable: true, unit: 70545, move_range: [50649, 196442]}
            EDUCATION: {}
          standardise: *amounts
          add_groups: false
    recode: $sensitive.recode

  parts_as_run: {<<: *split, data: people_as_run}
