# The layers, lowest first. docs/architecture.md says what each is for.

arenaplan_layer(core)
target_compile_definitions(arenaplan_core PRIVATE ARENAPLAN_VERSION="${PROJECT_VERSION}")
arenaplan_layer(model USES core)
arenaplan_layer(pack USES model)
target_link_libraries(arenaplan_pack PRIVATE Threads::Threads)
arenaplan_layer(planner USES pack)
arenaplan_layer(check USES model)
arenaplan_layer(formats USES check HEADER_LIBRARIES nlohmann_json::nlohmann_json)
arenaplan_layer(report USES planner check HEADER_LIBRARIES nlohmann_json::nlohmann_json)
add_subdirectory(engines/tflite_micro)
arenaplan_layer(jobs USES formats report tflite_micro)
add_subdirectory(cli)
