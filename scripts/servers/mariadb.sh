# shellcheck shell=bash
# MariaDB, with TLS. Sets ACCRUE_TEST_MYSQL.

start_mariadb() {
  # The zone is not UTC, so that a test fails if a value depends on it.
  # Only a table in a file of its own feels a full disk.
  unprivileged mariadbd --no-defaults --datadir="$mariadb/data" --bind-address=127.0.0.1 --port="$port" \
    --socket="$mariadb/socket" --pid-file="$mariadb/pid" --log-error="$mariadb/error.log" --tmpdir="$mariadb" \
    --ssl-cert="$mariadb/server.crt" --ssl-key="$mariadb/server.key" --default-time-zone=-05:00 --skip-name-resolve \
    --innodb-log-file-size=32M --innodb-flush-log-at-trx-commit=2 --innodb-file-per-table=0 --debug-no-sync \
    ${ACCRUE_TEST_DISK:+--innodb-file-per-table=1} \
    >/dev/null 2>&1 &
  until mariadb-admin --no-defaults --socket="$mariadb/socket" --user=root ping >/dev/null 2>&1; do
    kill -0 $! || { tail -n 20 "$mariadb/error.log" >&2; exit 1; }
    sleep 0.1
  done
}

stop_mariadb() {
  local process
  process=$(cat "$mariadb/pid")
  kill "-${SIGNAL:-KILL}" "$process"
  while kill -0 "$process" 2>/dev/null; do sleep 0.02; done
}

if [ -z "${ACCRUE_TEST_MYSQL+set}" ]; then
  PATH=$PATH:/usr/sbin
  command -v mariadb-install-db >/dev/null || install_package mariadb-server mariadb
  command -v openssl >/dev/null || install_package openssl openssl
  mariadb=$(server_folder mariadb)
  port=$(free_port)
  unprivileged mariadb-install-db --no-defaults --datadir="$mariadb/data" --auth-root-authentication-method=normal \
    --skip-test-db --innodb-log-file-size=32M >/dev/null
  unprivileged openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost \
    -addext basicConstraints=CA:false -keyout "$mariadb/server.key" -out "$mariadb/server.crt" 2>/dev/null
  stops+=(stop_mariadb)
  start_mariadb
  offer_restart mariadb port PATH
  export ACCRUE_TEST_MYSQL="mysql://root@127.0.0.1:$port"
  export ACCRUE_TEST_MYSQL_CERT="$mariadb/server.crt"
fi
