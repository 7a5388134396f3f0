# arenaplan_plan_model(<name> MODEL <file> OUTPUTS <file>... [CAPACITY <size>...] [OPTIONS <flag>...])
#
# Plans MODEL as a step of the build, which fails if the plan is refused or does not fit. <name> is
# a library to link: it orders the step first, and puts the outputs' folders on the include path.
# For a .tflite model, CAPACITY is for the whole arena that the firmware declares.
# A relative MODEL is in the current source folder, and relative OUTPUTS in the current binary one.

include_guard(GLOBAL)

# Sets `out` to a command that the build machine can run, as a path or a target.
function(arenaplan_host_command out)
  if(NOT ARENAPLAN_COMMAND AND TARGET arenaplan::cli)
    get_target_property(built_for arenaplan::cli ARENAPLAN_BUILT_FOR)
    if(NOT CMAKE_CROSSCOMPILING OR built_for STREQUAL "${CMAKE_HOST_SYSTEM_NAME}-${CMAKE_HOST_SYSTEM_PROCESSOR}")
      set(${out} arenaplan::cli PARENT_SCOPE)
      return()
    endif()
  endif()
  # PATH alone, since CMake's prefixes hold the programs of the machine that is being built for.
  find_program(ARENAPLAN_COMMAND arenaplan PATHS ENV PATH NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
               DOC "An arenaplan command that runs on the build machine")
  if(NOT ARENAPLAN_COMMAND)
    message(FATAL_ERROR "arenaplan_plan_model needs an arenaplan command that runs on this machine. "
                        "Put one on PATH, or set ARENAPLAN_COMMAND to its full path.")
  endif()
  set(${out} "${ARENAPLAN_COMMAND}" PARENT_SCOPE)
endfunction()

function(arenaplan_plan_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL" "OUTPUTS;CAPACITY;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "arenaplan_plan_model(${name}): unknown argument '${arg_UNPARSED_ARGUMENTS}'")
  endif()
  # An unset variable after CAPACITY must not quietly lift the limit.
  if("CAPACITY" IN_LIST ARGN AND "${arg_CAPACITY}" STREQUAL "")
    message(FATAL_ERROR "arenaplan_plan_model(${name}): CAPACITY has no value")
  endif()
  if(NOT arg_MODEL OR NOT arg_OUTPUTS)
    message(FATAL_ERROR "arenaplan_plan_model(${name}) needs MODEL and OUTPUTS")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL NORMALIZE)

  set(outputs "")
  set(folders "")
  set(flags ${arg_OPTIONS})
  foreach(output IN LISTS arg_OUTPUTS)
    cmake_path(ABSOLUTE_PATH output BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
    if(output STREQUAL arg_MODEL)
      message(FATAL_ERROR "arenaplan_plan_model(${name}): the output ${output} would replace the model")
    endif()
    cmake_path(GET output PARENT_PATH folder)
    list(APPEND outputs "${output}")
    list(APPEND folders "${folder}")
    list(APPEND flags -o "${output}")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(size IN LISTS arg_CAPACITY)
    list(APPEND flags --capacity "${size}")
  endforeach()

  arenaplan_host_command(command)
  add_custom_command(OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E make_directory ${folders}
    COMMAND "${command}" plan "${arg_MODEL}" ${flags}
    DEPENDS "${command}" "${arg_MODEL}" COMMENT "Planning ${name}" VERBATIM)
  add_custom_target(${name}_step ALL DEPENDS ${outputs})
  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_step)
  target_include_directories(${name} INTERFACE ${folders})
endfunction()
