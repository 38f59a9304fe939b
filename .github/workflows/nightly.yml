name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night builds on the one before, so two must not overlap.
concurrency:
  group: nightly

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    env:
      ORT_DISABLE_TELEMETRY: "1"
      OUT: conformance-results/nightly
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Install the newest release of each backend, in an environment of its own
        run: |
          python -m pip install tox==4.71.1
          while read -r name packages; do
            python -m venv "$RUNNER_TEMP/$name"
            # One that does not install is reported by the next step, beside the others.
            xargs "$RUNNER_TEMP/$name/bin/pip" install --quiet numpy onnx <<< "$packages" || true
          done <<'LIST'
          onnxruntime onnxruntime
          onnx-reference pillow
          tvm apache-tvm
          openvino openvino
          tract tract
          opencv opencv-python-headless
          tinygrad tinygrad
          LIST

      - name: Restore the last night's runs and the history
        uses: actions/cache/restore@v5
        with:
          path: ${{ env.OUT }}
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-

      - name: Run
        run: |
          backends=()
          for name in onnxruntime onnx-reference tvm openvino tract opencv tinygrad; do
            backends+=(--backend "$name=$RUNNER_TEMP/$name/bin/python")
          done
          tox -e nightly -- "${backends[@]}" --budget 40 --out "$OUT"

      # A regression fails the step above. Its report is then wanted most.
      - name: Show what changed
        if: ${{ !cancelled() }}
        run: cat "$OUT/site/summary.md" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: ${{ env.OUT }}
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - id: site
        uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() }}
        with:
          path: ${{ env.OUT }}/site

  systems:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      ORT_DISABLE_TELEMETRY: "1"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install tox==4.71.1
      - run: tox -e systems
      - run: tox -e conformance -- --profile smoke --fail-under 50

  publish:
    needs: run
    if: ${{ !cancelled() && needs.run.outputs.site == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
