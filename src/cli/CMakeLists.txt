file(GLOB sources CONFIGURE_DEPENDS *.cpp)

# The command carries the ONNX importer's source, so it can be moved and needs no file beside it.
set(importer "${PROJECT_SOURCE_DIR}/python/arenaplan/_onnx")
set(embed "${PROJECT_SOURCE_DIR}/cmake/embed_importer.cmake")
file(GLOB modules CONFIGURE_DEPENDS "${importer}/*.py")
add_custom_command(OUTPUT importer_source.cpp DEPENDS ${modules} "${embed}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DMODULES=${modules}" -DOUTPUT=importer_source.cpp -P "${embed}")

add_executable(arenaplan_cli ${sources} importer_source.cpp)
add_executable(arenaplan::cli ALIAS arenaplan_cli)
# arenaplan_plan_model() reads ARENAPLAN_BUILT_FOR, to learn whether a cross build can run this.
set_target_properties(arenaplan_cli PROPERTIES EXPORT_NAME cli
  ARENAPLAN_BUILT_FOR "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" EXPORT_PROPERTIES ARENAPLAN_BUILT_FOR
  OUTPUT_NAME arenaplan RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
arenaplan_expose_headers(arenaplan_cli cli)
target_link_libraries(arenaplan_cli PRIVATE
  arenaplan::jobs CLI11::CLI11)
