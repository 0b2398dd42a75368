# shellcheck shell=bash
# Refuses, in one line, a compiler or a CMake that is too old.

# is_at_least VERSION LEAST
is_at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

require_toolchain() {
  local compiler family=g++ least=12 version faults=() remedies=()
  read -ra compiler <<<"${CXX:-c++}"
  if "${compiler[@]}" --version 2>/dev/null | grep -q clang; then family=clang least=14; fi
  version=$("${compiler[@]}" -dumpversion 2>/dev/null) || version=
  if ! is_at_least "${version:-0}" $least; then
    faults+=("$family $least (found ${version:-none})")
    remedies+=("sudo apt install g++-12 && export CXX=g++-12")
  fi
  version=$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p') || version=
  if ! is_at_least "${version:-0}" 3.25; then
    faults+=("CMake 3.25 (found ${version:-none})")
    # shellcheck disable=SC2016  # The reader's shell expands it.
    remedies+=('sudo apt install pipx && pipx install cmake && export PATH=~/.local/bin:$PATH')
  fi
  if ! command -v ninja >/dev/null; then
    faults+=("Ninja (found none)")
    remedies+=("sudo apt install ninja-build")
  fi
  ((${#faults[@]})) || return 0
  local needs commands
  printf -v needs '%s and ' "${faults[@]}"
  printf -v commands '%s && ' "${remedies[@]}"
  echo "ccnn needs at least ${needs% and }; on Debian or Ubuntu run: ${commands% && }" >&2
  exit 1
}
