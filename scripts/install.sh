# shellcheck shell=bash
# What ./run needs before it can build. Without apt, CMake fetches the libraries itself.

# Several ./run commands may go at once, and they take turns to install: take_turn FILE locks a file
# until the subshell that called it ends.
take_turn() {
  exec 9<"$1"
  ! command -v flock >/dev/null || flock 9
}

is_installed() { [[ $(dpkg-query -W -f='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

install_packages() (
  command -v apt-get >/dev/null || return 0
  take_turn scripts/install.sh
  local package missing=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing with apt: ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null ||
    echo "apt could not install them; going on with what is here" >&2
)

install_build_tools() {
  install_packages g++ cmake ninja-build ccache zlib1g-dev \
    libeigen3-dev libcli11-dev nlohmann-json3-dev libstb-dev \
    libjpeg-dev libpng-dev libtiff-dev libwebp-dev libheif-dev liblcms2-dev libutf8proc-dev
  # From version 1.16 on, libheif's decoders are packages of their own, which it may only suggest.
  if is_installed libheif1 && dpkg --compare-versions "$(dpkg-query -W -f='${Version}\n' libheif1 | head -1)" ge 1.16; then
    install_packages libheif-plugin-libde265 libheif-plugin-aomdec
  fi
  require_toolchain
}

install_mpi() { install_packages libopenmpi-dev openmpi-bin; }

install_python_packages() (
  take_turn tests/requirements.txt
  local stamp
  stamp=.venv/${1//\//-}
  cmp -s "$1" "$stamp" && return 0
  install_packages python3-venv
  echo "Installing with pip into .venv: $(xargs <"$1")" >&2
  python3 -m venv .venv
  .venv/bin/pip install --quiet --no-compile --disable-pip-version-check --requirement "$1"
  cp "$1" "$stamp"
)

# Debian's package, or else the makers' files, checked against the SHA-256 of their contents.
install_fashion_mnist() {
  [[ -z ${CCNN_FASHION_MNIST:-} ]] || return 0
  install_packages dataset-fashion-mnist
  [[ ! -d /usr/share/datasets/fashion-mnist ]] || return 0
  export CCNN_FASHION_MNIST=$PWD/build/fashion-mnist
  mkdir -p "$CCNN_FASHION_MNIST"
  local name sum file
  while read -r name sum; do
    file=$CCNN_FASHION_MNIST/$name
    [[ ! -f $file ]] || continue
    echo "Downloading $name from Zalando Research" >&2
    curl --fail --location --silent --show-error \
      "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/$name.gz" | gunzip >"$file.partial"
    echo "$sum  $file.partial" | sha256sum --check --quiet
    mv "$file.partial" "$file"
  done <<'SUMS'
t10k-images-idx3-ubyte 5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
t10k-labels-idx1-ubyte 0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34
train-labels-idx1-ubyte bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
train-images-idx3-ubyte c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
SUMS
}

# A backbone's weights, into weights/. Prints the file's path.
download_weights() {
  local model file=$PWD/weights/$1.safetensors
  case $1 in
    resnet18 | resnet34 | resnet50) model=timm/$1.a1_in1k ;;
    vgg16) model=timm/vgg16.tv_in1k ;;
    dinov2-small | dinov2-base) model=facebook/$1 ;;
    *)
      echo "usage: ./run weights resnet18|resnet34|resnet50|vgg16|dinov2-small|dinov2-base" >&2
      return 2
      ;;
  esac
  if [[ ! -f $file ]]; then
    install_packages ca-certificates
    install_python_packages scripts/requirements-weights.txt
    .venv/bin/python scripts/download_weights.py "$model" "$file"
  fi
  echo "$file"
}

# A prefix that CMake can search. Its libraries need the same architecture, and no older a system. Of the
# decoders it has JPEG's and PNG's, and Little CMS, which need no others.
copy_libraries_to() {
  local libraries
  libraries=/usr/lib/$(g++ -print-multiarch)
  mkdir -p "$1/include/eigen3" "$1/lib"
  cp -rL /usr/include/eigen3/Eigen "$1/include/eigen3"
  cp -rL /usr/include/{doctest,benchmark,CLI,nlohmann,stb,zlib.h,zconf.h} "$1/include"
  cp -L /usr/include/{jpeglib,jerror,jmorecfg,png,pngconf,pnglibconf,lcms2}.h "${libraries/lib/include}/jconfig.h" "$1/include"
  cp -a "$libraries"/lib{benchmark,lcms2}.so* "$1/lib"
  cp -L "$libraries"/lib{z,jpeg,png}.a "$1/lib"
  echo "Copy $1/ with the sources; ./run gpu-check then needs no network." >&2
}
