# The oracle must not share the compiler's mistakes, so it may use only the IR, the plan and the driver table.
fuseproof_library(reference FOLDERS reference USES fuseproof_plan)
fuseproof_library(sim FOLDERS sim USES fuseproof_reference Boost::context ${CMAKE_DL_LIBS})
fuseproof_embed(fuseproof_sim ${CMAKE_CURRENT_SOURCE_DIR}/sim/host_cuda.cuh)
fuseproof_library(checker FOLDERS checker checker/rewrites USES fuseproof_reference PkgConfig::Z3)
fuseproof_library(import FOLDERS import USES fuseproof_checker)
