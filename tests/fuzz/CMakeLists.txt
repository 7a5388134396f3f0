# The fuzz preset makes a libFuzzer program of each reader. Any other makes one seeded test of all.

foreach(schema IN ITEMS tflite_micro/file/tflite executorch/file/pte)
  cmake_path(GET schema FILENAME name)
  set(source "${PROJECT_SOURCE_DIR}/src/engines/${schema}.fbs")
  add_custom_command(OUTPUT ${name}.bfbs DEPENDS "${source}" VERBATIM
    COMMAND "${ARENAPLAN_FLATC}" --binary --schema -o "${CMAKE_CURRENT_BINARY_DIR}" "${source}")
endforeach()

add_library(fuzz_support STATIC flatbuffer.cpp mutate.cpp properties.cpp tflite.bfbs pte.bfbs)
arenaplan_unity(fuzz_support)
target_include_directories(fuzz_support PUBLIC "${PROJECT_SOURCE_DIR}/tests")
target_compile_definitions(fuzz_support PUBLIC
  ARENAPLAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}" ARENAPLAN_SCHEMAS_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(fuzz_support PUBLIC arenaplan::check arenaplan::pack flatbuffers::flatbuffers)

if(NOT ARENAPLAN_SANITIZE MATCHES fuzzer)
  arenaplan_tests(fuzz FOLDER fuzz/seeded USES formats share tflite_micro executorch LIBRARIES fuzz_support
    SOURCES c_array.cpp json.cpp pte.cpp socket.cpp table.cpp tflite.cpp
    ../engines/executorch/encode.cpp ../engines/tflite_micro/sketch.cpp)
  target_include_directories(fuzz_tests SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/src/engines/executorch")

  # Nothing links this. It tells clang-tidy how the file is compiled.
  add_library(fuzz_main OBJECT main.cpp)
  target_link_libraries(fuzz_main PRIVATE fuzz_support)
  target_compile_definitions(fuzz_main PRIVATE ARENAPLAN_READER=table_reader)
  return()
endif()

# The mutators' own branches are nothing to explore.
target_compile_options(fuzz_support PRIVATE -fno-sanitize=fuzzer-no-link)

function(arenaplan_fuzzer reader)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_executable(fuzz_${reader} main.cpp ${arg_SOURCES})
  list(TRANSFORM arg_USES PREPEND arenaplan::)
  target_link_libraries(fuzz_${reader} PRIVATE fuzz_support ${arg_USES})
  set_property(TARGET fuzz_${reader} PROPERTY COMPILE_DEFINITIONS ARENAPLAN_READER=${reader}_reader)
  target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endfunction()

arenaplan_fuzzer(table SOURCES table.cpp USES formats)
arenaplan_fuzzer(graph SOURCES json.cpp USES formats planner)
arenaplan_fuzzer(plan SOURCES json.cpp USES formats planner)
arenaplan_fuzzer(replay SOURCES json.cpp USES formats planner)
arenaplan_fuzzer(tflite SOURCES tflite.cpp ../engines/tflite_micro/sketch.cpp USES tflite_micro)
arenaplan_fuzzer(c_array SOURCES c_array.cpp USES formats)
arenaplan_fuzzer(pte SOURCES pte.cpp ../engines/executorch/encode.cpp USES executorch)
target_include_directories(fuzz_pte SYSTEM PRIVATE "${PROJECT_BINARY_DIR}/src/engines/executorch")
arenaplan_fuzzer(socket SOURCES socket.cpp USES share)
