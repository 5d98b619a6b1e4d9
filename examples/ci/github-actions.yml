# Deploys k8s/ on every push to main. A failure is annotated on its manifest and explained in the job summary.
# It needs the secret KUBECONFIG. Its account needs the Roles watch.yaml and apply.yaml in examples/roles.
name: Deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

# A second deploy would supersede the one under way.
concurrency: deploy

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5

      # Go is needed only while "uses" below names no release.
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false

      - name: Log in to the cluster
        env:
          KUBECONFIG_DATA: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && printenv KUBECONFIG_DATA > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"

      - name: Roll out
        id: rollout
        uses: rollout-watch/kubectl-rollout-watch@main
        with:
          args: -f k8s/ --timeout 10m --report junit=rollout.xml

      - name: Say why it failed
        if: ${{ failure() && steps.rollout.outputs.cause != '' }}
        env:
          CAUSE: ${{ steps.rollout.outputs.cause }}
        run: echo "The deploy failed with $CAUSE"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: rollout
          path: rollout.xml
