# Copy this to .github/workflows/effortlab.yml, and set the three variables below.
name: effortlab

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  PIPELINE: pipeline.yaml
  # The git repository that you install effortlab from, and the commit to pin.
  EFFORTLAB_GIT: https://example.org/effortlab.git
  EFFORTLAB_COMMIT: "0000000000000000000000000000000000000000"

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6

      - id: program
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/effortlab
          key: effortlab-${{ runner.os }}-${{ env.EFFORTLAB_COMMIT }}

      - name: Install effortlab
        if: steps.program.outputs.cache-hit != 'true'
        run: |
          rustup update stable
          cargo +stable install --locked --git "$EFFORTLAB_GIT" --rev "$EFFORTLAB_COMMIT" effortlab

      # The store holds the pipeline's data. Remove this step if that must not be kept by GitHub.
      - uses: actions/cache@v5
        with:
          path: cache
          key: store-${{ github.sha }}
          restore-keys: store-

      - name: Check the claims and the lock
        run: effortlab check "$PIPELINE" --locked --out results --summary "$GITHUB_STEP_SUMMARY" --junit results/junit.xml

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: results
