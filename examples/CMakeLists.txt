# Only the sources that link this change when MPI comes or goes.
add_library(example_world INTERFACE)
if(MPI_CXX_FOUND)
  target_link_libraries(example_world INTERFACE ccnn::mpi)
  target_compile_definitions(example_world INTERFACE CCNN_WITH_MPI)
endif()
add_library(example_processes STATIC support/processes.cpp)
target_include_directories(example_processes PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_processes
  PUBLIC ccnn::ccnn ccnn_build_flags ccnn_sanitizers PRIVATE example_world)

add_library(example_support STATIC
  support/chart.cpp support/command_line.cpp support/data.cpp support/output_folder.cpp
  support/report.cpp support/signals.cpp)
target_link_libraries(example_support PUBLIC example_processes ccnn::grassmann ccnn::images ccnn_cli11)

add_library(example_backends STATIC backends/cpu.cpp backends/reference.cpp)
target_link_libraries(example_backends PUBLIC example_support)
if(CCNN_CUDA)
  add_library(example_cuda STATIC backends/cuda.cu)
  target_link_libraries(example_cuda PRIVATE example_support example_world ccnn::cuda)
  target_link_libraries(example_backends PUBLIC example_cuda)
  find_path(CCNN_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(CCNN_NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(MPI_CXX_FOUND AND CCNN_NCCL_INCLUDE_DIR AND CCNN_NCCL_LIBRARY)
    target_include_directories(example_cuda SYSTEM PRIVATE ${CCNN_NCCL_INCLUDE_DIR})
    target_link_libraries(example_cuda PRIVATE ${CCNN_NCCL_LIBRARY})  # For its folder's sake.
    target_compile_definitions(example_cuda PRIVATE CCNN_WITH_NCCL)
  endif()

  add_executable(pool_thrust thrust/pool_thrust.cu)
  target_link_libraries(pool_thrust PRIVATE ccnn::grassmann ccnn::cuda ccnn_build_flags)
else()
  target_sources(example_backends PRIVATE backends/no_cuda.cpp)
endif()

# No run spends its time in these, and optimising them takes longer than the rest of the build.
if(NOT CMAKE_CXX_FLAGS_RELEASE STREQUAL -O0)
  set_source_files_properties(backends/reference.cpp backends/no_cuda.cpp conditional/front_end.cpp
    support/chart.cpp support/command_line.cpp support/output_folder.cpp support/report.cpp
    ccnn_identify/main.cpp grassmann_classify/main.cpp PROPERTIES COMPILE_OPTIONS -Og)
endif()

add_library(example_conditional STATIC conditional/front_end.cpp)
target_link_libraries(example_conditional PRIVATE example_support)

foreach(program
    ccnn_identify ccnn_verify grassmann_classify grassmann_pool grassmann_retrieve predict)
  add_executable(${program} ${program}/main.cpp)
  target_link_libraries(${program} PRIVATE example_conditional example_backends)
endforeach()
