name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  cluster:
    name: Lint, and test on a real cluster
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - name: Remove Docker, whose runtime conflicts with the test cluster's
        run: sudo apt-get remove -y docker-ce containerd.io
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run

  api:
    name: Test on a control plane, without root
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - run: make test-api

  action:
    name: Use the Action
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: gunzip <test/released/testdata/recordings/crash.jsonl.gz >crash.jsonl
      - name: Replay a crash, which needs no cluster
        id: replay
        uses: ./
        continue-on-error: true
        with:
          args: replay crash.jsonl
      - name: Check the outputs
        env:
          GOT: ${{ steps.replay.outputs.outcome }} ${{ steps.replay.outputs.cause }} ${{ steps.replay.outputs.exit-code }}
        run: test "$GOT" = "failed CrashLoop 1"

  unit:
    name: Unit tests
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - name: Keep the line ends of the golden files
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go test -trimpath ./...
