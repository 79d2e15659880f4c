cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(fuseproof VERSION ${version} LANGUAGES NONE)
option(BUILD_TESTING "Build the tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The oracle's error bounds rely on each floating-point operation rounding once, where the source says.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)

include(cmake/dependencies.cmake)

# Parsing the standard library is 40% of a build, so the targets share one precompiled header. The gcc preset goes
# without, which shows that each file includes what it uses.
file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
add_library(fuseproof_common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cpp)
target_link_libraries(fuseproof_common_headers PRIVATE fmt::fmt)
target_precompile_headers(fuseproof_common_headers PRIVATE <algorithm> <array> <chrono> <cmath> <filesystem> <functional>
  <map> <memory> <numeric> <optional> <ranges> <set> <span> <string> <variant> <vector> <fmt/format.h>)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  target_compile_options(fuseproof_common_headers PRIVATE -Xclang -fno-pch-timestamp)
endif()

# fuseproof_library(NAME FOLDERS folder... [USES target...]): the library fuseproof_NAME, of all sources in the folders.
function(fuseproof_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;USES" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  add_library(fuseproof_${name} STATIC ${sources})
  target_include_directories(fuseproof_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(fuseproof_${name} PUBLIC ${ARG_USES})
  target_precompile_headers(fuseproof_${name} REUSE_FROM fuseproof_common_headers)
  set_property(GLOBAL APPEND PROPERTY FUSEPROOF_LIBRARIES fuseproof_${name})
endfunction()

# fuseproof_embed(TARGET FILE): lets the target's sources include "FILE.inc", the file's text as a string literal.
function(fuseproof_embed target file)
  file(READ ${file} text)
  cmake_path(GET file FILENAME name)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

add_subdirectory(compiler)
add_subdirectory(oracle)
add_subdirectory(fuzz)
add_subdirectory(cli)
include(cmake/install.cmake)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(props)
  add_subdirectory(ci/bench)
endif()
