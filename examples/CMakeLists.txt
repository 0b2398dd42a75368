# The target `examples` builds them all. With the tests, so does the default target.
add_custom_target(examples)

function(add_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ccnn::grassmann ccnn_build_flags ${ARGN})
  add_dependencies(examples ${name})
  if(NOT CCNN_BUILD_TESTS)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

if(CCNN_CUDA)
  add_example(pool_thrust pool_thrust.cu ccnn::cuda)
  set_target_properties(pool_thrust PROPERTIES EXCLUDE_FROM_ALL OFF)
  configure_file(any_backend.cpp any_backend.cu COPYONLY)  # The same source, for nvcc.
  add_example(any_backend_cuda ${CMAKE_CURRENT_BINARY_DIR}/any_backend.cu ccnn::io ccnn::cuda)
  if(CCNN_BUILD_TESTS)
    return()  # The tests run the others in the build for the host.
  endif()
endif()

add_example(any_backend any_backend.cpp ccnn::compiled)
add_example(custom_layer custom_layer.cpp ccnn::compiled)
add_example(geometry geometry.cpp)
add_example(image_sets image_sets.cpp)
add_example(optimise optimise.cpp)
add_example(pretrained pretrained.cpp ccnn::compiled)
add_example(train_pooling train_pooling.cpp ccnn::compiled)
add_example(train_tree train_tree.cpp ccnn::compiled)
