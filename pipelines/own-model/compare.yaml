# scikit-learn's gradient boosting beside effortlab's own models, on one axis and at equal approval rates.
# Needs Python with pandas, pyarrow and scikit-learn.
version: 1

params:
  python: python3

include:
  - {file: pipeline.yaml, params: {python: $python}}

stages:
  # The choice is made on rows of its own, so that `parts.test` stays a test.
  tuning: {kind: split, data: parts.train, train: 0.75, stratify: [status, age]}

  candidates:
    kind: train
    data: tuning.train
    matrix:
      method:
        logistic: {model: {type: logistic, accept: {share: 0.7}}, scale: standard}
        boosting:
          scale: none
          model:
            type: command
            fit: [$python, train.py]
            run: [$python, score.py]
            files: ["*.py"]
            fingerprint: [$python, -m, pip, freeze]
            settings: {max_iter: 60, max_depth: 3}
            accept: {share: 0.7}
    <<: $method

  compared:
    kind: evaluate
    model: candidates
    data: tuning.test
    measures: &measures [auc, precision, demographic_parity]

  best:
    kind: select
    from: candidates
    over: method
    maximize: {from: compared, where: {metric: auc, statistic: overall}}

  tested: {kind: evaluate, model: best, data: parts.test, measures: *measures}

  years:
    kind: simulate
    dynamics: improvement
    model: candidates
    data: tuning.train
    budget: 1
    rounds: 2
