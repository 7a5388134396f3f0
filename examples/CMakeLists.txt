# The examples are built with the tests, which run them.

function(arenaplan_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

arenaplan_example(two_devices arenaplan::planner arenaplan::runtime OpenCL::OpenCL)
arenaplan_example(two_processes arenaplan::share)
if(ARENAPLAN_RUNTIME_ONLY)
  return()
endif()

add_custom_command(OUTPUT two_streams.h
  COMMAND arenaplan_cli plan "${CMAKE_CURRENT_SOURCE_DIR}/two_streams.json" -o two_streams.h
  DEPENDS arenaplan_cli two_streams.json)
arenaplan_example(static_arena arenaplan::runtime)
target_sources(static_arena PRIVATE two_streams.h)
target_include_directories(static_arena SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(plan_in_c plan_in_c.c)
set_target_properties(plan_in_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(plan_in_c PRIVATE arenaplan::capi)

# firmware/ is a project of its own. Its program is also built here, so that lint can read it.
arenaplan_plan_model(net MODEL demo/shapes.tflite OUTPUTS net.h)
add_executable(firmware firmware/main.c)
target_link_libraries(firmware PRIVATE net)
