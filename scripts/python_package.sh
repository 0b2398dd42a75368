# shellcheck shell=bash
# Tests of the Python package. ./run calls these.

# build_wheel FOLDER [PIP_OPTION...] builds from the root, and installs into FOLDER/site.
build_wheel() {
  local folder=$PWD/$1
  shift
  install_build_tools
  install_packages doctest-dev git python3-dev
  install_python_packages tests/requirements.txt
  install_python_packages tests/python/requirements.txt
  rm -rf "$folder/site" "$folder"/*.whl
  local pip=(.venv/bin/pip --quiet --disable-pip-version-check)
  "${pip[@]}" wheel . --no-deps --wheel-dir "$folder" --no-build-isolation \
    --config-settings={build-dir="$folder/cmake",cmake.define.CCNN_WERROR=ON} "$@"
  "${pip[@]}" install --no-deps --root-user-action=ignore --target "$folder/site" "$folder"/*.whl
  export PYTHONPATH=$folder/site
}

run_python_tests() {
  (cd tests && CCNN_PROGRAMS=$PWD/../build/test/bin ../.venv/bin/python -m unittest --buffer \
    python.test_{pooling,transforms,linalg,geometry,gradients,sets,nn,optim,tree,models} "$@")
}

# The quick part, on one unoptimised set of kernels.
test_python() {
  build_wheel build/python \
    --config-settings=cmake.define.{CCNN_CUDA=OFF,CCNN_INSTRUCTION_SETS=baseline,CMAKE_CXX_FLAGS_RELEASE=-O0}
  build test build/test grassmann_classify predict
  run_python_tests
}

# All of it, on the wheel that users get, and whatever else needs PyTorch.
test_pytorch() {
  build_wheel build/wheel --config-settings=cmake.define.CMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-90-real}"
  install_python_packages tests/python/requirements-thorough.txt
  install_python_packages bench/requirements.txt
  build test build/test grassmann_classify predict probe
  build_yardsticks
  CCNN_TEST_THOROUGH=1 run_python_tests python.test_{install,onnx,timm} peers.test_{backbones,yardsticks}
}
