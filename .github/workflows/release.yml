# On a version tag: tests on Linux, macOS and Windows and against Microsoft's SQL Server, then binaries and wheels.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - run: rustup toolchain install 1.100 --component clippy,rustfmt && rustup default 1.100
      - run: .ci/run

  sql-server:
    runs-on: ubuntu-latest
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_SA_PASSWORD: Throw-away-1
        ports: ["127.0.0.1:1433:1433"]
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Throw-away-1 -Q 'select 1'"
          --health-interval 5s --health-retries 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - run: rustup toolchain install 1.100 && rustup default 1.100
      - run: scripts/test --test suite -- sqlserver
        env:
          ACCRUE_TEST_SQLSERVER: sqlserver://sa:Throw-away-1@127.0.0.1:1433

  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.100 && rustup default 1.100
      # With no server named, this runs the tests of SQLite and of files.
      - run: cargo test --locked --lib --test suite
      - run: cargo build --locked --release
      - run: pip install -r python/tests/requirements.txt && maturin build --release --out dist
      - run: pip install --no-index --no-deps --find-links dist accrue && pytest
      - name: Pack the command
        shell: bash
        run: |
          program=accrue
          [ "$RUNNER_OS" != Windows ] || program=accrue.exe
          tar -czf "dist/accrue-$RUNNER_OS-$RUNNER_ARCH.tar.gz" LICENSE -C target/release "$program"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: [check, sql-server, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
