# Enables CUDA for this project's own targets: the programs, the tests and the Python extension.

# Machine code for the GPUs at hand or, with none, for every major architecture. PTX alone would
# not load where the driver is older than the toolkit.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --list-gpus OUTPUT_VARIABLE gpus ERROR_QUIET)
  if(gpus MATCHES "^GPU ")
    set(CMAKE_CUDA_ARCHITECTURES native)
  else()
    set(CMAKE_CUDA_ARCHITECTURES all-major)
  endif()
endif()
enable_language(CUDA)
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--threads=0>)

# The headers open cuBLAS and cuSOLVER when they need them, so the loader must not.
add_link_options($<HOST_LINK:LINKER:--as-needed>)
