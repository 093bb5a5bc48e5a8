# German credit: 1,000 loans, with one sensitive attribute (age) or two (age and sex).
version: 1

params:
  first: null # how many people to use; null for all

stages:
  rows:
    kind: load
    credit: Statlog (German Credit Data), Hofmann 1994, UCI Machine Learning Repository, CC BY 4.0
    path: ../data/german.data
    share: true
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]

  people:
    kind: prepare
    data: rows
    matrix:
      sensitive:
        one:
          groups:
            # The study's code splits at over 30, though its text says from 30.
            age: &age {cut: [30], names: [young, older], protected: young}
          features:
            personal: &coded {levels: sorted}
          standardise: &amounts [duration, amount]
        two:
          groups:
            age: *age
            # The other code for women, A95, does not occur.
            sex: {column: personal, map: {women: A92}, other: men, protected: women}
          features: {}
          standardise: *amounts
    label: {column: status, favourable: 1}
    groups: $sensitive.groups
    features:
      <<: $sensitive.features
      account: &improvable {levels: sorted, improvable: true}
      savings: *improvable
      housing: *improvable
      job: *improvable
      history: *coded
      purpose: *coded
      employment: *coded
      guarantors: *coded
      property: *coded
      plans: *coded
      phone: *coded
      foreign: *coded
      duration:
      amount:
      rate:
      residence:
      credits:
      dependants:

  parts: {kind: split, data: people, first: $first, train: 0.8, shuffle: false}
