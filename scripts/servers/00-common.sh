# shellcheck shell=bash
# What the other files here share. scripts/with-servers sources them all, and sets `scratch` and `stops`.

# Takes the name of a Debian package and that of a Homebrew formula.
install_package() {
  if command -v apt-get >/dev/null; then
    local root=()
    [ "$(id -u)" = 0 ] || root=(sudo)
    "${root[@]}" apt-get update -q
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$1"
  elif command -v brew >/dev/null; then
    brew install "$2"
  else
    echo "install $1, and run this again" >&2
    exit 1
  fi
}

free_port() {
  local port=$((20000 + RANDOM % 10000))
  while (exec 3<>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
  echo "$port"
}

# Servers refuse to run as root.
unprivileged() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

# Makes a folder under `scratch` that an unprivileged server can write.
server_folder() {
  mkdir "${scratch:?}/$1"
  [ "$(id -u)" != 0 ] || chown nobody "$scratch/$1"
  echo "$scratch/$1"
}

# Writes a script that crashes a server, unless it heeds SIGNAL, and starts it again. Takes its name, and the other
# variables that this needs.
offer_restart() {
  { declare -p "$@" && declare -f && echo "stop_$1; start_$1"; } >"$scratch/restart-$1"
}
