# A project that uses an installed fuseproof:  cmake -B build && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(own_compiler LANGUAGES CXX)

find_package(fuseproof 0.1 REQUIRED)
enable_testing()

foreach(example check_plan check_pass)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE fuseproof::fuseproof)
  add_test(NAME ${example} COMMAND ${example})
endforeach()
