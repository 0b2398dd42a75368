# The libraries that native.py loads. Each is built only for the rows that need it.
foreach(name pooling geometry factors sets eigen_peers)
  add_library(sweep_${name} MODULE ${name}.cpp)
  set_target_properties(sweep_${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_compile_features(sweep_${name} PRIVATE cxx_std_20)
  # g++ 12 warns hundreds of times about its own AVX-512 header, as Eigen uses it.
  target_compile_options(sweep_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_link_libraries(sweep_${name} PRIVATE ccnn_eigen ccnn_build_flags)
  if(NOT name STREQUAL eigen_peers)
    target_link_libraries(sweep_${name} PRIVATE ccnn::grassmann)
  endif()
endforeach()
