# Only the sources that link this change when MPI comes or goes.
add_library(tool_world INTERFACE)
if(MPI_CXX_FOUND)
  target_link_libraries(tool_world INTERFACE ccnn::mpi)
  target_compile_definitions(tool_world INTERFACE CCNN_WITH_MPI)
endif()
add_library(tool_processes STATIC support/processes.cpp)
target_include_directories(tool_processes PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tool_processes
  PUBLIC ccnn::compiled ccnn_build_flags ccnn_sanitizers PRIVATE tool_world)

add_library(tool_backends STATIC backends/cpu.cpp backends/reference.cpp)
target_link_libraries(tool_backends PUBLIC tool_processes)
if(CCNN_CUDA)
  add_library(tool_cuda STATIC backends/cuda.cu)
  target_link_libraries(tool_cuda PRIVATE tool_processes tool_world ccnn::cuda)
  target_link_libraries(tool_backends PUBLIC tool_cuda)
  find_path(CCNN_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(CCNN_NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(MPI_CXX_FOUND AND CCNN_NCCL_INCLUDE_DIR AND CCNN_NCCL_LIBRARY)
    target_include_directories(tool_cuda SYSTEM PRIVATE ${CCNN_NCCL_INCLUDE_DIR})
    target_link_libraries(tool_cuda PRIVATE ${CCNN_NCCL_LIBRARY})  # For its folder's sake.
    target_compile_definitions(tool_cuda PRIVATE CCNN_WITH_NCCL)
  endif()
  set_source_files_properties(backends/cpu.cpp PROPERTIES COMPILE_DEFINITIONS CCNN_WITH_CUDA)
endif()

# No run spends its time in these, and optimising them takes longer than the rest of the build.
if(NOT CMAKE_CXX_FLAGS_RELEASE STREQUAL -O0)
  set_source_files_properties(backends/reference.cpp ${CMAKE_CURRENT_BINARY_DIR}/tool_command_lines/all.cpp
    PROPERTIES COMPILE_OPTIONS -Og)
endif()

add_library(tool_command_lines STATIC)
add_as_one_file(tool_command_lines all.cpp
  support/command_line.cpp support/output_folder.cpp support/outputs.cpp support/report.cpp
  conditional/conditional.cpp grassmann_classify/grassmann_classify.cpp grassmann_pool/grassmann_pool.cpp
  grassmann_retrieve/grassmann_retrieve.cpp predict/answers.cpp predict/inputs.cpp predict/predict.cpp)
target_link_libraries(tool_command_lines PRIVATE tool_backends ccnn_cli11)

foreach(program
    ccnn_identify ccnn_verify grassmann_classify grassmann_pool grassmann_retrieve predict)
  # Of two copies of a template the linker keeps the first, which must not be an unoptimised one.
  add_executable(${program} $<TARGET_OBJECTS:ccnn_compiled> main.cpp)
  target_compile_definitions(${program} PRIVATE CCNN_ENTRY_POINT=run_${program})
  target_link_libraries(${program} PRIVATE tool_command_lines ccnn_build_flags)
  # Only `cmake --install --component programs` takes them, since the headers need no build.
  set_target_properties(${program} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${program} RUNTIME COMPONENT programs EXCLUDE_FROM_ALL)
endforeach()
