cmake_minimum_required(VERSION 3.25)
project(firmware C)

find_package(arenaplan 0.1 REQUIRED COMPONENTS cli)

set(MODEL "${CMAKE_CURRENT_SOURCE_DIR}/../demo/shapes.tflite" CACHE FILEPATH "The model")
set(ARENA_CAPACITY 64KiB CACHE STRING "The RAM that the board has for the arena")
arenaplan_plan_model(net
  MODEL "${MODEL}" OUTPUTS net.tflite net.h net.json CAPACITY "${ARENA_CAPACITY}")

add_executable(firmware main.c)
target_link_libraries(firmware PRIVATE net)
