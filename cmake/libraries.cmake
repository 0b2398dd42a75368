# The header-only targets, and their installation as the package `ccnn`.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Adds ccnn::<name>. What it depends on is found again by ccnnConfig.cmake once it is installed.
function(ccnn_add_library name)
  add_library(ccnn_${name} INTERFACE)
  add_library(ccnn::${name} ALIAS ccnn_${name})
  set_target_properties(ccnn_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(ccnn_${name} INTERFACE ${ARGN})
  install(TARGETS ccnn_${name} EXPORT ccnnTargets)
endfunction()

ccnn_add_library(ccnn $<BUILD_INTERFACE:ccnn_eigen> $<INSTALL_INTERFACE:Eigen3::Eigen>
  $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
target_compile_features(ccnn_ccnn INTERFACE cxx_std_20)
target_include_directories(ccnn_ccnn INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
ccnn_add_library(grassmann ccnn::ccnn)

# The headers of these four need a library that the others do not. Without it, they do not compile.
ccnn_add_library(io ccnn::ccnn $<TARGET_NAME_IF_EXISTS:ZLIB::ZLIB>
  $<TARGET_NAME_IF_EXISTS:Threads::Threads> $<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:ccnn_json>>
  $<BUILD_INTERFACE:ccnn_unicode>)
ccnn_add_library(mpi ccnn::ccnn $<TARGET_NAME_IF_EXISTS:MPI::MPI_CXX>)
ccnn_add_library(images ccnn::io $<BUILD_INTERFACE:$<TARGET_NAME_IF_EXISTS:ccnn_stb>>
  $<BUILD_INTERFACE:ccnn_codecs>)
ccnn_add_library(cuda ccnn::ccnn ${CMAKE_DL_LIBS}
  $<TARGET_NAME_IF_EXISTS:CUDA::cublas> $<TARGET_NAME_IF_EXISTS:CUDA::cusolver>)
target_compile_features(ccnn_cuda INTERFACE
  $<$<VERSION_GREATER_EQUAL:${CMAKE_VERSION},3.25.2>:cuda_std_20>)
# CMake 3.25.1, which Debian 12 has, does not know that nvcc takes C++20.
target_compile_options(ccnn_cuda INTERFACE
  $<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<VERSION_LESS:${CMAKE_VERSION},3.25.2>>:-std=c++20>)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/ccnn)
write_basic_package_version_file(ccnnConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT ccnnTargets NAMESPACE ccnn:: DESTINATION ${package_dir})
install(DIRECTORY src DESTINATION ${package_dir})
install(FILES cmake/ccnnConfig.cmake cmake/compiled.cmake cmake/optional_libraries.cmake
  ${PROJECT_BINARY_DIR}/ccnnConfigVersion.cmake DESTINATION ${package_dir})

# Its paths start from its own folder, so the prefix may be chosen at install time, or move.
set(pkg_config_dir ${CMAKE_INSTALL_DATADIR}/pkgconfig)
file(RELATIVE_PATH pkg_config_include_dir ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ccnn.pc.in ccnn.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ccnn.pc DESTINATION ${pkg_config_dir})

if(PROJECT_IS_TOP_LEVEL)
  install(FILES CITATION.cff LICENSE TYPE DOC)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME ccnn-${PROJECT_VERSION})
  include(CPack)
endif()
