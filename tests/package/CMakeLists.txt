# A user's project. Its programs are the manual's code. CCNN_FROM says how it gets the library.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

if(CCNN_FROM STREQUAL git)
  include(FetchContent)
  FetchContent_Declare(ccnn GIT_REPOSITORY ${CCNN_SOURCE} GIT_TAG ${CCNN_COMMIT})
  FetchContent_MakeAvailable(ccnn)
elseif(CCNN_FROM STREQUAL subdirectory)
  add_subdirectory(${CCNN_SOURCE} ccnn)
else()
  find_package(ccnn REQUIRED)
endif()

foreach(name ccnn grassmann io images cuda mpi compiled)
  if(NOT TARGET ccnn::${name})
    message(FATAL_ERROR "there is no target ccnn::${name}")
  endif()
endforeach()

foreach(program geometry own_backend own_layer pool_eigen)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE ccnn::grassmann)
endforeach()
add_executable(predict predict.cpp)
target_link_libraries(predict PRIVATE ccnn::grassmann ccnn::images)

# The photo guide's program, which the test copies here. It alone links ccnn::compiled.
add_executable(photos EXCLUDE_FROM_ALL photos.cpp)
target_link_libraries(photos PRIVATE ccnn::compiled)

add_library(snippets OBJECT snippets.cpp)
target_link_libraries(snippets PRIVATE ccnn::mpi)

if(WITH_CUDA)
  enable_language(CUDA)
  add_executable(pool_device pool_device.cu)
  target_link_libraries(pool_device PRIVATE ccnn::grassmann ccnn::cuda)
endif()
