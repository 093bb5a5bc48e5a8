# Copy this to .github/workflows/effortlab.yml.
name: effortlab

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6

      # Install what your own scripts need after this step.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # The repository that you take effortlab from, and the commit to pin.
      - id: gate
        uses: OWNER/effortlab@COMMIT
        with:
          pipeline: pipeline.yaml

      - name: Keep the report
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: ${{ steps.gate.outputs.results }}
