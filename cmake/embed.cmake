# arenaplan_embed(target namespace::function pattern)
#
# Compiles the files that match into the target, so that it can be moved and needs nothing beside
# it. `std::string_view function()` gives the stem and the content of each, in the order of their
# names, each with a zero byte after it.
function(arenaplan_embed target function pattern)
  file(GLOB files CONFIGURE_DEPENDS "${pattern}")
  if(NOT files)
    message(FATAL_ERROR "There is nothing to embed at ${pattern}")
  endif()
  string(MAKE_C_IDENTIFIER "${function}" stem)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp")
  add_custom_command(OUTPUT "${output}" DEPENDS ${files} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}" VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DFILES=${files}" "-DFUNCTION=${function}" "-DOUTPUT=${output}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  target_sources(${target} PRIVATE "${output}")
endfunction()

if(NOT CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  return()
endif()

# The build runs the rest as a script.
set(hex "")
foreach(file IN LISTS FILES)
  cmake_path(GET file STEM name)
  string(HEX "${name}" name)
  file(READ "${file}" content HEX)
  string(APPEND hex "${name}00${content}00")
endforeach()
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
string(REPLACE "0x0a," "0x0a,\n" bytes "${bytes}")
string(REGEX MATCH "^(.*)::(.*)$" _ "${FUNCTION}")
file(WRITE "${OUTPUT}" "#include <string_view>
namespace ${CMAKE_MATCH_1} {
std::string_view ${CMAKE_MATCH_2}() {
  static const unsigned char bytes[] = {${bytes}};
  return {reinterpret_cast<const char*>(bytes), sizeof bytes};
}
}
")
