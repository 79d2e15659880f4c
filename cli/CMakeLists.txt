add_executable(fuseproof main.cpp program_commands.cpp fuzz_commands.cpp case_commands.cpp input.cpp result_printer.cpp
  summary_printer.cpp)
target_link_libraries(fuseproof PRIVATE fuseproof_fuzz CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(fuseproof PRIVATE FUSEPROOF_VERSION="${PROJECT_VERSION}")
target_precompile_headers(fuseproof REUSE_FROM fuseproof_common_headers)
