# The target ccnn::compiled. This build and the installed package both include it, so it is always
# built from its sources, with the user's compiler and -march, and only if something links it.
# ccnn_sources is their folder. It adds no -march of its own: Eigen aligns its matrices by that flag,
# so they could no longer pass between the user's targets that link ccnn and those that do not.

set(CCNN_COMPILED_FLAGS "-O3;-fno-fast-math;-fno-math-errno" CACHE STRING
  "The flags that ccnn::compiled is optimised with, whatever the build type")

if(NOT TARGET ccnn_compiled AND CMAKE_CXX_COMPILER_LOADED)
  file(GLOB ccnn_compiled_sources ${ccnn_sources}/*.cpp)
  add_library(ccnn_compiled STATIC EXCLUDE_FROM_ALL ${ccnn_compiled_sources})
  add_library(ccnn::compiled ALIAS ccnn_compiled)
  target_link_libraries(ccnn_compiled PUBLIC ccnn::grassmann ccnn::images)
  target_compile_definitions(ccnn_compiled PUBLIC CCNN_COMPILED)
  target_compile_options(ccnn_compiled PRIVATE ${CCNN_COMPILED_FLAGS})
  set_target_properties(ccnn_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
