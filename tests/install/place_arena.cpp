// A user of the runtime alone: places an arena that another planner sized.

#include <arenaplan/memory/backends.h>
#include <arenaplan/runtime/program_memory.h>

#include <cstdio>

int main() {
  const arenaplan::MethodArenas method{"forward", {{.bytes = 4096}}};
  const auto devices = arenaplan::system_devices();
  if (!devices) return 1;
  const auto memory = arenaplan::ProgramMemory::create({&method, 1}, *devices);
  if (!memory) return 1;
  const auto arena = memory->arena(0, 0);
  if (!arena) return 1;
  std::printf("%d bytes\n", static_cast<int>(arena->shape()[0]));
}
