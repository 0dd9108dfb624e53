name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      # The snapshots of compiler errors and of the public API are this version's.
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The install checks clone this checkout.
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
      - uses: mamba-org/setup-micromamba@v2 # For RabbitMQ and the older toolchains.
      - run: .ci/run
