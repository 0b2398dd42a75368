add_library(example_support STATIC support/command_line.cpp support/data.cpp support/report.cpp)
target_include_directories(example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support
  PUBLIC ccnn::grassmann ccnn::images ccnn_cli11 ccnn_json ccnn_build_flags)

foreach(program ccnn_identify grassmann_classify grassmann_pool)
  add_executable(${program} ${program}/main.cpp)
  target_link_libraries(${program} PRIVATE example_support)
  if(CCNN_CUDA)
    target_sources(${program} PRIVATE ${program}/cuda.cu)
    target_link_libraries(${program} PRIVATE ccnn::cuda)
  endif()
endforeach()
