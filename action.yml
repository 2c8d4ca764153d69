name: onnxslim-cpp
description: Slim ONNX models, or fail if they are not slim, and put the table in the job summary.
branding:
  icon: scissors
  color: blue

inputs:
  path:
    description: A model or a folder of models.
    required: true
  output:
    description: Where the slimmed model or folder goes. Without it, nothing is written.
    default: ""
  fail-if-reducible:
    description: Write nothing, and fail if slimming would shrink a model.
    default: "false"
  forbid-ops:
    description: Operators that fail the step if they remain.
    default: ""
  flags:
    description: Further flags, parted by white space. Quotes keep a value with spaces together.
    default: ""
  command:
    description: An installed onnxslim-cpp. Without it, the tool is built once and then cached.
    default: ""

outputs:
  report:
    description: The path of the JSON report.
    value: ${{ steps.slim.outputs.report }}

runs:
  using: composite
  steps:
    - id: sources
      if: inputs.command == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" key'
    - id: cache
      if: inputs.command == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/onnxslim-cpp
        key: ${{ steps.sources.outputs.key }}
    - if: inputs.command == '' && steps.cache.outputs.cache-hit != 'true'
      uses: mamba-org/setup-micromamba@v2
    - if: inputs.command == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/install" "$RUNNER_TEMP/onnxslim-cpp"'
    # Saved at once, so that a job that fails on its models does not build again.
    - if: inputs.command == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/onnxslim-cpp
        key: ${{ steps.sources.outputs.key }}
    - id: slim
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" run'
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_FAIL_IF_REDUCIBLE: ${{ inputs.fail-if-reducible }}
        INPUT_FORBID_OPS: ${{ inputs.forbid-ops }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_COMMAND: ${{ inputs.command }}
