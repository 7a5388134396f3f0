file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(arenaplan_cli ${sources})
set_target_properties(arenaplan_cli PROPERTIES
  OUTPUT_NAME arenaplan RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
arenaplan_expose_headers(arenaplan_cli cli)
target_link_libraries(arenaplan_cli PRIVATE
  arenaplan::jobs CLI11::CLI11)
