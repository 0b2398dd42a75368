# How this project builds its own programs, tests and benchmarks. None of it reaches users' targets.

if((CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12) OR
   (CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14))
  message(FATAL_ERROR " ccnn needs g++ 12 or clang 14, not version ${CMAKE_CXX_COMPILER_VERSION}; "
    "install one, name it in CXX, and delete ${CMAKE_BINARY_DIR}")
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCNN_CCACHE ccache)
if(CCNN_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCNN_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCNN_CCACHE})
endif()

set(host_flags -Wall -Wextra -Wpedantic -Wshadow -fno-math-errno)
set(device_flags -Werror=cross-execution-space-call -Xcompiler=-Wall,-Wextra)
if(CCNN_NATIVE)
  list(APPEND host_flags -march=native)
endif()
# Tuned for AMD's processors, g++ fuses the multiply-adds of large tiles only. A sample's rounding
# would then depend on its place in the batch, and a resumed run would differ from an unbroken one.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND host_flags --param=avoid-fma-max-bits=0)
endif()
if(CCNN_BUILD_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(ccnn_quicker_compiler --param=ggc-min-heapsize=2097152)  # In kB. g++ trades memory for time.
  list(APPEND host_flags ${ccnn_quicker_compiler})
  list(APPEND device_flags -Xcompiler=${ccnn_quicker_compiler})
endif()
if(CCNN_WERROR)
  list(APPEND host_flags -Werror)
  list(APPEND device_flags -Werror=all-warnings)
endif()

add_library(ccnn_sanitizers INTERFACE)
if(CCNN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(ccnn_sanitizers INTERFACE ${sanitizers} -fno-omit-frame-pointer)
  target_link_options(ccnn_sanitizers INTERFACE ${sanitizers})
endif()

add_library(ccnn_build_flags INTERFACE)
target_compile_options(ccnn_build_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:${host_flags}>" "$<$<COMPILE_LANGUAGE:CUDA>:${device_flags}>")

# Compiles several sources as one file, so that they share their template instantiations.
function(add_as_one_file target file)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"  // NOLINT(bugprone-suspicious-include)\n")
  string(JOIN "" content ${ARGN})
  file(CONFIGURE OUTPUT ${target}/${file} CONTENT "${content}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}/${file})
endfunction()

if(CCNN_CUDA)
  include(${CMAKE_CURRENT_LIST_DIR}/cuda.cmake)
endif()
