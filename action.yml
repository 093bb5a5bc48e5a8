name: effortlab check
description: Installs effortlab at this action's revision, and gates the job on a pipeline's claims and its lock.

inputs:
  pipeline:
    description: The pipeline file. Its lock file must lie beside it.
    default: pipeline.yaml
  flags:
    description: More flags for `effortlab check`, such as `--strict`, separated by spaces.
    default: ""
  keep-cache:
    description: What GitHub keeps between runs, where any pull request can read it. `true` is the shared results, `all` the whole store with its private data, and `false` nothing.
    default: "true"
  wheel:
    description: A wheel to install, by path or address. Without one it is built, once for each revision.
    default: ""

outputs:
  results:
    description: The folder with the report and junit.xml.
    value: ${{ steps.gate.outputs.results }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.wheel == ''
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        files=$(find Cargo.* pyproject.toml .cargo crates src python/effortlab pipelines/quickstart.yaml pipelines/data -type f | sort)
        echo "hash=$(echo "$files" | git hash-object --stdin-paths | git hash-object --stdin)" >>"$GITHUB_OUTPUT"

    - id: built
      if: inputs.wheel == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/effortlab-wheel
        key: effortlab-wheel-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - name: Build effortlab
      if: inputs.wheel == '' && steps.built.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        RUSTUP_TOOLCHAIN: stable
      run: |
        rustup toolchain install stable --profile minimal --no-self-update
        python -m pip wheel --no-deps --wheel-dir "$RUNNER_TEMP/effortlab-wheel" .

    - if: inputs.wheel == '' && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/effortlab-wheel
        key: ${{ steps.built.outputs.cache-primary-key }}

    - name: Install effortlab
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        built=("$RUNNER_TEMP"/effortlab-wheel/*.whl)
        python -m pip install --prefer-binary "${WHEEL:-${built[0]}}"

    # Each job, each entry of a matrix and each use in a job keeps its own results.
    - id: use
      shell: bash
      env:
        USE: ${{ inputs.keep-cache }} ${{ runner.os }} ${{ runner.arch }} ${{ github.job }} ${{ toJSON(matrix) }} ${{ inputs.pipeline }} ${{ inputs.flags }}
      run: echo "name=effortlab-kept-$(echo "$USE" | git hash-object --stdin)" >>"$GITHUB_OUTPUT"

    - id: store
      if: inputs.keep-cache == 'true' || inputs.keep-cache == 'all'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/${{ steps.use.outputs.name }}
        key: ${{ steps.use.outputs.name }}
        restore-keys: ${{ steps.use.outputs.name }}-

    - id: gate
      name: Check the claims and the lock
      shell: bash
      env:
        PIPELINE: ${{ inputs.pipeline }}
        FLAGS: ${{ inputs.flags }}
        KEEP: ${{ inputs.keep-cache }}
        NAME: ${{ steps.use.outputs.name }}
        EFFORTLAB_PUBLIC_LOG: ${{ !github.event.repository.private }}
      run: |
        read -r -d '' -a flags <<<"$FLAGS" || true
        results="$RUNNER_TEMP/effortlab-results"
        [ ! -e "$results" ] || results=$(mktemp -d "$results-XXXXXX")
        echo "results=$results" >>"$GITHUB_OUTPUT"
        kept="$RUNNER_TEMP/$NAME"
        cache=$kept
        if [ "$KEEP" != all ]; then
          # The run works in a folder of its own, and only what is shared goes back.
          cache=$(mktemp -d "$RUNNER_TEMP/effortlab-cache-XXXXXX")/store
        fi
        if [ "$KEEP" = true ]; then
          [ ! -d "$kept" ] || mv "$kept" "$cache"
          flags+=(--export-shared "$kept")
        fi
        python -m effortlab check --require-all --locked --cache "$cache" --out "$results" \
          --summary "$GITHUB_STEP_SUMMARY" --junit "$results/junit.xml" "${flags[@]}" -- "$PIPELINE"

    # A failed gate has computed as much as one that passed. A saved key cannot be replaced, so it names the content.
    - id: kept
      if: always() && steps.store.outputs.cache-primary-key != ''
      shell: bash
      env:
        KEEP: ${{ inputs.keep-cache }}
        NAME: ${{ steps.use.outputs.name }}
      run: |
        cd "$RUNNER_TEMP/$NAME" || exit 0
        [ "$KEEP" != all ] || python -m effortlab cache gc --cache . --grace 0s
        echo "key=$NAME-$(find . -type f | sort | git hash-object --stdin)" >>"$GITHUB_OUTPUT"

    - if: always() && steps.kept.outputs.key != '' && steps.kept.outputs.key != steps.store.outputs.cache-matched-key
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/${{ steps.use.outputs.name }}
        key: ${{ steps.kept.outputs.key }}
