name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"
  # flow's own crate is built anew each time, and a runner's disk and cache are small.
  CARGO_INCREMENTAL: "0"

jobs:
  cargo-test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target/debug
          key: test-${{ matrix.runner }}-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.*') }}
      - run: cargo test --locked

  # The linters, the tests with real programs, and the release archive.
  # Their pinned tools have only been tried on Linux x86-64.
  everything:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Let bubblewrap make user namespaces on this runner
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install a bubblewrap that has overlays, which this Ubuntu's lacks
        run: |
          micromamba create --yes --prefix "$RUNNER_TEMP/bubblewrap" --channel conda-forge 'bubblewrap>=0.10'
          sudo ln -s "$RUNNER_TEMP/bubblewrap/bin/bwrap" /usr/local/bin/
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target/debug
            target/fuzz
            target/macos
          key: everything-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.*', 'fuzz/Cargo.toml', '.ci/run') }}
      - run: .ci/run
