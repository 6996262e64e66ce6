#!/usr/bin/env bash
# Runs a router and the backend until Ctrl-C. $PORT is the page's (8000), and $SPILLWAY names the
# program, which is otherwise built.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$here")")
source "$root/scripts/packages.sh"
install_packages nodejs npm
install_node_modules
if [[ -z ${SPILLWAY-} ]]; then "$root/run" --version; fi

TOKEN_SECRET=$(head -c 32 /dev/urandom | base64)
export TOKEN_SECRET
scratch=$(mktemp -d)
children=()
trap 'kill "${children[@]}" 2>/dev/null || true; wait; rm -r "$scratch"' EXIT
trap exit INT TERM

mkfifo "$scratch/log"
"${SPILLWAY:-$root/build/spillway}" --config "$here/spillway.toml" --data-dir "$scratch/data" \
  2>"$scratch/log" &
children+=($!)

# The router's log names the port that it has got.
exec 3<"$scratch/log"
while read -r -u 3 line && echo "$line" >&2 && [[ $line != *ready ]]; do
  if [[ $line =~ listening\ on\ ws://([^ ]+) ]]; then export ROUTER=${BASH_REMATCH[1]}; fi
done
[[ $line == *ready ]] || die "the router did not start"
cat <&3 >&2 &

node "$here/backend.js" &
children+=($!)
wait -n
