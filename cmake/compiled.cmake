# The target ccnn::compiled. This build and the installed package both include it, so it is always
# built from its sources, with the user's compiler and for the user's processor, and only if
# something links it. ccnn_sources is their folder.

option(CCNN_NATIVE "Build ccnn::compiled, and what links it, for this machine's processor" ON)
set(CCNN_COMPILED_FLAGS "-O3;-fno-math-errno" CACHE STRING
  "The flags that ccnn::compiled is optimised with, whatever the build type")

if(NOT TARGET ccnn_compiled AND CMAKE_CXX_COMPILER_LOADED)
  file(GLOB ccnn_compiled_sources ${ccnn_sources}/*.cpp)
  add_library(ccnn_compiled STATIC EXCLUDE_FROM_ALL ${ccnn_compiled_sources})
  add_library(ccnn::compiled ALIAS ccnn_compiled)
  target_link_libraries(ccnn_compiled PUBLIC ccnn::grassmann ccnn::images)
  target_compile_definitions(ccnn_compiled PUBLIC CCNN_COMPILED)
  target_compile_options(ccnn_compiled PRIVATE ${CCNN_COMPILED_FLAGS})
  # Cpu is a different type for each instruction set, so both sides need the same one.
  if(CCNN_NATIVE AND NOT CMAKE_CROSSCOMPILING AND NOT CMAKE_CXX_FLAGS MATCHES "-march=")
    target_compile_options(ccnn_compiled PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-march=native>)
  endif()
endif()
