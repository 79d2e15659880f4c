find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

set(test_environment FUSEPROOF_CACHE=${PROJECT_BINARY_DIR}/kernel-cache)

file(GLOB tests CONFIGURE_DEPENDS *.cpp compiler/*.cpp oracle/*.cpp fuzz/*.cpp properties/*.cpp)
add_executable(fuseproof_tests ${tests})
target_link_libraries(fuseproof_tests PRIVATE fuseproof_fuzz GTest::gtest_main rapidcheck)
target_include_directories(fuseproof_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
gtest_discover_tests(fuseproof_tests PROPERTIES ENVIRONMENT ${test_environment} DISCOVERY_TIMEOUT 60)

# script_test(NAME COMMAND...): a test that exits 77 when this machine cannot run it.
function(script_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ${test_environment})
endfunction()

script_test(Commands ${CMAKE_CURRENT_SOURCE_DIR}/cli/commands_test $<TARGET_FILE:fuseproof>)
script_test(Commands.Campaigns ${CMAKE_CURRENT_SOURCE_DIR}/cli/campaigns_test $<TARGET_FILE:fuseproof>)
script_test(Commands.Corpus ${CMAKE_CURRENT_SOURCE_DIR}/cli/corpus_test $<TARGET_FILE:fuseproof>)
script_test(Commands.OutsideTargets ${CMAKE_CURRENT_SOURCE_DIR}/cli/outside_test $<TARGET_FILE:fuseproof>)
script_test(PyTorch ${CMAKE_CURRENT_SOURCE_DIR}/cli/torch_test $<TARGET_FILE:fuseproof>)
script_test(PyTorch.all env ALL_CASES=1 ${CMAKE_CURRENT_SOURCE_DIR}/cli/torch_test $<TARGET_FILE:fuseproof>)
set_tests_properties(PyTorch PyTorch.all PROPERTIES COST 1000)
set_tests_properties(PyTorch.all PROPERTIES LABELS all-cases)
script_test(Commands.FailingProperties ${CMAKE_CURRENT_SOURCE_DIR}/cli/properties_test $<TARGET_FILE:fuseproof>)
if(TARGET fuseproof_fuzzers)
  script_test(Commands.FuzzTargets ${CMAKE_CURRENT_SOURCE_DIR}/cli/targets_test $<TARGET_FILE:fuseproof>)
endif()

add_executable(fuseproof_conformance conformance/runner.cpp)
target_link_libraries(fuseproof_conformance PRIVATE fuseproof_fuzz nlohmann_json::nlohmann_json)

set(cases ${PROJECT_SOURCE_DIR}/corpus/conformance)
foreach(file functional mutation control edges reported)
  foreach(mode ref sim verify)
    script_test(Conformance.${file}.${mode} fuseproof_conformance ${mode} ${cases}/${file}.jsonl)
  endforeach()
  foreach(mode cuda-host nvrtc cuda)
    script_test(Conformance.${file}.${mode}.tenth fuseproof_conformance ${mode} ${cases}/${file}.jsonl --every 10)
    script_test(Conformance.${file}.${mode} fuseproof_conformance ${mode} ${cases}/${file}.jsonl)
    set_tests_properties(Conformance.${file}.${mode} PROPERTIES LABELS all-cases)
  endforeach()
endforeach()

# Each case of the corpus, as Corpus.FOLDER.NAME.
file(GLOB_RECURSE corpus CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/corpus ${PROJECT_SOURCE_DIR}/corpus/*.fuse)
foreach(file ${corpus})
  string(REGEX REPLACE "\\.fuse$" "" name ${file})
  string(REPLACE / . name Corpus.${name})
  script_test(${name} fuseproof replay ${PROJECT_SOURCE_DIR}/corpus/${file})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped: ")
endforeach()

# Instrumented binaries are too large for the bundle.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  script_test(GpuBundle.RunsOnCudaHost ${CMAKE_CURRENT_SOURCE_DIR}/cli/bundle_test ${PROJECT_BINARY_DIR}/bin)
endif()
