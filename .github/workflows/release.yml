name: release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  # It has no cache, so that a release holds nothing that another run has built.
  build:
    strategy:
      matrix:
        # Linux builds in Debian 12, since a binary needs a glibc as new as the one it was built with.
        include:
          - runner: ubuntu-24.04
            container: rust:1.95-bookworm
          - runner: ubuntu-24.04-arm
            container: rust:1.95-bookworm
          - runner: macos-15
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    permissions:
      contents: read
    env:
      RUSTUP_TOOLCHAIN: "1.95.0"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        run: apt-get update && apt-get install --yes --no-install-recommends fish mandoc zsh
      - if: runner.os == 'macOS'
        run: |
          brew install fish
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag is the crate's version
        run: |
          if ! grep -Fqx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in Cargo.toml"
            exit 1
          fi
      - run: scripts/release
      - run: scripts/check-archive target/archives/*.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: target/archives/
          if-no-files-found: error

  # Only this job may write, and it runs none of the repo's code.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: archives
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes archives/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
