fuseproof_library(fuzz FOLDERS system cases check builtin functional outside generate harness reduce campaign corpus library
  USES fuseproof_compiler fuseproof_runtime fuseproof_checker fuseproof_import fuseproof_sim nlohmann_json::nlohmann_json
       Boost::context)
fuseproof_embed(fuseproof_fuzz ${CMAKE_CURRENT_SOURCE_DIR}/builtin/host_cuda.cuh)
fuseproof_embed(fuseproof_fuzz ${PROJECT_SOURCE_DIR}/python/fuseproof/targets.json)
# A campaign resumes only what the same build began.
target_link_options(fuseproof_fuzz PUBLIC LINKER:--build-id)

# ci/build-fuzzers makes the instrumented targets. Any other clang build makes plain ones, which can replay inputs.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(FUSEPROOF_FUZZING_ENGINE -fsanitize=fuzzer CACHE STRING "What supplies the main function of a fuzz target")
  add_custom_target(fuseproof_fuzzers)
  foreach(target fuzz_pipeline fuzz_parser fuzz_plan fuzz_xla fuzz_csv)
    add_executable(${target} libfuzzer/${target}.cpp libfuzzer/support.cpp)
    target_link_libraries(${target} PRIVATE fuseproof_fuzz ${FUSEPROOF_FUZZING_ENGINE})
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    set_target_properties(${target} PROPERTIES BUILD_RPATH $ORIGIN/lib)
    add_dependencies(fuseproof_fuzzers ${target})
  endforeach()
endif()

# The binary looks for its Python package here, as it would once installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/fuseproof)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/share/fuseproof/python SYMBOLIC)
