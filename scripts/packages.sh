# What each command of ./run needs, and how it is installed. Sourced, with $root set.
# shellcheck shell=bash disable=SC2034,SC2154

build_packages=(
  cmake g++ ninja-build pkg-config
  doctest-dev libboost-dev libcli11-dev libconcurrentqueue-dev libmsgpack-cxx-dev
  libnats-dev libre2-dev libsimdjson-dev libspdlog-dev libsqlite3-dev libssl-dev libtomlplusplus-dev
  libcurl4-openssl-dev libdeflate-dev libjs-chart.js librhonabwy-dev libxxhash-dev
  nlohmann-json3-dev zlib1g-dev
)
test_packages=(
  nodejs npm python3-autobahn python3-cbor2 python3-msgpack python3-nacl python3-pytest
  python3-cryptography python3-jwt python3-twisted python3-yaml nats-server openssl
  chromium-headless-shell curl firefox-esr fonts-dejavu-core git jq sqlite3
  liblua5.3-0 libopentracing-c-wrapper0 libpcre2-8-0 # for HAProxy, which is only unpacked
)
deb_packages=(dpkg-dev file)
bench_packages=(nats-server python3 python3-cryptography python3-jwt wrk)
sanitizer_packages=(clang libclang-rt-dev llvm)
# Before version 22, clang-tidy spends most of its time on the libraries' headers.
lint_packages=(
  clang clang-format clang-tidy-22 git libclang-rt-22-dev libclang-rt-dev mypy nodejs npm python3
  shellcheck
)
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

# unpack_program PREFIX PACKAGE FILE [APT OPTION...]: takes one file from a package, and installs
# nothing. With package lists of its own, it needs no root, and cannot be misled by stale ones.
unpack_program() {
  local prefix=$1 package=$2 file=$3 lists=$1/lists
  local apt=(apt-get -q -o "Dir::State::Lists=$lists" -o "Dir::Cache=$lists" "${@:4}")
  rm -rf "$lists"
  mkdir -p "$lists/partial" "$prefix/$(dirname "$file")"
  "${apt[@]}" update >&2 </dev/null || say "apt-get update failed; trying the lists at hand"
  (cd "$lists" && "${apt[@]}" download "$package" >&2 </dev/null)
  dpkg-deb --fsys-tarfile "$lists/$package"_*.deb | tar -x -C "$lists" "./$file"
  mv "$lists/$file" "$prefix/$file" # last, so that an interrupted run leaves no program
  rm -r "$lists"
}

# install_program PACKAGE FILE: puts one program of a package on the PATH, from .cache/PROGRAM/.
# Installing the whole package would start its server.
install_program() {
  local package=$1 file=$2 program=${2##*/}
  local prefix=$root/.cache/$program
  PATH=$PATH:$prefix/${file%/*}
  have "$program" && return
  have apt-get || die "$program is needed: put it on the PATH"
  say "unpacking from Debian's $package, into .cache/$program/: $program"
  unpack_program "$prefix" "$package" "$file"
}

install_proxies() {
  install_program nginx usr/sbin/nginx
  install_program haproxy usr/sbin/haproxy
}

# The mirror from which apt takes this system's own release of Debian.
debian_mirror() {
  local release
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --no-release-info --format '$(REPO_URI)' \
    'Identifier: Packages' 'Component: main' "Release: $release" | sed -n 1p
}

# install_nats_server SUITE: the nats-server of another Debian, such as trixie or unstable, as
# .cache/nats-server/SUITE/usr/sbin/nats-server. Deleting the folder takes a newer one.
install_nats_server() {
  local suite=$1 prefix=$root/.cache/nats-server/$1 mirror=
  local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
  [[ -x $prefix/usr/sbin/nats-server ]] && return
  if have apt-get && [[ -f $keyring ]]; then mirror=$(debian_mirror); fi
  [[ -n $mirror ]] || die "apt has no mirror of Debian: set NATS_SERVER to a nats-server's path"
  say "unpacking from Debian $suite, into .cache/nats-server/$suite/: nats-server"
  mkdir -p "$prefix"
  echo "deb [signed-by=$keyring] $mirror $suite main" >"$prefix/sources.list"
  unpack_program "$prefix" nats-server usr/sbin/nats-server -o Acquire::Languages=none \
    -o "Dir::Etc::SourceList=$prefix/sources.list" -o Dir::Etc::SourceParts=/dev/null
}

# Leaves $NATS_SERVER naming the program that tests start. It may come as a path or as a suite of
# Debian. The default is Debian 13's, whose replicas do not drift as Debian 12's can.
choose_nats_server() {
  local choice=${NATS_SERVER:-trixie}
  if [[ $choice != */* ]]; then
    install_nats_server "$choice"
    choice=$root/.cache/nats-server/$choice/usr/sbin/nats-server
  fi
  [[ -f $choice && -x $choice ]] || die "NATS_SERVER is '$choice', which is not a program"
  NATS_SERVER=$(realpath "$choice")
  export NATS_SERVER
  say "testing with $("$NATS_SERVER" --version)"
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
