name: faultlens
description: Says where the bug behind failing Python tests is, in annotations beside the code.
branding:
  icon: search
  color: orange

inputs:
  command:
    description: "`localize` runs the tests and ranks suspects. `check` lints."
    default: localize
  arguments:
    description: Further arguments, quoted as in a shell, such as `--since origin/main -- -m "not slow"`.
    default: ""
  working-directory:
    description: The project's folder.
    default: .

runs:
  using: composite
  steps:
    # The job's own Python stays first on PATH, since it is the one that has the project's packages.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        OUR_PYTHON: ${{ steps.python.outputs.python-path }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        programs="$RUNNER_TEMP/faultlens/bin"
        if [ "$RUNNER_OS" = Windows ]; then programs="$RUNNER_TEMP/faultlens/Scripts"; fi
        "$OUR_PYTHON" -m venv "$RUNNER_TEMP/faultlens"
        "$programs/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        xargs "$programs/faultlens" <<< "$COMMAND --format github $ARGUMENTS"
