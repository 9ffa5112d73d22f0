# What `cmake --install` puts in place, and the packages that `cpack` makes of it.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fovea)

install(TARGETS fovea fovea_static EXPORT fovea)
install(DIRECTORY include/fovea TYPE INCLUDE)
if(FOVEA_PROGRAMS)
  install(TARGETS fovea_program)
  # The converter finds the program from its own folder.
  set(tools_folder ${CMAKE_INSTALL_DATADIR}/fovea/tools)
  file(RELATIVE_PATH program_from_tools ${CMAKE_INSTALL_FULL_DATADIR}/fovea/tools/fovea_torch
       ${CMAKE_INSTALL_FULL_BINDIR}/fovea)
  file(WRITE ${PROJECT_BINARY_DIR}/program_path.txt "${program_from_tools}\n")
  install(PROGRAMS tools/from_torch.py DESTINATION ${tools_folder})
  install(DIRECTORY tools/fovea_torch DESTINATION ${tools_folder} PATTERN __pycache__ EXCLUDE)
  install(FILES ${PROJECT_BINARY_DIR}/program_path.txt DESTINATION ${tools_folder}/fovea_torch)
endif()
foreach(model ${fovea_ready_models})
  install(FILES serialized/${model}.json DESTINATION ${fovea_models_folder})
endforeach()
# The manual, and all that it links to, laid out as in the source.
install(FILES README.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs examples include TYPE DOC)
install(FILES tests/gpu/users_layer.c DESTINATION ${CMAKE_INSTALL_DOCDIR}/tests/gpu)
install(FILES tests/package/binding.py DESTINATION ${CMAKE_INSTALL_DOCDIR}/tests/package)

install(EXPORT fovea NAMESPACE fovea:: FILE fovea-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/fovea-config.cmake.in fovea-config.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS fovea_models_folder)
write_basic_package_version_file(fovea-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/fovea-config.cmake ${PROJECT_BINARY_DIR}/fovea-config-version.cmake
        DESTINATION ${package_folder})

# Its paths start from the file's own folder, so that an installation can be moved.
file(RELATIVE_PATH pc_includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH pc_data ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_DATADIR})
list(JOIN fovea_dependency_names " -l" pc_dependencies)
configure_file(cmake/fovea.pc.in fovea.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fovea.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(fovea_is_top_level)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The Fovea project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Deep-learning layers for C programs")
  set(CPACK_PACKAGE_DESCRIPTION "The libraries, their headers, the program fovea and the ready models.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # this also has ldconfig run
  include(CPack)
endif()
