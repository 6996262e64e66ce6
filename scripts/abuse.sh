# The fuzzers, the soak, the faults and the abuse loads, which docs/testing.md describes. Sourced, with $root set.
# shellcheck shell=bash disable=SC2154

# fuzz_one TARGET SECONDS: leaves the log, and the input of any finding, in build/fuzz/runs/TARGET.
fuzz_one() {
  local target=$1 seconds=$2 options=() directory
  directory=$(build_directory fuzz)
  local run=$directory/runs/$target corpus=$directory/corpus/$target
  local dictionary=$root/tests/fuzz/$target.dict
  if [[ -f $dictionary ]]; then options+=("-dict=$dictionary"); fi
  rm -rf "$run"
  mkdir -p "$run" "$corpus"
  # The target's own seeds go into the corpus as it starts. Deep stacks of allocations would take a
  # sixth of the time; repeating a finding by hand gives them.
  SPILLWAY_CORPUS=$corpus UBSAN_OPTIONS=print_stacktrace=1 \
    ASAN_OPTIONS=quarantine_size_mb=64:malloc_context_size=4 \
    "$directory/tests/fuzz/fuzz_$target" "$corpus" "${options[@]}" -max_total_time="$seconds" \
    -max_len=4096 -rss_limit_mb=1024 -malloc_limit_mb=128 -timeout=60 -print_final_stats=1 \
    -artifact_prefix="$run/" >"$run/log" 2>&1 && touch "$run/clean"
}

fuzz_summary() {
  local target=$1 run executions edges findings=0
  run=$(build_directory fuzz)/runs/$target
  executions=$(sed -nE 's/^stat::number_of_executed_units: *//p' "$run/log" | tail -n 1)
  edges=$(sed -nE 's/^#[0-9]+\s.* cov: ([0-9]+) .*/\1/p' "$run/log" | tail -n 1)
  [[ -f $run/clean ]] || findings="1, see ${run#"$root"/}/"
  printf '%-12s %10s executions %6s edges covered   findings: %s\n' \
    "$target" "${executions:-0}" "${edges:-0}" "$findings"
  [[ -f $run/clean ]]
}

# fuzz [SECONDS] [TARGET...]: $FUZZ_JOBS at a time, or one a core.
fuzz() {
  local seconds=600 target file known=() status=0 at_once=${FUZZ_JOBS:-$(nproc)}
  if [[ ${1-} =~ ^[0-9] ]]; then seconds=$1 && shift; fi
  [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "'$seconds' is not a whole number of seconds above 0"
  [[ $at_once =~ ^[1-9][0-9]*$ ]] || die "FUZZ_JOBS is '$at_once', not a whole number above 0"
  for file in "$root"/tests/fuzz/targets/*.cpp; do known+=("$(basename "$file" .cpp)"); done
  (($#)) || set -- "${known[@]}"
  for target; do
    [[ " ${known[*]} " == *" $target "* ]] || die "unknown target '$target': expected ${known[*]}"
  done

  install_packages "${build_packages[@]}" "${sanitizer_packages[@]}"
  build fuzz "${@/#/fuzz_}"
  # A script's background jobs ignore Ctrl-C, but libFuzzer sets a handler of its own.
  for target; do
    while (($(jobs -rp | wc -l) >= at_once)); do wait -n || true; done
    say "fuzzing $target for $seconds s"
    fuzz_one "$target" "$seconds" &
  done
  wait
  for target; do fuzz_summary "$target" || status=1; done
  return "$status"
}

# Leaves $SPILLWAY naming the program to test: the one that it named, or the optimised build.
prepare_program() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  if [[ -z ${SPILLWAY-} ]]; then
    build release spillway
    export SPILLWAY=$root/build/spillway
  fi
}

# soak [MINUTES]
soak() {
  prepare_program
  PYTHONPATH=$root/tests:$root/tests/stock exec "$python" -B -m soak "$@"
}

# faults [COUNT] [SEED]
faults() {
  prepare_program
  choose_nats_server
  PYTHONPATH=$root/tests:$root/tests/stock exec "$python" -B -m faults "$@"
}

# abuse [SCALE] [PYTEST ARGUMENTS]
abuse() {
  prepare_program
  install_proxies
  choose_nats_server
  cd "$root" || exit
  exec "$python" -B -m pytest -q tests/stock/abuse --measure --scale "${1-1}" "${@:2}"
}
