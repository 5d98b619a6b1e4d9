# Helm 3 refuses a field that it does not know, and Helm 4 a version that starts with "v".
name: rollout-watch
version: 0.3.0
usage: check, upgrade, roll back or uninstall a release, and say why if it does not roll out
description: |-
  Judge the workloads of a release, or upgrade it with a wait that fails fast, explains the failure,
  and never leaves the release pending.
platformCommand:
  - command: $HELM_PLUGIN_DIR/bin/kubectl-rollout_watch
    args: [helm]
  - os: windows
    command: $HELM_PLUGIN_DIR\bin\kubectl-rollout_watch.exe
    args: [helm]
hooks:
  install: sh "$HELM_PLUGIN_DIR/install.sh" --helm
  update: sh "$HELM_PLUGIN_DIR/install.sh" --helm
