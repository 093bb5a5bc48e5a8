# Builds a wheel and an archive for each system, and tests each where it was built.
# They are kept as the run's artifacts; nothing is published.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, archive: gztar }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, archive: gztar }
          - { runner: macos-15, target: aarch64-apple-darwin, archive: gztar }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, archive: gztar }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, archive: zip }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # On Linux this builds in a container with glibc 2.17.
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: stable
          target: ${{ matrix.target }}
          manylinux: "2_17"
          args: --release --out wheels

      - id: wheel
        run: echo "path=$(ls wheels/*.whl)" >>"$GITHUB_OUTPUT"

      - name: Install the wheel, and check the quickstart's lock
        uses: ./
        with:
          pipeline: pipelines/quickstart.yaml
          wheel: ${{ steps.wheel.outputs.path }}
          keep-cache: "false"

      - name: Pack the wheel's program, and check the lock with that
        env:
          NAME: effortlab-${{ matrix.target }}
          FORMAT: ${{ matrix.archive }}
        run: |
          mkdir "$NAME" archives
          cp "$(python -c 'import effortlab; print(effortlab.find_program())' | tr -d '\r')" LICENSE README.md "$NAME"
          "./$NAME/effortlab" check pipelines/quickstart.yaml --locked --recompute
          python -c 'import shutil, sys; shutil.make_archive(*sys.argv[1:])' "archives/$NAME" "$FORMAT" . "$NAME"

      - uses: actions/upload-artifact@v7
        with:
          name: effortlab-${{ matrix.target }}
          path: |
            wheels
            archives

  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6

      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out wheels

      - uses: actions/upload-artifact@v7
        with:
          name: effortlab-source
          path: wheels
