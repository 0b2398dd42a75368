#!/usr/bin/env bash
# The static checks. ./run lint installs the tools and calls this.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

sources() { git ls-files --cached --others --exclude-standard "$@"; }
in_parallel() { xargs --max-procs "$(nproc)" --max-args 1 "$@"; }

echo "Formatting, Python and shell"
sources '*.hpp' '*.cpp' '*.cuh' '*.cu' | xargs clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy --no-error-summary
shellcheck --external-sources run .ci/run scripts/*.sh

echo "The layout and the reference"
python3 scripts/check_includes.py
PYTHONPATH=scripts python3 -m reference --check
(cd tests && python3 -m unittest --quiet programs.test_reference)

echo "Each header alone"
export COMPILER BASES="grassmann/recipes/options grassmann/grassmann ccnn/train/detail/run ccnn/io/arrays/safetensors
  ccnn/backend/cpu/backend ccnn/io/images/detail/decode ccnn/nn/layer ccnn/io/files/detail/file ccnn/backend/concept
  ccnn/core/error"
COMPILER="clang++ -std=c++20 -Wall -Wextra -Wpedantic -Wshadow -Werror -I. -Iinclude -isystem /usr/include/eigen3
  -isystem /usr/include/stb -isystem /usr/lib/$(g++ -print-multiarch)/openmpi/include"

# To save time, a header starts from the largest precompiled base that it includes anyway.
compile_alone() {
  local included base precompiled=()
  included=$(clang++ -std=c++20 -Iinclude -nostdinc -w -MM -MG "$1" 2>/dev/null)
  for base in $BASES; do
    [[ $included == *"$base.hpp"* ]] || continue
    precompiled=(-include-pch "build/lint/${base//\//_}.pch")
    break
  done
  echo "#include \"$1\"" | $COMPILER "${precompiled[@]}" -fsyntax-only -xc++ -
}
precompile() {
  local name=build/lint/${1//\//_}
  echo "#include \"$1.hpp\"" >"$name.hpp"
  $COMPILER -fpch-instantiate-templates "$name.hpp" -o "$name.pch"
}
export -f compile_alone precompile
mkdir -p build/lint
# shellcheck disable=SC2016  # The inner shell expands it.
in_parallel bash -c 'precompile "$0"' <<<"$BASES"
# shellcheck disable=SC2016  # The inner shell expands it.
sources 'include/*.hpp' | in_parallel bash -c 'compile_alone "$0"'

# clang-tidy 22 passes over system headers, which makes it several times as fast as version 14. Its
# omp.h cannot be installed beside clang 14's, so it borrows that one.
echo "clang-tidy"
CXX=clang++ cmake --preset test -B build/lint -DCCNN_BUILD_BENCHMARKS=ON --log-level=WARNING >/dev/null
CXX=clang++ cmake -S python -B build/lint/python -G Ninja --log-level=WARNING -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
  -DCCNN_{CUDA=OFF,WERROR=ON,INSTRUCTION_SETS=baseline} -Dnanobind_DIR="$(python3 -m nanobind --cmake_dir)" >/dev/null
library=("$PWD"/src/*.cpp)  # It is read as one file.
others=("${library[@]:1}")
{
  echo "-p=build/lint --checks=-bugprone-suspicious-include ${library[0]} ${others[*]/#/--extra-arg=-include}"
  for folder in build/lint/python build/lint; do
    sed -n "s|.*\"file\": \"\(.*\)\".*|-p=$folder \1|p" $folder/compile_commands.json | sort -u
  done | grep -Ev "test_(reference|checking)/|backends/reference|/nanobind/|$PWD/src/"
} |
  xargs --max-procs "$(nproc)" --max-lines=1 clang-tidy-22 --quiet --extra-arg="-idirafter$(clang++ -print-resource-dir)/include" \
    --extra-arg=-Wno-{c2y-extensions,deprecated-declarations}  # For doctest, and libstdc++ 12's stable_sort.
