name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Let bubblewrap and unshare make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Let `make lint` check the Rust for macOS
        run: rustup target add aarch64-apple-darwin
      - run: bash .ci/run

  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.10
            3.13
      - run: make dist TARGETS="$(rustc --print host-tuple)"
      - name: Use the wheel on the oldest Python
        run: bash scripts/check_install.sh dist/*.whl python3.10
      - name: Test the wheel
        run: |
          python -m pip install --upgrade pip
          python -m pip install --group dev "$(echo dist/*.whl)[web,fsspec]"
          make .tools/bin/rg
          python -m pytest -q -n 2 --ignore tests/adapters --ignore tests/test_docs.py
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: dist-${{ matrix.os }}
          path: dist

  musl-wheel:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup target add x86_64-unknown-linux-musl
      - run: make dist TARGETS=x86_64-unknown-linux-musl
      - name: Use the wheel on Alpine
        run: |
          docker run --rm -v "$PWD:/checkout:ro" -w /checkout python:3.13-alpine \
            sh -c 'apk add bash && bash scripts/check_install.sh dist/*.whl'
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: dist-musl
          path: dist/*.whl
