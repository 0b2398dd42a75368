add_library(test_support INTERFACE)
target_include_directories(test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support INTERFACE ccnn::grassmann ccnn_doctest ccnn_build_flags)
target_compile_definitions(test_support INTERFACE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS CCNN_TEST_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/models")
# From clang 22 on, doctest would name tests by their line, and suites that share a file would clash.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
  target_compile_definitions(test_support INTERFACE DOCTEST_COUNTER=__COUNTER__)
  target_compile_options(ccnn_build_flags INTERFACE -Wno-c2y-extensions)  # After -Wpedantic.
endif()

# Lets Open MPI start more processes than there are cores, over shared memory, also in a container.
set(one_machine OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader
  OMPI_MCA_pml=ob1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl_vader_single_copy_mechanism=none)

function(has_numpy_and_pillow result python)
  execute_process(COMMAND ${python} -c "import numpy, PIL" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(CCNN_TEST_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin VALIDATOR has_numpy_and_pillow)

set(sweep ${CMAKE_CURRENT_BINARY_DIR}/lapack_sweep.bin)
add_test(NAME lapack_sweep
  COMMAND ${CCNN_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/peers/lapack_sweep.py ${sweep})
set_tests_properties(lapack_sweep PROPERTIES FIXTURES_SETUP sweep)

function(add_suite_run name target variant)
  add_test(NAME ${name} COMMAND ${target} ${ARGN})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED sweep SKIP_RETURN_CODE 77
    ENVIRONMENT "CCNN_TEST_VARIANT=${variant};CCNN_TEST_SWEEP=${sweep}")
endfunction()

# The tests of the application need POSIX and the image libraries. Those of the library do not.
if(NOT CCNN_TEST_LIBRARY_ONLY)
  set(application_on_backends ccnn/io/stream_test.cpp)
endif()
set(library_on_host ccnn/core/tensor_test.cpp ccnn/backend/threads_test.cpp
  grassmann/manifold/matrices_test.cpp grassmann/manifold/stopping_test.cpp
  grassmann/manifold/ranges_test.cpp grassmann/svd/matrix_decompositions_test.cpp
  grassmann/svd/tracker_test.cpp grassmann/optim/check_gradient_test.cpp)
set(only_on_checking ccnn/backend/checking_test.cpp ccnn/backend/counts_test.cpp)
set(only_on_cpu ccnn/backend/cpu_test.cpp)
set(only_on_cuda ccnn/backend/cuda_test.cu)
set(grassmann_on_cpu grassmann/svd/small_sides_test.cpp grassmann/manifold/kernels_test.cpp)

# The suites that every backend runs, once for each variant; see support/backend_under_test.hpp.
function(add_backend_tests backend extension)
  set(target test_${backend})
  string(TOUPPER ${backend} upper)
  add_executable(${target})
  target_compile_definitions(${target} PRIVATE CCNN_TEST_${upper})
  add_as_one_file(${target} ccnn.${extension}
    ccnn/backend/expression_test.cpp ccnn/backend/operations_test.cpp ccnn/nn/layers_test.cpp
    ccnn/nn/pass_test.cpp ccnn/nn/freeze_test.cpp ccnn/nn/scale_test.cpp
    ccnn/optim/optimiser_test.cpp ccnn/tree/routing_test.cpp
    ccnn/models/conditional_cnn_test.cpp ccnn/nn/backbone_layers_test.cpp
    ccnn/tree/variants_test.cpp ccnn/tree/wide_test.cpp ccnn/tree/normalised_test.cpp
    ccnn/nn/cosine_test.cpp ${application_on_backends} ${only_on_${backend}})
  add_as_one_file(${target} grassmann.${extension}
    grassmann/svd/hard_cases_test.cpp grassmann/svd/property_test.cpp grassmann/svd/sweep_test.cpp
    grassmann/svd/packed_test.cpp grassmann/svd/scale_test.cpp grassmann/svd/truncated_test.cpp
    grassmann/svd/eigenpairs_test.cpp grassmann/svd/tracking_test.cpp grassmann/manifold/sets_test.cpp
    grassmann/manifold/scale_test.cpp grassmann/manifold/gradients_test.cpp grassmann/nn/scale_test.cpp
    grassmann/manifold/manifold_test.cpp grassmann/manifold/geometry_test.cpp ${grassmann_on_${backend}}
    grassmann/optim/optimisers_test.cpp grassmann/nn/grassmann_layers_test.cpp grassmann/nn/baselines_test.cpp)
  add_suite_run(${backend} ${target} "" $<$<BOOL:${CCNN_SANITIZE}>:--test-suite-exclude=large>)
  foreach(variant IN LISTS ARGN)  # The counts use backends of their own, whatever the variant.
    add_suite_run(${backend}.${variant} ${target} ${variant} --test-suite-exclude=large
      --source-file-exclude=*/counts_test.cpp)
  endforeach()
endfunction()

# A CUDA build has the GPU's suites, and any other build the host's.
if(CCNN_CUDA)
  add_backend_tests(cuda cu generic jacobi)
  target_sources(test_cuda PRIVATE support/cuda_main.cu)
  target_link_libraries(test_cuda PRIVATE test_support ccnn::cuda)
  add_executable(probe_cuda peers/probe.cu)
  target_link_libraries(probe_cuda PRIVATE test_support ccnn::images ccnn::cuda)
else()
  add_library(test_main OBJECT support/main.cpp)
  target_link_libraries(test_main PUBLIC test_support ccnn_sanitizers)

  if(CCNN_SANITIZE)
    add_backend_tests(cpu cpp)
    set_property(TEST cpu PROPERTY ENVIRONMENT_MODIFICATION CCNN_TEST_VARIANT=set:watched)
    set(checking_variants)  # The generic algorithms run as the oracle, on Reference.
  else()
    add_backend_tests(cpu cpp watched)
    if(NOT CCNN_TEST_LIBRARY_ONLY)
      target_link_libraries(test_cpu PRIVATE ccnn::compiled)  # The kernels as users get them.
    endif()
    set(checking_variants forwards backwards generic)
  endif()
  target_link_libraries(test_cpu PRIVATE test_main)
  add_executable(test_host)
  target_link_libraries(test_host PRIVATE test_main)
  add_test(NAME host COMMAND test_host)
  if(CCNN_TEST_LIBRARY_ONLY)
    add_as_one_file(test_host host.cpp ${library_on_host})
    return()  # Reference runs as these suites' oracle.
  endif()
  add_backend_tests(checking cpp ${checking_variants})
  add_suite_run(checking.cramped test_checking cramped --source-file=*/svd/* --test-suite-exclude=large,sweep)
  target_link_libraries(test_checking PRIVATE test_main ${CMAKE_DL_LIBS})

  add_as_one_file(test_host host.cpp ${library_on_host} ccnn/metrics/statistics_test.cpp
    ccnn/io/dataset_test.cpp ccnn/io/model_file_test.cpp ccnn/io/protocols_test.cpp
    ccnn/io/leaks_test.cpp ccnn/io/manifest_test.cpp ccnn/io/pairs_test.cpp ccnn/io/cache_test.cpp
    ccnn/io/portions_test.cpp grassmann/io/trained_head_test.cpp ccnn/io/own_stb_test.cpp)
  # The sanitizers get it header-only, and so without the recipes.
  target_link_libraries(test_host PRIVATE $<IF:$<BOOL:${CCNN_SANITIZE}>,ccnn::images,ccnn::compiled>)
endif()

# Under the sanitizers, Reference already runs as the other suites' oracle.
if(NOT CCNN_SANITIZE AND NOT CCNN_CUDA)
  add_backend_tests(reference cpp)
  target_link_libraries(test_reference PRIVATE test_main)

  add_executable(test_allocation ccnn/backend/allocation_test.cpp)
  target_link_libraries(test_allocation PRIVATE test_main ccnn::compiled)
  add_test(NAME allocation COMMAND test_allocation)

  foreach(name choosing in_use matrices pairs photos readme tree)  # programs/test_examples.py runs them.
    add_executable(manual_${name} manual/${name}.cpp)
    target_link_libraries(manual_${name} PRIVATE ccnn::compiled ccnn_build_flags)
  endforeach()
  add_executable(test_recipes)
  add_as_one_file(test_recipes recipes.cpp ccnn/train/trainer_test.cpp ccnn/recipes/conditional_test.cpp
    grassmann/recipes/classifier_test.cpp)
  target_link_libraries(test_recipes PRIVATE test_main ccnn::compiled)
  add_test(NAME recipes COMMAND test_recipes)

  add_executable(probe peers/probe.cpp)
  target_link_libraries(probe PRIVATE test_support ccnn::compiled)

  # Header-only, and with nothing optional.
  add_executable(decode_minimal peers/decode.cpp)
  target_link_libraries(decode_minimal
    PRIVATE ccnn::ccnn ccnn_stb ${CCNN_jpeg_LIBRARY} ${CCNN_png_LIBRARY} ZLIB::ZLIB ccnn_build_flags)
  add_executable(decode peers/decode.cpp)
  target_link_libraries(decode PRIVATE ccnn::compiled ccnn_build_flags)

  add_executable(own_parts extension/own_parts.cpp)
  target_link_libraries(own_parts PRIVATE ccnn::compiled ccnn_build_flags)

  # The release's programs whose files have changed since; see released/test_released.py.
  file(GLOB copies CONFIGURE_DEPENDS released/*.cpp)
  foreach(copy IN LISTS copies)
    cmake_path(GET copy STEM name)
    add_executable(released_${name} ${copy})
    target_link_libraries(released_${name} PRIVATE ccnn::compiled ccnn_build_flags)
    target_compile_options(released_${name} PRIVATE -Wno-error)
  endforeach()

  if(MPI_CXX_FOUND)
    add_executable(test_mpi ccnn/parallel/mpi_test.cpp)
    target_link_libraries(test_mpi PRIVATE test_main ccnn::compiled ccnn::mpi)
    foreach(count 1 2 3)
      add_test(NAME mpi.${count} COMMAND ${MPIEXEC_EXECUTABLE} -n ${count} $<TARGET_FILE:test_mpi>)
      set_tests_properties(mpi.${count} PROPERTIES
        ENVIRONMENT "CCNN_TEST_PROCESSES=${count};${one_machine}" TIMEOUT 120)
    endforeach()
  endif()
endif()

# ThreadSanitizer excludes the others, and g++ 12's needs a fixed address layout on new kernels.
if(CCNN_SANITIZE)
  add_executable(test_threads support/main.cpp ccnn/io/shared_model_test.cpp)
  target_link_libraries(test_threads PRIVATE test_support ccnn::io)
  target_compile_options(test_threads PRIVATE -fsanitize=thread)
  target_link_options(test_threads PRIVATE -fsanitize=thread)
  add_test(NAME threads COMMAND setarch --addr-no-randomize $<TARGET_FILE:test_threads>)
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_executable(fuzz_parsers EXCLUDE_FROM_ALL fuzz/parsers.cpp)
  target_link_libraries(fuzz_parsers PRIVATE test_support ccnn::images ccnn_sanitizers -fsanitize=fuzzer)
  target_compile_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()

function(add_python_tests)
  foreach(module IN LISTS ARGN)
    string(REPLACE "test_" "" name ${module})
    add_test(NAME ${name} COMMAND ${CCNN_TEST_PYTHON} -m unittest ${module}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
      ENVIRONMENT "CCNN_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};${one_machine}"
      ENVIRONMENT_MODIFICATION "CXXFLAGS=string_append: ${ccnn_quicker_compiler}")
  endforeach()
endfunction()

if(CCNN_CUDA)
  add_python_tests(programs.test_pool package.test_device)
elseif(CCNN_BUILD_EXAMPLES)
  add_python_tests(programs.test_pool programs.test_training programs.test_predict
    programs.test_pretrained programs.test_retrieve programs.test_resume programs.test_scripts
    programs.test_data programs.test_folders programs.test_toolchain package.test_package released.test_released
    programs.test_examples programs.test_layout programs.test_bench package.test_extension
    package.test_compile_errors programs.test_flags peers.test_images peers.test_manifolds
    peers.test_transformer programs.test_download programs.test_maps programs.test_in_use programs.test_review
    programs.test_outputs programs.test_splits programs.test_learning programs.test_daily_use programs.test_stored_files)
  set_tests_properties(package.package programs.resume PROPERTIES COST 100)  # The longest go first.
  if(MPI_CXX_FOUND)
    add_python_tests(programs.test_mpi)
  endif()
endif()
