# shellcheck shell=bash
# MariaDB, with TLS. Sets ACCRUE_TEST_MYSQL.

stop_mariadb() {
  local process
  process=$(cat "$mariadb/pid")
  kill -9 "$process"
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
  # The zone is not UTC, so that a test fails if a value depends on it.
  unprivileged mariadbd --no-defaults --datadir="$mariadb/data" --bind-address=127.0.0.1 --port="$port" \
    --socket="$mariadb/socket" --pid-file="$mariadb/pid" --log-error="$mariadb/log" --skip-name-resolve \
    --ssl-cert="$mariadb/server.crt" --ssl-key="$mariadb/server.key" --default-time-zone=-05:00 \
    --innodb-log-file-size=32M --innodb-flush-log-at-trx-commit=0 --innodb-file-per-table=0 --debug-no-sync \
    >/dev/null 2>&1 &
  stops+=(stop_mariadb)
  until mariadb-admin --no-defaults --socket="$mariadb/socket" --user=root ping >/dev/null 2>&1; do
    kill -0 $! || { cat "$mariadb/log" >&2 && exit 1; }
    sleep 0.1
  done
  export ACCRUE_TEST_MYSQL="mysql://root@127.0.0.1:$port"
  export ACCRUE_TEST_MYSQL_CERT="$mariadb/server.crt"
fi
