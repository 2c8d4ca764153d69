name: Slim the samples

on: [pull_request, workflow_dispatch]

permissions:
  contents: read

jobs:
  slim:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          path: models
          output: slimmed
          flags: --model-check --html report.html
      - uses: ./
        with:
          path: slimmed
          fail-if-reducible: true
          forbid-ops: Identity BatchNormalization
      - uses: actions/upload-artifact@v4
        with:
          name: slimmed
          path: |
            slimmed
            report.html
