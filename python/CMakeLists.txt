# The Python package. Its kernels are built once for each instruction set, into a folder of that
# name, and ccnn/_native/__init__.py picks one at import.
cmake_minimum_required(VERSION 3.25)
project(ccnn_python LANGUAGES CXX)

find_program(CCNN_NVCC nvcc)
string(COMPARE NOTEQUAL ${CCNN_NVCC} CCNN_NVCC-NOTFOUND has_nvcc)
option(CCNN_CUDA "Also take CUDA tensors" ${has_nvcc})
option(CCNN_NATIVE "Build the CUDA part for this machine's GPUs, and not for all" ON)

# processor.cpp asks for the same features.
set(flags_baseline)
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512vl -mavx512bw -mavx512dq)
set(all_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  list(APPEND all_sets avx2 avx512)
endif()
set(CCNN_INSTRUCTION_SETS "${all_sets}" CACHE STRING "The kernels to build, from ${all_sets}")

add_subdirectory(.. library)
ccnn_require_images()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

add_library(module_flags INTERFACE)
target_compile_options(module_flags INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno
    $<$<BOOL:${CCNN_WERROR}>:-Wall -Wextra -Wpedantic -Wshadow -Werror>>)

# add_module(FOLDER NAME LIBRARY...) makes ccnn._native.FOLDER.NAME from src/NAME.cpp.
function(add_module folder name)
  set(target ${folder}_${name})
  nanobind_add_module(${target} NOMINSIZE NB_SUPPRESS_WARNINGS src/${name}.cpp)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder}
    INSTALL_RPATH_USE_LINK_PATH ON)
  target_compile_options(${target} PRIVATE ${flags_${folder}})
  target_link_libraries(${target} PRIVATE module_flags ${ARGN})
  install(TARGETS ${target} LIBRARY DESTINATION ccnn/_native/${folder} COMPONENT python)
endfunction()

add_module(common processor)
foreach(set IN LISTS CCNN_INSTRUCTION_SETS)
  if(NOT set IN_LIST all_sets)
    list(JOIN all_sets ", " choices)
    message(FATAL_ERROR "CCNN_INSTRUCTION_SETS has \"${set}\"; the choices here are ${choices}")
  endif()
  add_module(${set} mathematics ccnn::grassmann)
  add_module(${set} models ccnn::grassmann ccnn::images)
endforeach()

if(CCNN_CUDA)
  include(../cmake/cuda.cmake)
  add_library(cuda_passes STATIC src/cuda_passes.cu)
  set_target_properties(cuda_passes PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(cuda_passes PRIVATE ccnn::grassmann ccnn::cuda)
  add_module(common cuda ccnn::grassmann cuda_passes)
endif()

install(DIRECTORY ccnn DESTINATION . COMPONENT python PATTERN __pycache__ EXCLUDE)
