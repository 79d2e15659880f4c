find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

set(test_environment FUSEPROOF_CACHE=${PROJECT_BINARY_DIR}/kernel-cache)

file(GLOB tests CONFIGURE_DEPENDS *.cpp compiler/*.cpp oracle/*.cpp fuzz/*.cpp properties/*.cpp)
add_executable(fuseproof_tests ${tests})
target_link_libraries(fuseproof_tests PRIVATE fuseproof_fuzz GTest::gtest_main rapidcheck)
target_include_directories(fuseproof_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_precompile_headers(fuseproof_tests PRIVATE <algorithm> <ranges> <gtest/gtest.h> <fmt/format.h>)
target_compile_definitions(fuseproof_tests PRIVATE FUSEPROOF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(fuseproof_tests PROPERTIES ENVIRONMENT ${test_environment} DISCOVERY_TIMEOUT 60)

# script_test(NAME COMMAND...): a test that exits 77 when this machine cannot run it.
function(script_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ${test_environment})
endfunction()

# Each pytest module of cli/ is one test, so that they run side by side: test_xla.py is Commands.xla.
# ci/python-tools installs pytest.
set(with_binary env FUSEPROOF_BINARY=$<TARGET_FILE:fuseproof> PYTHONDONTWRITEBYTECODE=1)
set(python ${PROJECT_SOURCE_DIR}/build/python-tools/bin/python)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cli cli/test_*.py)
list(TRANSFORM modules REPLACE "^test_(.*)\\.py$" "\\1")
if(NOT TARGET fuseproof_fuzzers)
  list(REMOVE_ITEM modules libfuzzer)
endif()
# Instrumented binaries are too large for the bundle and link only with their own flags. The check without CUDA is of
# the release preset.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  list(REMOVE_ITEM modules gpu_bundle install without_cuda)
endif()
foreach(module ${modules})
  script_test(Commands.${module} ${with_binary} ${python} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/cli/test_${module}.py)
endforeach()

script_test(PyTorch ${with_binary} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/python/run.py)
script_test(PyTorch.all ${with_binary} ALL_CASES=1 ${python} ${CMAKE_CURRENT_SOURCE_DIR}/python/run.py)
set_tests_properties(PyTorch PyTorch.all Commands.docs_pytorch PROPERTIES COST 1000)
set_tests_properties(PyTorch.all PROPERTIES LABELS all-cases)

script_test(Tiers.AutoIsCloseToExact ${PROJECT_SOURCE_DIR}/ci/bench/policy_figures.py $<TARGET_FILE:fuseproof> 30)

add_executable(fuseproof_conformance conformance/runner.cpp)
target_link_libraries(fuseproof_conformance PRIVATE fuseproof_fuzz nlohmann_json::nlohmann_json)

set(cases ${PROJECT_SOURCE_DIR}/corpus/conformance)
foreach(file functional mutation control edges reported derived gradients)
  foreach(mode ref sim verify)
    script_test(Conformance.${file}.${mode} fuseproof_conformance ${mode} ${cases}/${file}.jsonl)
  endforeach()
  foreach(mode cuda-host nvrtc cuda)
    script_test(Conformance.${file}.${mode}.tenth fuseproof_conformance ${mode} ${cases}/${file}.jsonl --every 10)
    script_test(Conformance.${file}.${mode} fuseproof_conformance ${mode} ${cases}/${file}.jsonl)
    set_tests_properties(Conformance.${file}.${mode} PROPERTIES LABELS all-cases)
  endforeach()
endforeach()

# Our compiler has no lowering of the operators in this file.
script_test(Conformance.unlowered.ref fuseproof_conformance ref ${cases}/reference-only/unlowered.jsonl)

# Each case of the corpus, as Corpus.FOLDER.NAME.
file(GLOB_RECURSE corpus CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/corpus ${PROJECT_SOURCE_DIR}/corpus/*.fuse)
foreach(file ${corpus})
  string(REGEX REPLACE "\\.fuse$" "" name ${file})
  string(REPLACE / . name Corpus.${name})
  script_test(${name} fuseproof replay ${PROJECT_SOURCE_DIR}/corpus/${file})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped: ")
endforeach()

# test_install.py builds the example against an installed tree. This target only gives clang-tidy its flags.
file(GLOB example ${PROJECT_SOURCE_DIR}/examples/own-compiler/*.cpp)
add_library(fuseproof_example OBJECT EXCLUDE_FROM_ALL ${example})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/fuzz/library ${CMAKE_CURRENT_BINARY_DIR}/fuseproof SYMBOLIC)
target_include_directories(fuseproof_example PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fuseproof_example PRIVATE fuseproof_fuzz)
