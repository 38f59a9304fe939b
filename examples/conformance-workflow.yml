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
      SUITE: git+https://github.com/OWNER/onnx-conformance@COMMIT
      # EDIT: a built-in name, module:NAME or command:CMD.
      BACKEND: module:my_runtime.backend
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the suite, then the backend
        # EDIT: build and install your backend.
        run: python -m pip install "$SUITE" && python -m pip install .
      - name: Fail on a regression only
        run: onnx-conformance run --backend "$BACKEND" --baseline onnx-baseline.toml --out results
      - if: ${{ !cancelled() }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: onnx-conformance
          path: results
