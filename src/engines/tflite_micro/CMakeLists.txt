# Two targets, so that proving a model does not link the solver.

set(generated "${CMAKE_CURRENT_BINARY_DIR}/tflite_generated.h")
add_custom_command(OUTPUT "${generated}"
  COMMAND "${ARENAPLAN_FLATC}" --cpp -o "${CMAKE_CURRENT_BINARY_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/tflite.fbs"
  DEPENDS tflite.fbs VERBATIM)

arenaplan_layer(tflite_micro_reader FOLDER engines/tflite_micro
  SOURCES target.cpp check_model.cpp graph.cpp kernels.cpp layout.cpp opcode.cpp overlap_rules.cpp aliases.cpp copies.cpp scratch.cpp shifts.cpp read.cpp read_options.cpp
          schedule.cpp shapes.cpp tail.cpp kernel_data.cpp kernel_table.cpp wire.cpp write.cpp
          front.cpp read_constants.cpp target_record.cpp write_draft.cpp write_operators.cpp "${generated}"
  USES check HEADER_LIBRARIES flatbuffers::flatbuffers)
target_include_directories(arenaplan_tflite_micro_reader SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
# Its locale support is all that would need FlatBuffers' compiled library.
target_compile_definitions(arenaplan_tflite_micro_reader PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)

arenaplan_layer(tflite_micro FOLDER engines/tflite_micro SOURCES place.cpp trial.cpp plan_model.cpp savings.cpp rewrite/draft.cpp rewrite/fold.cpp
  USES tflite_micro_reader planner)
target_sources(arenaplan_tflite_micro PRIVATE
  rewrite/bands.cpp rewrite/catalogue.cpp rewrite/cost.cpp rewrite/demand.cpp rewrite/layer.cpp
  rewrite/network.cpp rewrite/rewrite.cpp rewrite/routes.cpp rewrite/starting_points.cpp)
