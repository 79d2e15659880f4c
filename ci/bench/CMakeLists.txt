add_executable(fuseproof_time time_program.cpp)
target_link_libraries(fuseproof_time PRIVATE fuseproof_fuzz)

# mutation_score.py links this again, with a compiler that has mutants.
add_executable(fuseproof_mutants mutants/campaign.cpp)
target_link_libraries(fuseproof_mutants PRIVATE fuseproof_fuzz nlohmann_json::nlohmann_json)
