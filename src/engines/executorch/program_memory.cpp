#include "arenaplan/engines/executorch/program_memory.h"

#include "core/out_of_memory.h"
#include "core/try.h"
#include "engines/executorch/program.h"
#include "engines/executorch/sharing.h"

namespace arenaplan::executorch {

Result<std::vector<MethodArenas>> read_arenas(std::string_view file, ArenaSharing sharing) {
  return catching_bad_alloc([&]() -> Result<std::vector<MethodArenas>> {
    ARENAPLAN_ASSIGN(const Program program, read_program(file));
    if (sharing == ArenaSharing::between_methods) ARENAPLAN_TRY(validate_sharing(program));
    std::vector<MethodArenas> methods;
    for (const Method& method : program.methods) {
      methods.push_back({method.name, {}});
      for (const PlannedBuffer& buffer : std::span(method.buffers).subspan(1)) {
        methods.back().arenas.push_back({buffer.device, buffer.bytes});
      }
    }
    return methods;
  });
}

Result<ProgramMemory> create_memory(std::string_view file, const DeviceRegistry& devices,
                                    ArenaSharing sharing) {
  ARENAPLAN_ASSIGN(const std::vector<MethodArenas> methods, read_arenas(file, sharing));
  return ProgramMemory::create(methods, devices, sharing);
}

}  // namespace arenaplan::executorch
