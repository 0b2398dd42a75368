cmake_minimum_required(VERSION 3.25)
project(ccnn_python LANGUAGES CXX)

find_program(CCNN_NVCC nvcc)
string(COMPARE NOTEQUAL ${CCNN_NVCC} CCNN_NVCC-NOTFOUND has_nvcc)
option(CCNN_CUDA "Also pool CUDA tensors" ${has_nvcc})
option(CCNN_NATIVE "Build for this machine's processor; turn it off for a wheel to share" ON)

add_subdirectory(../.. library)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

if(CCNN_CUDA)
  include(../../cmake/cuda.cmake)
endif()

nanobind_add_module(_pooling NOMINSIZE module.cpp)
target_link_libraries(_pooling PRIVATE ccnn::grassmann)
target_compile_options(_pooling PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno $<$<BOOL:${CCNN_NATIVE}>:-march=native>>)
if(CCNN_CUDA)
  add_library(on_cuda STATIC cuda.cu)
  set_target_properties(on_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(on_cuda PRIVATE ccnn::grassmann ccnn::cuda)
  target_compile_definitions(_pooling PRIVATE CCNN_WITH_CUDA)
  target_link_libraries(_pooling PRIVATE on_cuda)
  set_target_properties(_pooling PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS _pooling LIBRARY DESTINATION ccnn COMPONENT python)
