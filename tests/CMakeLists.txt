add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support INTERFACE ccnn::grassmann ccnn_doctest ccnn_build_flags)
target_compile_definitions(test_support INTERFACE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# Compiles several suites as one file, so that they share their template instantiations.
function(add_suites target file)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"  // NOLINT(bugprone-suspicious-include)\n")
  string(JOIN "" content ${ARGN})
  file(CONFIGURE OUTPUT ${target}/${file} CONTENT "${content}")
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}/${file})
endfunction()

# The suites that every backend runs, once for each variant; see support/backend_under_test.hpp.
function(add_backend_tests backend extension)
  set(target test_${backend})
  string(TOUPPER ${backend} upper)
  add_executable(${target})
  target_compile_definitions(${target} PRIVATE CCNN_TEST_${upper})
  add_suites(${target} ccnn.${extension}
    ccnn/backend/expression_test.cpp ccnn/backend/operations_test.cpp ccnn/nn/layers_test.cpp
    ccnn/nn/pass_test.cpp ccnn/optim/optimiser_test.cpp ccnn/tree/routing_test.cpp
    ccnn/models/conditional_cnn_test.cpp)
  add_suites(${target} grassmann.${extension}
    grassmann/svd/hard_cases_test.cpp grassmann/svd/property_test.cpp
    grassmann/manifold/manifold_test.cpp grassmann/nn/grassmann_layers_test.cpp)
  add_test(NAME ${backend} COMMAND ${target})
  foreach(variant IN LISTS ARGN)
    add_test(NAME ${backend}.${variant} COMMAND ${target} --test-suite-exclude=large)
    set_tests_properties(${backend}.${variant} PROPERTIES ENVIRONMENT CCNN_TEST_VARIANT=${variant})
  endforeach()
endfunction()

# A CUDA build has the GPU's suites, and any other build the host's.
if(CCNN_CUDA)
  add_backend_tests(cuda cu generic)
  target_sources(test_cuda PRIVATE support/cuda_main.cu ccnn/backend/cuda_test.cu)
  target_link_libraries(test_cuda PRIVATE test_support ccnn::cuda)
  set_tests_properties(cuda cuda.generic PROPERTIES SKIP_RETURN_CODE 77)
else()
  add_library(test_main OBJECT support/main.cpp)
  target_link_libraries(test_main PUBLIC test_support)

  add_backend_tests(cpu cpp watched)
  target_link_libraries(test_cpu PRIVATE test_main)
  add_backend_tests(checking cpp forwards backwards generic)
  target_sources(test_checking PRIVATE ccnn/backend/checking_test.cpp)
  target_link_libraries(test_checking PRIVATE test_main)

  add_executable(test_host ccnn/core/tensor_test.cpp ccnn/io/dataset_test.cpp)
  target_link_libraries(test_host PRIVATE test_main ccnn::images)
  add_test(NAME host COMMAND test_host)
endif()

# Under the sanitizers, Reference already runs as the other suites' oracle.
if(NOT CCNN_SANITIZE AND NOT CCNN_CUDA)
  add_backend_tests(reference cpp)
  target_link_libraries(test_reference PRIVATE test_main)

  add_executable(test_allocation ccnn/backend/allocation_test.cpp)
  target_link_libraries(test_allocation PRIVATE test_main)
  add_test(NAME allocation COMMAND test_allocation)

  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
  add_test(NAME package.install
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
  add_test(NAME package.use COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/package ${CMAKE_CURRENT_BINARY_DIR}/package
    --build-generator ${CMAKE_GENERATOR} --build-options -DCMAKE_PREFIX_PATH=${prefix}
    --test-command user)
  set_tests_properties(package.install PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(package.use PROPERTIES FIXTURES_REQUIRED installed)
endif()

if(CCNN_BUILD_EXAMPLES)
  function(has_numpy_and_pillow result python)
    execute_process(COMMAND ${python} -c "import numpy, PIL" RESULT_VARIABLE failed ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  find_program(CCNN_TEST_PYTHON python3 VALIDATOR has_numpy_and_pillow)
  add_test(NAME programs
    COMMAND ${CCNN_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/programs/test_programs.py)
  set_tests_properties(programs PROPERTIES
    ENVIRONMENT CCNN_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
