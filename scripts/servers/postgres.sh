# shellcheck shell=bash
# PostgreSQL, with TLS and one account that needs a password. Sets ACCRUE_TEST_POSTGRES.

find_postgres() {
  { find /usr/lib/postgresql /opt/homebrew/opt/postgresql*/ /usr/local/opt/postgresql*/ -name pg_ctl 2>/dev/null || true; } | sort -V | tail -n 1
}

start_postgres() {
  unprivileged "$pg_ctl" -s -D "$postgres/data" -l "$postgres/log" start \
    -o "-p $port -k '' -h 127.0.0.1 -c ssl=on -c fsync=off -c full_page_writes=off -c max_prepared_transactions=4"
}

stop_postgres() { unprivileged "$pg_ctl" -s -D "$postgres/data" -m immediate stop; }

if [ -z "${ACCRUE_TEST_POSTGRES+set}" ]; then
  pg_ctl=$(command -v pg_ctl || find_postgres)
  if [ -z "$pg_ctl" ]; then
    install_package postgresql postgresql@17
    pg_ctl=$(find_postgres)
  fi
  command -v openssl >/dev/null || install_package openssl openssl
  postgres=$(server_folder postgres)
  port=$(free_port)
  unprivileged "$pg_ctl" -s -D "$postgres/data" init -o "-U postgres -A trust -E UTF8 --locale=C --no-sync"
  unprivileged openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost \
    -addext subjectAltName=DNS:localhost -keyout "$postgres/data/server.key" -out "$postgres/data/server.crt" 2>/dev/null
  chmod 600 "$postgres/data/server.key"
  printf '%s\n' 'hostssl all guarded 127.0.0.1/32 scram-sha-256' 'host all guarded 127.0.0.1/32 reject' \
    'host all all 127.0.0.1/32 trust' >"$postgres/data/pg_hba.conf"
  stops+=(stop_postgres)
  start_postgres
  offer_restart postgres pg_ctl port
  export ACCRUE_TEST_POSTGRES="postgres://postgres@127.0.0.1:$port"
  export ACCRUE_TEST_POSTGRES_CERT="$postgres/data/server.crt"
fi
