# A user's project that adds a head and a backbone to the installed library.
cmake_minimum_required(VERSION 3.25)
project(extension LANGUAGES CXX)

find_package(ccnn REQUIRED)
add_executable(own_parts own_parts.cpp)
target_link_libraries(own_parts PRIVATE ccnn::grassmann ccnn::images)
