# Configures and builds a CMake preset. All output goes to stderr. Sourced, with $root set.
# shellcheck shell=bash disable=SC2154

build_directory() {
  if [[ $1 == release ]]; then echo "$root/build"; else echo "$root/build/$1"; fi
}

# One job a core, as far as memory allows: a compiler that reads Beast takes up to 1.5 GiB.
parallel_jobs() {
  if [[ -n ${CMAKE_BUILD_PARALLEL_LEVEL-} ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local bytes limit file cores jobs
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    limit=$(cat "$file" 2>/dev/null) || continue
    if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then bytes=$limit; fi
  done
  cores=$(nproc)
  jobs=$((bytes / (1536 << 20)))
  echo $((jobs < 1 ? 1 : jobs > cores ? cores : jobs))
}

configure() {
  local preset=$1 directory options=()
  directory=$(build_directory "$preset")
  # A tree that was moved or copied has a cache that points at the old place.
  if [[ -f $directory/build.ninja ]] &&
    grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$directory/CMakeCache.txt"; then
    return
  fi
  if have ccache; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  cmake -S "$root" --preset "$preset" --fresh "${options[@]}" >&2 </dev/null
}

# build PRESET TARGET...
build() {
  local preset=$1 directory
  shift
  directory=$(build_directory "$preset")
  mkdir -p "$directory"
  {
    flock 9 # a router and a client may be started together
    configure "$preset"
    cmake --build "$directory" --parallel "$(parallel_jobs)" --target "$@" >&2 </dev/null
  } 9>"$directory/.lock"
}
