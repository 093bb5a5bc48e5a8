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

  people:
    kind: prepare
    data: rows
    matrix:
      sensitive:
        one:
          groups:
            sex: &sex {column: SEX, map: {men: 1, women: 2}, protected: women}
          features: {AGE: {}}
          standardise: [AGE, LIMIT_BAL, BILL_AMT1, BILL_AMT2, BILL_AMT3, BILL_AMT4, BILL_AMT5, BILL_AMT6,
                        PAY_AMT1, PAY_AMT2, PAY_AMT3, PAY_AMT4, PAY_AMT5, PAY_AMT6]
        two:
          groups:
            sex: *sex
            age: {column: AGE, cut: [30], names: [young, older], protected: young}
          features: {}
          standardise: [LIMIT_BAL, BILL_AMT1, BILL_AMT2, BILL_AMT3, BILL_AMT4, BILL_AMT5, BILL_AMT6,
                        PAY_AMT1, PAY_AMT2, PAY_AMT3, PAY_AMT4, PAY_AMT5, PAY_AMT6]
    # The other codes are "other" and "unknown", which have no place in the order.
    filter:
      - {column: EDUCATION, in: [1, 2, 3]}
    label: {column: default.payment.next.month, favourable: $favourable}
    groups: $sensitive.groups
    features:
      <<: $sensitive.features
      EDUCATION: {step: 1, range: [1, 3], improvable: true}
      MARRIAGE: &one-hot {categorical: true}
      PAY_0: *one-hot
      PAY_2: *one-hot
      PAY_3: *one-hot
      PAY_4: *one-hot
      PAY_5: *one-hot
      PAY_6: *one-hot
      LIMIT_BAL:
      BILL_AMT1:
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

  parts: {kind: split, data: people, first: $first, train: 0.8}
