# What heap_backends_tests needs beside its own sources.

function(rpcmem_stand_in name)
  add_library(${name} MODULE rpcmem_stand_in/library.cpp)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(heap_backends_tests ${name})
endfunction()

rpcmem_stand_in(rpcmem_stand_in)
foreach(call alloc alloc2 to_fd free)
  rpcmem_stand_in(rpcmem_stand_in_without_${call} WITHOUT_${call})
endforeach()
target_compile_definitions(heap_backends_tests PRIVATE
  ARENAPLAN_STAND_IN_FOLDER="$<TARGET_FILE_DIR:rpcmem_stand_in>")

# So that the tests see each cache sync, and can make one fail.
target_link_options(heap_backends_tests PRIVATE LINKER:--wrap=ioctl)

add_executable(guest_init ../guest/init.cpp)
set_target_properties(guest_init PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
