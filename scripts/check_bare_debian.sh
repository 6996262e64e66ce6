#!/usr/bin/env bash
# Runs the README's two commands in a bare Debian 12 root that holds only git and a clone of HEAD.
# Needs root, and takes as long as a cold build and the tests.
#
#   scripts/check_bare_debian.sh DIRECTORY [--configure-only]
#
# DIRECTORY keeps the bare system and the downloaded packages for the next run. Each run starts
# from a new copy of that system, in DIRECTORY/root. Nothing stays mounted.
set -euo pipefail

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/packages.sh"

[[ $# == 1 || ($# == 2 && $2 == --configure-only) ]] ||
  die "usage: $0 DIRECTORY [--configure-only]"
((EUID == 0)) || die "this needs root"
place=$(realpath -m "$1")
bare=$place/bare system=$place/root downloads=$place/downloads
[[ $place/ != "$root"/* ]] || die "choose a directory outside the repository"
[[ -d $downloads || -z $(ls -A "$place" 2>/dev/null) ]] || die "$place holds something else"
mkdir -p "$downloads/partial"

# Whatever lets the host reach its registries: proxies, authorities and npm's choice of registry.
environment=(PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8)
for name in {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
  if [[ -n ${!name-} ]]; then environment+=("$name=${!name}"); fi
done
if have npm; then environment+=("npm_config_registry=$(npm config get registry)"); fi
environment+=(NODE_EXTRA_CA_CERTS=/etc/host-authorities.pem)

# inside SYSTEM USER SCRIPT. Its mounts and processes end with it.
inside() {
  # shellcheck disable=SC2016
  unshare --mount --pid --fork --kill-child bash -ec '
    mount --bind "$1" "$1"
    mount -t proc proc "$1/proc"
    mount --rbind /dev "$1/dev"
    mount --bind "$2" "$1/var/cache/apt/archives"
    chroot --userspec="$3:$3" "$1" env -i HOME=/home "${@:4}"' \
    _ "$1" "$downloads" "$2" "${environment[@]}" bash -euc "$3" </dev/null
}

# Lines of "URI SUITE" for the host's own sources of Debian 12.
debian_sources() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' |
    grep -E ' bookworm(-security|-updates)?$' | sort -u
}

take_network_settings() {
  cp /etc/hosts /etc/resolv.conf "$1/etc/"
  cp /etc/ssl/certs/ca-certificates.crt "$1/etc/host-authorities.pem"
  debian_sources | sed 's/.*/deb & main/' >"$1/etc/apt/sources.list"
  {
    apt-config dump --no-empty | grep -iE '^Acquire::(https?::|Check-|Retries)' || true
    echo 'Acquire::https::CaInfo "/etc/host-authorities.pem";'
  } >"$1/etc/apt/apt.conf.d/50host"
}

make_bare_system() {
  install_packages debootstrap
  local mirror
  mirror=$(debian_sources | awk '$2 == "bookworm" { print $1; exit }')
  [[ $mirror ]] || die "apt knows no source of Debian 12 here; has apt-get update run?"
  rm -rf --one-file-system "$bare"
  unshare --mount debootstrap --variant=minbase --include=git --cache-dir="$downloads" \
    bookworm "$bare" "$mirror"
  # As in a container, no package may start a service.
  printf '#!/bin/sh\nexit 101\n' >"$bare/usr/sbin/policy-rc.d"
  chmod +x "$bare/usr/sbin/policy-rc.d"
  touch "$place/bare.done"
}

make_system_with_clone() {
  [[ -f $place/bare.done ]] || make_bare_system
  rm -rf --one-file-system "$system"
  cp -a "$bare" "$system"
  take_network_settings "$system"
  git clone --quiet --no-local "$root" "$system/home/spillway"
}

# expect_announcement COMMAND PACKAGE
expect_announcement() {
  local said
  if said=$(inside "$system" 65534 "cd /home/spillway && $1" 2>&1); then
    die "$1 succeeded without its packages"
  fi
  echo "$said"
  [[ $said == *"installing with apt-get:"*" $2"*"needs root"* ]] ||
    die "$1 did not tell a user who is not root what it would install"
}

# shellcheck disable=SC2016
serve_and_call='
  cd /home/spillway
  ./run 2> >(tee /tmp/log >&2) &
  router=$!
  until grep -qs " ready$" /tmp/log; do kill -0 $router; sleep 1; done
  test "$(./run call wamp.session.count)" = "{\"args\":[1],\"kwargs\":{}}"
  kill $router
  wait $router'

# shellcheck disable=SC2016
configure_only='
  root=/home/spillway
  source $root/scripts/packages.sh
  source $root/scripts/build.sh
  install_packages "${build_packages[@]}"
  configure release
  install_packages "${deb_packages[@]}" "${test_packages[@]}"
  install_node_modules'

make_system_with_clone
expect_announcement ./run g++
expect_announcement "./run test" python3-pytest
if (($# == 2)); then
  inside "$system" 0 "$configure_only"
  say "the packages install, and CMake configures"
else
  inside "$system" 0 "$serve_and_call"
  inside "$system" 0 "cd /home/spillway && ./run test"
  say "both commands work in a bare Debian 12"
fi
