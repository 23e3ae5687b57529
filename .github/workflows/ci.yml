name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, smoke, check-deploy, dist]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the version comes from the tags, and test/upgrade builds the last release
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.27"
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@v6
        with:
          node-version: "26"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # Ubuntu's default denies Chromium the namespaces for its sandbox.
      - if: matrix.target == 'test'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
