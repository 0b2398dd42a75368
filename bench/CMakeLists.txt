foreach(name svd routing)
  add_executable(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE ccnn::grassmann ccnn_benchmark ccnn_build_flags)
  if(CCNN_CUDA)
    add_executable(bench_${name}_cuda ${name}.cu)
    target_link_libraries(bench_${name}_cuda
      PRIVATE ccnn::grassmann ccnn::cuda ccnn_benchmark ccnn_build_flags)
  endif()
endforeach()
