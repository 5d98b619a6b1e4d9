name: rollout-watch
description: Apply a manifest or upgrade a Helm release, watch it roll out, and say why if it does not.

inputs:
  args:
    description: >-
      The command line after "kubectl rollout-watch", such as "-f k8s/" or "helm upgrade --install shop ./chart".
      Quotes and backslashes work as in a shell, but nothing is expanded or run.
    required: true
  version:
    description: >-
      A release such as v1.2.3, "latest", or "source" to build the Action's checkout with Go.
      The default is the release that "uses" names, and "source" for any other ref.
    required: false
  repository:
    description: The URL of the repository that has the releases, or of a mirror. The default is the Action's own.
    required: false
  working-directory:
    description: The folder in which the command runs.
    required: false
    default: .

# The step "run" sets outputs only if the command never starts.
outputs:
  outcome:
    description: How the run ended, such as succeeded, failed or invalid.
    value: ${{ steps.result.outputs.outcome || steps.run.outputs.outcome }}
  cause:
    description: Why it did not succeed, such as CrashLoop. It is empty if there is no such cause.
    value: ${{ steps.result.outputs.cause }}
  exit-code:
    description: The command's exit code.
    value: ${{ steps.result.outputs.exit-code || steps.run.outputs.exit-code }}
  result-file:
    description: The path of the whole result, as JSON.
    value: ${{ steps.result.outputs.result-file }}

# Values reach the scripts only through the environment. An expression inside "run" would become shell code.
runs:
  using: composite
  steps:
    # The runner signals only the step's first process, so each shell replaces itself until that is the plugin.
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_REPOSITORY: ${{ inputs.repository }}
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: exec bash "$GITHUB_ACTION_PATH/action/run"
    - id: result
      if: always()
      shell: bash
      env:
        RESULT_FILE: ${{ steps.run.outputs.result-file }}
      run: exec bash "$GITHUB_ACTION_PATH/action/outputs"
