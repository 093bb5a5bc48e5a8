# German credit: 1,000 loans, with one sensitive attribute (age) or two (age and sex).
version: 1

params:
  first: null # how many people to use; null for all
  order: published # of the levels that people move along
  moves:
    # The papers sort the codes, and let people move either way, so that a less skilled job can count as an improvement.
    published: {account: &sorted {levels: sorted, improvable: true}, savings: *sorted, housing: *sorted, job: *sorted}
    # From the least to the most, and only upward. No account lies between an overdraft and a balance.
    rising:
      account: {levels: [A11, A14, A12, A13], improvable: up}
      savings: {levels: [A65, A61, A62, A63, A64], improvable: up}
      housing: {levels: [A153, A151, A152], improvable: up}
      job: {levels: sorted, improvable: up}

stages:
  rows:
    kind: load
    credit: Statlog (German Credit Data), Hofmann 1994, UCI Machine Learning Repository, CC BY 4.0
    path: ../data/german.data
    share: true
    columns: [account, duration, history, purpose, amount, savings, employment, rate, personal, guarantors,
              residence, property, age, plans, housing, credits, job, dependants, phone, foreign, status]

  # As the papers describe it: account, savings, housing and job can change by a level.
  people: &prepare
    kind: prepare
    data: rows
    matrix:
      sensitive:
        one: &one
          groups:
            # The study's code splits at over 30, though its text says from 30.
            age: &age {cut: [30], names: [young, older], protected: young}
          features:
            personal: &coded {levels: sorted}
          standardise: &amounts [duration, amount]
          add_groups: true
        two: &two
          groups:
            age: *age
            # The other code for women, A95, does not occur.
            sex: {column: personal, map: {women: A92}, other: men, protected: women}
          features: {}
          standardise: *amounts
          add_groups: true
    label: {column: status, favourable: 1}
    groups: $sensitive.groups
    features:
      <<:
        - $sensitive.features
        - &others
          account: $moves[$order].account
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
      savings: $moves[$order].savings
      housing: $moves[$order].housing
      job: $moves[$order].job

  parts: &split {kind: split, data: people, first: $first, train: 0.8, shuffle: false}

  # As the study ran it. Its code frees the inputs at positions 0, 5, 14 and 16, and keeps only the first to its levels.
  # Dropping `personal` for two attributes shifts the last two.
  people_as_run:
    <<: *prepare
    matrix:
      sensitive:
        one:
          <<: *one
          features: {personal: *coded, job: *coded, credits: &free {improvable: true, move_range: [null, null]}, dependants: *free}
        two:
          <<: *two
          features: {job: *free, phone: *free}
    recode:
      savings: {A61: 0, A62: 1, A63: 2, A64: 3, A65: 4}
      job: {A171: 0, A172: 1, A173: 2, A174: 3}
      phone: {A191: 0, A192: 1}
    features: {<<: [$sensitive.features, *others], savings: *free, housing: *coded}

  parts_as_run: {<<: *split, data: people_as_run}
