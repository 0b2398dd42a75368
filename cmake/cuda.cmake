# Enables CUDA for this project's own targets: the programs, the tests and the Python extension.

# Machine code for the GPUs at hand or, with none or for a build to share, for every major
# architecture. PTX alone would not load where the driver is older than the toolkit.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})  # CMake itself reads it only in a new build folder.
endif()
if(DEFINED CMAKE_CUDA_ARCHITECTURES)
  enable_language(CUDA)
else()
  set(CMAKE_CUDA_ARCHITECTURES all-major)
  enable_language(CUDA)  # Which also looks for GPUs.
  if(CCNN_NATIVE AND CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
    # With PTX beside it, so that a later GPU can run the build too.
    string(REPLACE "-real" "" CMAKE_CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES_NATIVE}")
  endif()
endif()
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)

# The headers open cuBLAS and cuSOLVER when they need them, so the loader must not.
add_link_options($<HOST_LINK:LINKER:--as-needed>)
