# The oracle must not share the compiler's mistakes, so it links only the syntax of the IR and of the plan.
fuseproof_library(reference FOLDERS reference USES fuseproof_plan)
fuseproof_library(sim FOLDERS sim USES fuseproof_reference)
fuseproof_library(checker FOLDERS checker checker/rewrites checker/traces checker/values USES fuseproof_sim PkgConfig::Z3)
fuseproof_library(import FOLDERS import USES fuseproof_checker nlohmann_json::nlohmann_json)
