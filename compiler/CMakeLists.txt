fuseproof_library(ir FOLDERS ir derived USES fmt::fmt)
fuseproof_library(plan FOLDERS plan USES fuseproof_ir nlohmann_json::nlohmann_json)
fuseproof_library(compiler FOLDERS . types alias passes fusion kernel memory tiers faults reports
  USES fuseproof_plan PkgConfig::Z3)

fuseproof_library(cuda FOLDERS cuda USES fuseproof_plan ${CMAKE_DL_LIBS})
fuseproof_embed(fuseproof_cuda ${CMAKE_CURRENT_SOURCE_DIR}/cuda/prelude.cuh)
fuseproof_library(runtime FOLDERS runtime USES fuseproof_cuda)

# Counters in the reference and the simulator would take most of the time, and would steer towards large tensors.
option(FUSEPROOF_STEERED "Let libFuzzer see the coverage of the compiler, and of nothing else" OFF)
if(FUSEPROOF_STEERED)
  foreach(library fuseproof_compiler fuseproof_cuda)
    target_compile_options(${library} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  endforeach()
endif()
