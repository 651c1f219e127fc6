# shellcheck shell=bash
# DuckDB's library, kept under target/ from one run to the next. Sets ACCRUE_LIBDUCKDB.

find_libduckdb() { find "$duckdb" \( -name libduckdb.so -o -name libduckdb.dylib \) -print -quit; }

# DuckDB's own builds, from npm or else from its releases.
download_libduckdb() {
  local system=linux npm_cpu=x64 release=linux-amd64
  case $(uname -m) in arm64 | aarch64) npm_cpu=arm64 release=linux-arm64 ;; esac
  [ "$(uname)" != Darwin ] || system=darwin release=osx-universal
  if command -v npm >/dev/null; then
    tar -xzf "$(npm pack --silent "@duckdb/node-bindings-$system-$npm_cpu@1.5.5-r.5")"
  else
    command -v unzip >/dev/null || install_package unzip unzip
    curl -fsSLO "https://github.com/duckdb/duckdb/releases/download/v1.5.5/libduckdb-$release.zip"
    unzip -qo "libduckdb-$release.zip"
  fi
}

if [ -z "${ACCRUE_LIBDUCKDB+set}" ]; then
  duckdb=$PWD/target/libduckdb
  mkdir -p "$duckdb"
  if [ -z "$(find_libduckdb)" ]; then
    if command -v micromamba >/dev/null && ! command -v npm >/dev/null; then
      micromamba create -qy -p "$duckdb/conda" -c conda-forge 'libduckdb>=1.5'
    else
      (cd "$duckdb" && download_libduckdb)
    fi
  fi
  ACCRUE_LIBDUCKDB=$(find_libduckdb)
  export ACCRUE_LIBDUCKDB
fi
