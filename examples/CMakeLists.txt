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
