# scikit-learn's gradient boosting beside effortlab's own models, on one axis and at equal approval rates.
# Needs Python with pandas, pyarrow and scikit-learn.
version: 1

params:
  python: python3

include:
  - {file: pipeline.yaml, params: {python: $python}}

stages:
  candidates:
    kind: train
    data: parts.train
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
    data: parts.test
    measures: [auc, precision, demographic_parity]

  best:
    kind: select
    from: candidates
    over: method
    maximize: {from: compared, where: {metric: auc, statistic: overall}}

  years:
    kind: simulate
    dynamics: improvement
    model: candidates
    data: parts.train
    budget: 1
    rounds: 2
