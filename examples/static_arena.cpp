// Firmware's way: the plan is a table in a generated header, and the arena is a static array.

#include <cstdio>

#include "arenaplan/runtime/program_memory.h"
#include "must.h"
#include "two_streams.h"  // arenaplan plan two_streams.json -o two_streams.h

alignas(TWO_STREAMS_ARENA_0_ALIGNMENT) static unsigned char arena[TWO_STREAMS_ARENA_0_BYTES];

int main() {
  const arenaplan::SuppliedMemory supplied{{arena, 0, sizeof arena}};
  const auto memory = must(arenaplan::ProgramMemory::over(two_streams_table, {&supplied, 1}));

  const arenaplan::Tensor scores = must(memory.tensor(0, TWO_STREAMS_FORWARD_SCORES_INDEX));
  std::printf("scores: %d floats at byte %d of %d\n", static_cast<int>(scores.shape()[0]),
              static_cast<int>(static_cast<unsigned char*>(scores.host_data()) - arena),
              static_cast<int>(sizeof arena));
}
