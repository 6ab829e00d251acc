name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", kubernetes: "1.31"}
          - {python: "3.13", kubernetes: "1.34"}
    env:
      LAB_KUBERNETES_VERSION: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements/*.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kube-extender-lab
          key: lab-${{ matrix.kubernetes }}-${{ hashFiles('tests/lab/binaries.py') }}
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # for bubblewrap
      - run: .ci/run

  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade test builds the previous release
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make kind
