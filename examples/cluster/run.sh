#!/usr/bin/env bash
# Runs a cluster on this machine: three nats-servers, and the nodes a, b and c.
#
#   examples/cluster/run.sh start   the nodes serve ws://127.0.0.1:8081, 8082 and 8083
#   examples/cluster/run.sh stop    their streams stay, for the next start
#
# $CLUSTER_DIR holds the settings, data and logs (build/cluster). $FIRST_PORT moves the nine ports
# (8081), and $SPILLWAY names the program (build/spillway, which ./run --version builds).
set -euo pipefail

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
spillway=$(readlink -f "${SPILLWAY:-$root/build/spillway}" || true)
directory=${CLUSTER_DIR:-$root/build/cluster}
first_port=${FIRST_PORT:-8081}
nodes=(a b c)
PATH=$PATH:/usr/sbin

die() { echo "cluster: $*" >&2 && exit 1; }

# urls OFFSET: the three ports from there on, as a list of NATS URLs.
urls() {
  local port=$((first_port + $1))
  printf '["nats://127.0.0.1:%s", "nats://127.0.0.1:%s", "nats://127.0.0.1:%s"]' \
    "$port" $((port + 1)) $((port + 2))
}

write_settings() {
  local index=$1 node=${nodes[$1]}
  cat >"nats-$node.conf" <<END
server_name: nats-$node
listen: "127.0.0.1:$((first_port + 3 + index))"
jetstream { store_dir: "nats-$node" }
cluster { name: example, listen: "127.0.0.1:$((first_port + 6 + index))", routes: $(urls 6) }
END
  cat >"node-$node.toml" <<END
data_dir = "node-$node"
shutdown = "reconnect"

[[listener]]
url = "ws://127.0.0.1:$((first_port + index))"

[cluster]
nats = $(urls 3)
node = "$node"

[[realm]]
name = "realm1"

[[realm.stream]]
name = "orders"
topic = "shop.order."
match = "prefix"
max_bytes = "64MiB"
END
}

# launch NAME COMMAND...
launch() {
  "${@:2}" >"$1.log" 2>&1 </dev/null &
  echo $! >"$1.pid"
}

# The id may be another process's by now, which would not be running in this directory.
is_running() { [[ -f $1.pid && /proc/$(<"$1.pid")/cwd -ef . ]]; }

# await NAME TEXT: until its log has the text.
await() {
  until grep -q "$2" "$1.log"; do
    is_running "$1" || { stop && die "$1 did not start: $(tail -n 1 "$1.log")"; }
    sleep 0.1
  done
}

start() {
  local index node
  [[ -x $spillway ]] || die "build the router first, with ./run --version"
  command -v nats-server >/dev/null || die "install the package nats-server first"
  for node in "${nodes[@]}"; do
    if is_running "nats-$node" || is_running "node-$node"; then die "it is running already"; fi
  done
  for index in "${!nodes[@]}"; do write_settings "$index"; done
  for node in "${nodes[@]}"; do launch "nats-$node" nats-server --config "nats-$node.conf"; done
  for node in "${nodes[@]}"; do await "nats-$node" 'Server is ready'; done
  for node in "${nodes[@]}"; do launch "node-$node" "$spillway" --config "node-$node.toml"; done
  for index in "${!nodes[@]}"; do
    await "node-${nodes[index]}" ' ready$'
    echo "node ${nodes[index]}: ws://127.0.0.1:$((first_port + index))"
  done
  echo "console: http://127.0.0.1:$first_port/console"
}

# The nodes go first, so that they can say goodbye.
stop() {
  local name
  for name in "${nodes[@]/#/node-}" "${nodes[@]/#/nats-}"; do
    if is_running "$name"; then kill "$(<"$name.pid")"; fi
    while is_running "$name"; do sleep 0.1; done
    rm -f "$name.pid"
  done
}

[[ ${1-} == start || ${1-} == stop ]] || die "usage: $0 start|stop"
mkdir -p "$directory"
cd "$directory"
"$1"
