# Each dependency comes from the system or CMAKE_PREFIX_PATH, or else from a pinned release. The
# library itself asks only for Eigen.

include(FetchContent)

# Adds the target ccnn_<name> for a header-only library. `subdir` holds the headers in its release.
function(ccnn_header_library name header subdir url sha256)
  string(TOUPPER ${name} upper)
  find_path(CCNN_${upper}_INCLUDE_DIR ${header} PATH_SUFFIXES eigen3 stb)
  set(directory ${CCNN_${upper}_INCLUDE_DIR})
  if(NOT directory)
    message(STATUS "ccnn: ${header} is not installed; downloading ${url}")
    FetchContent_Declare(ccnn_${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR no-build)
    FetchContent_MakeAvailable(ccnn_${name})
    set(directory ${ccnn_${name}_SOURCE_DIR}/${subdir})
  endif()
  add_library(ccnn_${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(ccnn_${name} INTERFACE ${directory})
endfunction()

find_package(Eigen3 QUIET NO_MODULE GLOBAL)  # Asked for 3.4, Eigen 5 would say no.
if(Eigen3_FOUND AND Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "ccnn needs Eigen 3.4 or later, not ${Eigen3_VERSION}; set Eigen3_DIR")
elseif(TARGET Eigen3::Eigen)
  add_library(ccnn_eigen INTERFACE IMPORTED GLOBAL)
  target_link_libraries(ccnn_eigen INTERFACE Eigen3::Eigen)
else()
  ccnn_header_library(eigen Eigen/Core .
    https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.gz
    8586084f71f9bde545ee7fa6d00288b264a2b7ac3607b974e54d13e7162c1c72)
endif()
find_package(OpenMP QUIET COMPONENTS CXX GLOBAL)
find_package(ZLIB QUIET GLOBAL)
find_package(CUDAToolkit QUIET GLOBAL)
find_package(Threads QUIET GLOBAL)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX GLOBAL)

include(${CMAKE_CURRENT_LIST_DIR}/optional_libraries.cmake)
if(CCNN_MISSING_LIBRARIES AND CCNN_BUILD_EXAMPLES)
  list(JOIN CCNN_MISSING_LIBRARIES ", " missing)
  message(NOTICE "ccnn: building without ${missing}; docs/using.md says what each adds")
endif()

# Adds the header-only libraries of ccnn::images: those that are installed or, with `downloads`, all.
function(ccnn_add_image_headers downloads)
  find_path(CCNN_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb)
  if((CCNN_STB_INCLUDE_DIR OR downloads) AND NOT TARGET ccnn_stb)
    ccnn_header_library(stb stb_image.h .
      https://github.com/nothings/stb/archive/5736b15f7ea0ffb08dd38af21067c314d6a3aae9.tar.gz
      d00921d49b06af62aa6bfb97c1b136bec661dd11dd4eecbcb0da1f6da7cedb4c)
  endif()
  find_path(CCNN_JSON_INCLUDE_DIR nlohmann/json.hpp)
  if((CCNN_JSON_INCLUDE_DIR OR downloads) AND NOT TARGET ccnn_json)
    ccnn_header_library(json nlohmann/json.hpp include
      https://github.com/nlohmann/json/releases/download/v3.11.3/json.tar.xz
      d6c65aca6b1ed68e7a182f4757257b107ae403032760ed6ef121c9d55e81757d)
  endif()
endfunction()

# Stops unless ccnn::images has all that it needs.
function(ccnn_require_images)
  foreach(found CCNN_JPEG_INCLUDE_DIR CCNN_jpeg_LIBRARY CCNN_PNG_INCLUDE_DIR CCNN_png_LIBRARY)
    if(NOT ${found} OR NOT TARGET ZLIB::ZLIB)
      message(FATAL_ERROR " ccnn needs libjpeg-turbo, libpng and zlib to read images; "
        "on Debian or Ubuntu run: sudo apt install libjpeg-dev libpng-dev zlib1g-dev")
    endif()
  endforeach()
  ccnn_add_image_headers(TRUE)
endfunction()

ccnn_add_image_headers(FALSE)
if(CCNN_BUILD_EXAMPLES OR CCNN_BUILD_BENCHMARKS OR (CCNN_BUILD_TESTS AND NOT CCNN_TEST_LIBRARY_ONLY))
  ccnn_require_images()
endif()

if(CCNN_BUILD_EXAMPLES OR CCNN_BUILD_BENCHMARKS)
  ccnn_header_library(cli11 CLI/CLI.hpp include
    https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.3.2.tar.gz
    aac0ab42108131ac5d3344a9db0fdf25c4db652296641955720a4fbe52334e22)
endif()

if(CCNN_BUILD_TESTS)
  ccnn_header_library(doctest doctest/doctest.h .
    https://github.com/doctest/doctest/archive/refs/tags/v2.4.11.tar.gz
    632ed2c05a7f53fa961381497bf8069093f0d6628c5f26286161fbd32a560186)
endif()

if(CCNN_BUILD_BENCHMARKS)
  find_path(CCNN_BENCHMARK_INCLUDE_DIR benchmark/benchmark.h)
  find_library(CCNN_BENCHMARK_LIBRARY benchmark)
  add_library(ccnn_benchmark INTERFACE IMPORTED)
  if(CCNN_BENCHMARK_INCLUDE_DIR AND CCNN_BENCHMARK_LIBRARY)
    target_include_directories(ccnn_benchmark INTERFACE ${CCNN_BENCHMARK_INCLUDE_DIR})
    target_link_libraries(ccnn_benchmark INTERFACE ${CCNN_BENCHMARK_LIBRARY})
  else()
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    FetchContent_Declare(benchmark
      URL https://github.com/google/benchmark/archive/refs/tags/v1.8.3.tar.gz
      URL_HASH SHA256=6bc180a57d23d4d9515519f92b0c83d61b05b5bab188961f36ac7b06b0d9e9ce)
    FetchContent_MakeAvailable(benchmark)
    target_link_libraries(ccnn_benchmark INTERFACE benchmark::benchmark)
  endif()
endif()
