add_library(bench_support STATIC options.cpp)
target_link_libraries(bench_support
  PUBLIC ccnn::grassmann ccnn_benchmark ccnn_build_flags PRIVATE ccnn_cli11)

foreach(name svd routing models)
  if(CCNN_CUDA)
    add_executable(bench_${name}_cuda ${name}.cu)
    target_link_libraries(bench_${name}_cuda PRIVATE bench_support ccnn::cuda)
  else()
    add_executable(bench_${name} ${name}.cpp)
    target_link_libraries(bench_${name} PRIVATE bench_support)
  endif()
endforeach()

if(NOT CCNN_CUDA)
  add_executable(bench_counts counts.cpp)
  target_include_directories(bench_counts PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(bench_counts PRIVATE ccnn::grassmann ccnn_build_flags)

  add_executable(export_crops yardsticks/export_crops.cpp)
  target_link_libraries(export_crops PRIVATE ccnn::compiled ccnn_build_flags ccnn_cli11)

  add_executable(bench_worker
    worker/backbone_jobs.cpp worker/grassmann_jobs.cpp worker/tree_jobs.cpp worker/main.cpp)
  # g++ 12 warns hundreds of times about its own AVX-512 header, as Eigen's solver uses it.
  target_compile_options(bench_worker PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_link_libraries(bench_worker PRIVATE ccnn::grassmann ccnn::images ccnn_build_flags)

  add_subdirectory(sweep)
endif()
