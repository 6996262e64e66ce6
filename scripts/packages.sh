# What each command of ./run needs, and how it is installed. Sourced, with $root set.
# shellcheck shell=bash disable=SC2034,SC2154

build_packages=(
  cmake g++ ninja-build pkg-config
  doctest-dev libboost-dev libcli11-dev libconcurrentqueue-dev libmsgpack-cxx-dev
  libnats-dev libre2-dev libsimdjson-dev libspdlog-dev libsqlite3-dev libssl-dev libtomlplusplus-dev
  libjs-chart.js nlohmann-json3-dev
)
test_packages=(
  nodejs npm python3-autobahn python3-cbor2 python3-msgpack python3-nacl python3-pytest
  python3-twisted nats-server openssl
  chromium-headless-shell curl fonts-dejavu-core git jq sqlite3
)
deb_packages=(dpkg-dev file)
bench_packages=(nats-server python3)
fuzz_packages=(clang libclang-rt-dev llvm)
lint_packages=(clang-format clang-tidy git mypy nodejs npm python3 shellcheck)
format_packages=(clang-format git nodejs npm)

# Debian's Python modules are invisible to any other python3 on the PATH.
python=/usr/bin/python3

say() { echo "run: $*" >&2; }
die() { say "$@" && exit 1; }
have() { command -v "$1" >/dev/null; }

is_installed() {
  case $1 in
    # A Node.js from elsewhere serves as well, and its package may conflict with Debian's npm.
    nodejs) have node ;;
    npm) have npm ;;
    *) dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed ;;
  esac
}

# Touches neither the network nor root's rights when nothing is missing. Without dpkg it leaves the
# packages to the user, and CMake names any that it cannot find.
install_packages() {
  have dpkg-query || return 0
  local package missing=() as_root=()
  for package in $(printf '%s\n' "$@" | sort -u); do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "installing with apt-get: ${missing[*]}"
  if ((EUID != 0)); then
    have sudo || die "that needs root, and there is no sudo: install them as root, then try again"
    as_root=(sudo)
  fi
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
  # One unreachable source fails the update, though the others may hold all that is needed.
  "${apt[@]}" update >&2 </dev/null || say "apt-get update failed; trying the lists at hand"
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 </dev/null
}

install_node_modules() {
  local installed=$root/node_modules/.installed-lock.json
  cmp -s "$root/package-lock.json" "$installed" && return
  say "installing with npm, into node_modules/: the packages of package-lock.json"
  (cd "$root" && npm ci --include=dev --no-audit --no-fund >&2 </dev/null)
  cp "$root/package-lock.json" "$installed"
}

# Installing Debian's prometheus would start its server, so only this program is taken from it.
install_promtool() {
  local prefix=$root/.cache/promtool
  PATH=$PATH:$prefix/usr/bin
  have promtool && return
  have apt-get || die "Prometheus's promtool is needed: put it on the PATH"
  say "unpacking from Debian's prometheus, into .cache/promtool/: promtool"
  mkdir -p "$prefix/lists/partial"
  # With package lists of its own, it needs no root, and cannot be misled by stale ones.
  local apt=(apt-get -q -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix/lists")
  "${apt[@]}" update >&2 </dev/null || say "apt-get update failed; trying the lists at hand"
  (cd "$prefix/lists" && "${apt[@]}" download prometheus >&2 </dev/null)
  dpkg-deb --fsys-tarfile "$prefix"/lists/prometheus_*.deb | tar -x -C "$prefix" ./usr/bin/promtool
  rm -r "$prefix/lists"
}

# Debian 12 has no ruff.
install_ruff() {
  local prefix=$root/.cache/ruff
  PATH=$PATH:$prefix/bin
  have ruff && return
  have micromamba || die "ruff is needed: put it on the PATH, or micromamba, which can install it"
  say "installing with micromamba, into .cache/ruff/: ruff"
  micromamba create -q -y -p "$prefix" -c conda-forge ruff >&2 </dev/null
}
