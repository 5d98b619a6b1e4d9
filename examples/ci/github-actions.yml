# Deploys k8s/ on every push to main. A failure is annotated on its manifest and explained in the job summary.
# It needs the secret KUBECONFIG, and the variable ROLLOUT_WATCH_REPOSITORY (OWNER/NAME of rollout-watch's source).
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

      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.ROLLOUT_WATCH_REPOSITORY }}
          path: .rollout-watch
      - uses: actions/setup-go@v6
        with:
          go-version-file: .rollout-watch/go.mod
          cache-dependency-path: .rollout-watch/go.sum
      - name: Install rollout-watch
        run: |
          go build -C .rollout-watch -o "$RUNNER_TEMP/bin/kubectl-rollout_watch" ./cmd/kubectl-rollout-watch
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"

      - name: Roll out
        env:
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
          KUBECONFIG_DATA: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && printenv KUBECONFIG_DATA > "$KUBECONFIG")
          kubectl rollout-watch -f k8s/ --timeout 10m --report junit=rollout.xml

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: rollout
          path: rollout.xml
