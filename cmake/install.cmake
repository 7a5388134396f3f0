# What `cmake --install` and CPack lay out. Nothing in it records the prefix, so it can be moved.

if(SKBUILD)
  install(TARGETS arenaplan_cli DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/arenaplan")
set(generated "${PROJECT_BINARY_DIR}/package")

get_property(libraries GLOBAL PROPERTY ARENAPLAN_PUBLIC_LAYERS)
get_property(folders GLOBAL PROPERTY ARENAPLAN_PUBLIC_FOLDERS)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  install(DIRECTORY include/arenaplan/${folder}/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/arenaplan/${folder}")
endforeach()

if(TARGET arenaplan_capi)
  list(APPEND libraries arenaplan_capi)
  install(FILES include/arenaplan/arenaplan.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/arenaplan")
  file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(cmake/arenaplan.pc.in "${generated}/arenaplan.pc" @ONLY)
  install(FILES "${generated}/arenaplan.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
install(TARGETS ${libraries} EXPORT arenaplan-libraries INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT arenaplan-libraries NAMESPACE arenaplan:: DESTINATION "${package_dir}")

if(TARGET arenaplan_cli)
  install(TARGETS arenaplan_cli EXPORT arenaplan-command)
  install(EXPORT arenaplan-command NAMESPACE arenaplan:: DESTINATION "${package_dir}")
endif()

configure_package_config_file(cmake/arenaplan-config.cmake.in "${generated}/arenaplan-config.cmake"
  INSTALL_DESTINATION "${package_dir}" NO_SET_AND_CHECK_MACRO)
# The config file compares the size of a pointer itself, and only if a library is wanted.
write_basic_package_version_file("${generated}/arenaplan-config-version.cmake"
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES "${generated}/arenaplan-config.cmake" "${generated}/arenaplan-config-version.cmake"
              cmake/plan_model.cmake DESTINATION "${package_dir}")
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/arenaplan" RENAME copyright)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The arenaplan project" CACHE STRING "The Debian package's Maintainer")
  set(CPACK_PACKAGE_DESCRIPTION "The command, the C and C++ libraries, their headers and the CMake package.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
      OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
