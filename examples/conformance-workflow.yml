# For a backend's own repository: copy to .github/workflows/, and edit the lines marked EDIT.
name: ONNX conformance

on:
  schedule:
    - cron: "41 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    env:
      # EDIT: where you get the suite. Name a commit, so that only your backend changes.
      SUITE: git+URL@COMMIT
      # EDIT: a built-in name, module:NAME or command:CMD.
      BACKEND: module:my_runtime.backend
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the suite apart, as its onnxruntime would overwrite another build
        run: python -m venv "$RUNNER_TEMP/suite" && "$RUNNER_TEMP/suite/bin/pip" install "$SUITE"
      - name: Install the backend
        # EDIT: build and install your backend.
        run: python -m pip install numpy onnx .
      - name: Fail on a regression only
        # EDIT: add the --scope that the baseline was made with. For command:CMD, drop --python.
        run: >-
          "$RUNNER_TEMP/suite/bin/onnx-conformance" run --backend "$BACKEND" --python python
          --baseline onnx-baseline.toml --out results
      - if: ${{ !cancelled() }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: onnx-conformance
          path: results
