#!/usr/bin/env bash
# Installs the Debian package on this very system, uses it, and removes it. Needs root.
#
#   scripts/check_deb.sh [BUILD DIRECTORY]
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/packages.sh"
build=$(realpath "${1-$root/build}")

((EUID == 0)) || die "this needs root"
if dpkg-query --show spillway &>/dev/null || [[ -e /etc/spillway || -e /var/lib/spillway ]] ||
  getent passwd spillway >/dev/null; then
  die "this system has, or had, a Spillway of its own, which the check would remove"
fi

work=$(mktemp -d) router=
clean_up() {
  if [[ $router ]] && kill "$router"; then wait "$router" || true; fi
  dpkg --purge spillway
  if getent passwd spillway >/dev/null; then userdel spillway; fi
  rm -rf "$work" /var/lib/spillway
}
trap clean_up EXIT

cpack --config "$build/CPackConfig.cmake" -B "$work"
dpkg --install "$work"/spillway_*.deb

as_service=()
if have systemd-analyze; then
  complaints=$(systemd-analyze verify spillway.service 2>&1 | grep -i spillway) || true
  [[ -z $complaints ]] || die "systemd objects to the unit: $complaints"
  systemd-analyze security --offline=true --threshold=20 spillway.service | tail -n 1
  chown spillway "$work"
  as_service=(setpriv --reuid spillway --regid spillway --clear-groups)
fi

cd "$work"
"${as_service[@]}" /usr/bin/spillway --config /etc/spillway/spillway.toml --data-dir "$work/data" \
  --listen "unix://$work/socket" &
router=$!
until [[ -S socket ]]; do
  kill -0 "$router" || die "the installed router did not start"
  sleep 0.1
done
answer=$(/usr/bin/spillway call wamp.session.count --url "unix://$work/socket")
[[ $answer == '{"args":[1],"kwargs":{}}' ]] || die "the installed router answered $answer"
say "the package installs, and its router serves"
