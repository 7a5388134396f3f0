cmake_minimum_required(VERSION 3.25)
project(arenaplan VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Plans, proves, places and shares tensor memory")

option(ARENAPLAN_DEVELOPER "Make warnings errors, and show each layer only the headers that it may use" OFF)
option(ARENAPLAN_TESTS "Build the tests" OFF)
option(ARENAPLAN_BENCHMARKS "Build the benchmarks" OFF)
set(ARENAPLAN_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize= takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(src)
if(ARENAPLAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ARENAPLAN_BENCHMARKS)
  add_subdirectory(bench)
endif()
