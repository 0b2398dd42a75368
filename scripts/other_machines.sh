# shellcheck shell=bash
# Tests that the project builds on machines unlike this one. ./run calls these.

# The programs, built by clang where CMake can find no MPI, nvcc, OpenMP or ccache.
test_minimal() {
  install_build_tools
  install_packages clang
  local folder=build/minimal tools=$PWD/build/minimal/tools tool class image
  mkdir -p "$tools"
  for tool in ar clang++ cmake ld ninja ranlib uname; do ln -sf "$(command -v $tool)" "$tools"; done
  PATH=$tools cmake --preset minimal --log-level=WARNING >/dev/null
  if grep -E '^(MPI_CXX_COMPILER|CCNN_CCACHE):FILEPATH=/' $folder/CMakeCache.txt; then
    echo "That was to be out of reach." >&2
    return 1
  fi
  cmake --build $folder --parallel "$(nproc)"
  for class in 1 2; do
    mkdir -p $folder/photos/$class
    for image in 1 2 3 4 5; do echo "P5 2 1 255 $class$image" >$folder/photos/$class/$image.pgm; done
  done
  for tool in ccnn_identify grassmann_classify; do
    $folder/bin/$tool --data $folder/photos --size 20 --steps 1 --json >/dev/null
  done
}

# The README's two commands, on this checkout's files, in a new minimal Debian.
test_bare() {
  install_packages debootstrap git
  local root=$PWD/build/bare suite=${1:-bookworm} as_root=() command
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" rm -rf --one-file-system "$root"
  mkdir -p "$root"
  "${as_root[@]}" debootstrap --variant=minbase "$suite" "$root" >/dev/null
  git ls-files -z --cached --others --exclude-standard | tar --create --null --files-from=- --ignore-failed-read |
    "${as_root[@]}" tar --extract --no-same-owner --one-top-level=ccnn --directory="$root"
  # pip there must trust what this machine trusts.
  "${as_root[@]}" cp /etc/ssl/certs/ca-certificates.crt "$root/certificates.crt"
  for command in demo test; do
    SECONDS=0
    # shellcheck disable=SC2016  # The inner shell expands these. Its mounts end with it.
    "${as_root[@]}" unshare --mount sh -ec '
      mount -t proc proc "$1/proc"
      mount --rbind /sys "$1/sys"
      mount --rbind /dev "$1/dev"
      chroot "$1" env -i HOME=/root PATH=/usr/sbin:/usr/bin PIP_CERT=/certificates.crt /ccnn/run "$2"
    ' sh "$root" $command
    echo "In a minimal Debian, ./run $command took $SECONDS s."
  done
}

# The tests, with the newest compilers, CMake and libraries of conda-forge. The g++ build has nothing
# optional, and the clang build has OpenMP.
test_newest() {
  if ! command -v micromamba >/dev/null; then
    echo "./run test newest needs micromamba on the PATH" >&2
    return 1
  fi
  local prefix=$PWD/build/newest/tools name
  install_packages git libstb-dev libjpeg-turbo-progs pkgconf
  install_python_packages tests/requirements.txt
  [[ ! -d $prefix ]] || micromamba update --quiet --yes --prefix "$prefix" --channel conda-forge --all
  [[ -d $prefix ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
    gxx clangxx llvm-openmp cmake ninja 'eigen>=5' zlib cli11 nlohmann_json doctest \
    libjpeg-turbo libpng libtiff libwebp-base libheif lcms2 libutf8proc
  local -x PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix LDFLAGS=-Wl,-rpath,$prefix/lib CXX
  for name in ${1:-g++ clang++}; do
    CXX=$name
    $name --version | head -1
    cmake --preset test -B "build/newest/$name" --log-level=WARNING -DCCNN_CCACHE=OFF \
      -DCMAKE_DISABLE_FIND_PACKAGE_{MPI,CUDAToolkit}=ON \
      -DCMAKE_DISABLE_FIND_PACKAGE_OpenMP="$([[ $name == g++ ]] && echo ON || echo OFF)" >/dev/null
    cmake --build "build/newest/$name" --parallel "$(nproc)"
    ctest --test-dir "build/newest/$name" --parallel "$(nproc)" --output-on-failure
  done
}
