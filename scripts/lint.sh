# The linters and formatters, on the named files or the whole tree. Sourced, with $root set.
# shellcheck shell=bash disable=SC2154

cpp_files=() python_files=() javascript_files=() shell_files=() failed_checks=()

# Sorts the files by language, as paths from the root, which becomes the working directory.
choose_files() {
  local file files=()
  for file in "$@"; do
    [[ -f $file ]] || die "no such file: $file"
    files+=("$(realpath --relative-to="$root" "$file")")
  done
  cd "$root" || exit
  if (($# == 0)); then
    mapfile -d '' files < <(git ls-files -z --cached --others --exclude-standard)
    ((${#files[@]})) || die "git lists no files here: name the files to check"
  fi
  for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
      *.cpp | *.hpp) cpp_files+=("$file") ;;
      *.py) python_files+=("$file") ;;
      *.js) javascript_files+=("$file") ;;
      *.sh | run | .ci/run | packaging/debian/p*) shell_files+=("$file") ;;
    esac
  done
  if ((${#python_files[@]})); then install_ruff; fi
  if ((${#javascript_files[@]})); then install_node_modules; fi
}

# check NAME COMMAND...: a failure is noted, and the other checks still run.
check() {
  say "$1"
  "${@:2}" || failed_checks+=("$1")
}

# tidy [FILE...]: without files, every folder as the one translation unit that asan makes of it.
tidy() {
  local preset=asan directory files=("$@")
  if (($#)); then preset=debug; fi
  directory=$(build_directory "$preset")
  # Configures again if files have come or gone.
  configure "$preset" && ninja -C "$directory" build.ninja >/dev/null || return
  if (($# == 0)); then
    mapfile -t files < <(sed -nE 's/^ *"file": "(.*)",?$/\1/p' "$directory/compile_commands.json")
  fi
  printf '%s\0' "${files[@]}" |
    xargs -0 -n 1 -P "$(parallel_jobs)" clang-tidy --quiet -p "$directory" 2>&1 |
    sed -E '/^[0-9]+ warnings? generated\.$/d'
}

lint() {
  install_packages "${build_packages[@]}" "${lint_packages[@]}"
  choose_files "$@"
  local file typed_files=() tidy_files=()
  for file in "${python_files[@]}"; do
    [[ $file == tests/* ]] || typed_files+=("$file")
  done
  if (($#)); then tidy_files=("${cpp_files[@]}"); fi

  if ((${#shell_files[@]})); then check shellcheck shellcheck -x "${shell_files[@]}"; fi
  if ((${#python_files[@]})); then
    check "ruff check" ruff check --quiet "${python_files[@]}"
    check "ruff format" ruff format --quiet --diff "${python_files[@]}"
  fi
  if ((${#typed_files[@]})); then check mypy "$python" -m mypy "${typed_files[@]}"; fi
  if ((${#javascript_files[@]})); then
    check eslint node_modules/.bin/eslint --max-warnings 0 "${javascript_files[@]}"
  fi
  if ((${#cpp_files[@]})); then
    check includes "$python" scripts/check_includes.py "${cpp_files[@]}"
    check clang-format clang-format --dry-run --Werror "${cpp_files[@]}"
    check clang-tidy tidy "${tidy_files[@]}"
  fi

  ((${#failed_checks[@]} == 0)) || die "failed:$(printf ' [%s]' "${failed_checks[@]}")"
}

format() {
  install_packages "${format_packages[@]}"
  choose_files "$@"
  if ((${#cpp_files[@]})); then clang-format -i "${cpp_files[@]}"; fi
  if ((${#python_files[@]})); then
    ruff check --quiet --select I --fix "${python_files[@]}"
    ruff format --quiet "${python_files[@]}"
  fi
  if ((${#javascript_files[@]})); then node_modules/.bin/eslint --fix "${javascript_files[@]}"; fi
}
