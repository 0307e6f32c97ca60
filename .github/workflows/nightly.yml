name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed of a night to repeat; a fresh one if empty
        required: false

permissions:
  contents: read

concurrency:
  group: nightly

env:
  STACKS: pinned,older,newest,inductor,openvino
  SHARDS: "4"
  ORT_DISABLE_TELEMETRY: "1"

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      seed: ${{ steps.plan.outputs.seed }}
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt .
      - id: plan
        run: python -m tools.nightly plan --stacks "$STACKS" --shards "$SHARDS" --seed "$SEED" >> "$GITHUB_OUTPUT"
        env:
          SEED: ${{ inputs.seed }}

  shard:
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 340
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      STACK: ${{ matrix.stack }}
      SHARD: ${{ matrix.shard }}
      SEED: ${{ needs.plan.outputs.seed }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt tox
      # A saved cache cannot change, so each run saves under a new key and restores the latest.
      - uses: actions/cache/restore@v4
        id: programs
        with:
          path: ~/.cache/opconform
          key: programs-${{ matrix.stack }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: programs-${{ matrix.stack }}-${{ matrix.shard }}-
      - run: tox -e "$STACK" -- --profile nightly --shard "$SHARD/$SHARDS" --seed "$SEED" --out part --junitxml part/junit.xml
        timeout-minutes: 320
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ~/.cache/opconform
          key: ${{ steps.programs.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: part-${{ matrix.stack }}-${{ matrix.shard }}
          path: |
            part/results.json
            part/junit.xml
          overwrite: true
          retention-days: 7

  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test ARGS="-m nightly tests"
      - run: make report
        if: ${{ !cancelled() }}

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt .
      - uses: actions/download-artifact@v4
        continue-on-error: true # The summary names what is missing.
        with:
          pattern: part-*
          path: parts
      - name: Restore the night before
        uses: actions/cache/restore@v4
        id: history
        with:
          path: history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - run: python -m tools.nightly publish parts --stacks "$STACKS" --previous history --out site
      - name: Show the summary
        if: always()
        run: cat site/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Write the versions on which the ledger's records were seen
        if: always() && hashFiles('site/results.json') != ''
        run: python -m tools.sightings site --out site/seen.toml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: nightly-report
          path: site
          overwrite: true
      - name: Keep tonight's results for tomorrow
        if: always() && hashFiles('site/results.json') != ''
        run: install -D site/results.json history/results.json
      - uses: actions/cache/save@v4
        if: always() && hashFiles('site/results.json') != ''
        with:
          path: history
          key: ${{ steps.history.outputs.cache-primary-key }}
