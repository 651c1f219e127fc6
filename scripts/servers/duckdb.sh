# shellcheck shell=bash
# DuckDB's library, kept under target/ from one run to the next. Sets ACCRUE_LIBDUCKDB.

find_libduckdb() { find "$duckdb" \( -name libduckdb.so -o -name libduckdb.dylib \) -print -quit; }

# DuckDB's own build, from npm, which the browser tests need too.
download_libduckdb() {
  local system=linux cpu=x64
  case $(uname -m) in arm64 | aarch64) cpu=arm64 ;; esac
  [ "$(uname)" != Darwin ] || system=darwin
  tar -xzf "$(npm pack --silent "@duckdb/node-bindings-$system-$cpu@2.0.1-r.2")"
}

if [ -z "${ACCRUE_LIBDUCKDB+set}" ]; then
  duckdb=$PWD/target/libduckdb
  mkdir -p "$duckdb"
  [ -n "$(find_libduckdb)" ] || (cd "$duckdb" && download_libduckdb)
  ACCRUE_LIBDUCKDB=$(find_libduckdb)
  export ACCRUE_LIBDUCKDB
fi
