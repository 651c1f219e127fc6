# shellcheck shell=bash
# Comes before each of the manual's shell examples.
set -euo pipefail

# A server goes to the background, on a free port, until the example ends.
accrue() {
  [ "$1" = serve ] || { "$ACCRUE" "$@"; return; }
  type -P curl >/dev/null || { echo "the examples need curl" >&2 && return 1; }
  "$ACCRUE" "$@" --port "$PORT" >serve.log 2>&1 &
  trap 'kill $!' EXIT
  until command curl -s "http://127.0.0.1:$PORT/health"; do kill -0 $! && sleep 0.05 || return 1; done
}

# A run that fails is answered with 200.
curl() {
  command curl --fail-with-body "$@" >reply || { cat reply && return 1; }
  ! grep '"status":"failed"' reply
}
