# A user's project, built against the installed package.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES CXX)

find_package(ccnn REQUIRED)
add_executable(user main.cpp)
target_link_libraries(user PRIVATE ccnn::grassmann)
