# What `cmake --install`, CPack and the wheel give. The wheel has only the component `program`, and so no C++ library.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/fuseproof)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/fuseproof)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
add_library(fuseproof_library INTERFACE)
set_target_properties(fuseproof_library PROPERTIES EXPORT_NAME fuseproof)
target_link_libraries(fuseproof_library INTERFACE fuseproof_fuzz)
target_compile_features(fuseproof_library INTERFACE cxx_std_20)
target_include_directories(fuseproof_library INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  $<INSTALL_INTERFACE:${headers}>)

get_property(libraries GLOBAL PROPERTY FUSEPROOF_LIBRARIES)
install(TARGETS fuseproof_library ${libraries} EXPORT fuseproofTargets)
install(EXPORT fuseproofTargets NAMESPACE fuseproof:: DESTINATION ${config})
write_basic_package_version_file(fuseproofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/fuseproofConfig.cmake ${PROJECT_BINARY_DIR}/fuseproofConfigVersion.cmake DESTINATION ${config})

# Each installed header is a promise, so there are few.
set(ir argument.h custom_op.h derived.def dtype.h error.h graph.h id.h names.h ops.def ops.h parser.h printer.h shape.h)
list(TRANSFORM ir PREPEND compiler/ir/)
install(FILES ${ir} DESTINATION ${headers}/compiler/ir)
install(FILES compiler/types/infer.h DESTINATION ${headers}/compiler/types)
install(FILES fuzz/library/fuseproof.h DESTINATION ${headers})

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS fuseproof)
# The binary gives this copy to the Python that runs its workers, which therefore needs only torch.
install(DIRECTORY python/fuseproof DESTINATION share/fuseproof/python PATTERN __pycache__ EXCLUDE
  PATTERN *.def EXCLUDE)
# In the repository the package has only links to the operator tables.
install(FILES compiler/ir/ops.def compiler/ir/derived.def DESTINATION share/fuseproof/python/fuseproof)

# The manual comes with the files that it links to or runs, each at its place in the repository.
set(manual ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${manual})
install(DIRECTORY docs examples corpus DESTINATION ${manual} USE_SOURCE_PERMISSIONS
  PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)
install(PROGRAMS fuzz/outside/example_worker.py DESTINATION ${manual}/fuzz/outside)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fuseproof project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds and rules out silent wrong results in tensor compilers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# cuda-host compiles kernels as it runs. The others are for projects that link the library.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | c++-compiler")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libz3-dev, libfmt-dev, nlohmann-json3-dev, libboost-context-dev, pkg-config")
include(CPack)
