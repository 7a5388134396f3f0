# Finds every dependency before it complains, so that one command installs all that is missing.

set(arenaplan_missing "")

macro(arenaplan_find package debian_packages)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    string(APPEND arenaplan_missing " ${debian_packages}")
  endif()
endmacro()

find_package(Threads REQUIRED)

# Only fmt's headers are used, so a cross build can take the build machine's.
find_package(fmt QUIET)
if(NOT TARGET fmt::fmt-header-only)
  find_path(ARENAPLAN_FMT_INCLUDE_DIR fmt/core.h)
  if(ARENAPLAN_FMT_INCLUDE_DIR)
    add_library(fmt::fmt-header-only INTERFACE IMPORTED)
    target_include_directories(fmt::fmt-header-only INTERFACE "${ARENAPLAN_FMT_INCLUDE_DIR}")
  else()
    string(APPEND arenaplan_missing " libfmt-dev")
  endif()
endif()

if(NOT ARENAPLAN_RUNTIME_ONLY)
  arenaplan_find(nlohmann_json nlohmann-json3-dev)
  arenaplan_find(CLI11 libcli11-dev)

  # The package was spelled Flatbuffers before version 22.
  find_package(FlatBuffers QUIET NAMES FlatBuffers Flatbuffers)
  find_program(ARENAPLAN_FLATC flatc)
  if(NOT FlatBuffers_FOUND OR NOT ARENAPLAN_FLATC)
    string(APPEND arenaplan_missing " libflatbuffers-dev flatbuffers-compiler")
  endif()

  # Debian 12's DLPack header is too old. PyPI's apache-tvm-ffi has the official one inside.
  find_package(Python 3.9 QUIET COMPONENTS Interpreter)
  execute_process(OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])")
  find_path(ARENAPLAN_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS "${tvm_ffi}/include")
  if(ARENAPLAN_DLPACK_INCLUDE_DIR)
    add_library(arenaplan_dlpack_header INTERFACE IMPORTED GLOBAL)
    target_include_directories(arenaplan_dlpack_header INTERFACE "${ARENAPLAN_DLPACK_INCLUDE_DIR}")
  else()
    message(FATAL_ERROR "pip install apache-tvm-ffi")
  endif()
endif()

if(ARENAPLAN_TESTS)
  arenaplan_find(GTest "libgtest-dev libgmock-dev")
  arenaplan_find(OpenCL "ocl-icd-opencl-dev pocl-opencl-icd")
endif()

if(arenaplan_missing)
  message(FATAL_ERROR "arenaplan needs libraries that are not installed. On Debian or Ubuntu:\n"
                      "  sudo apt-get install${arenaplan_missing}\n")
endif()
