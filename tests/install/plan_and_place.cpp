// A user of the installed libraries: plans the model that it is given, and places the plan.

#include <arenaplan/engines/tflite_micro/plan_model.h>
#include <arenaplan/memory/backends.h>
#include <arenaplan/runtime/program_memory.h>

#include <fstream>
#include <iostream>
#include <sstream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::ostringstream file;
  file << std::ifstream(argv[1], std::ios::binary).rdbuf();
  const auto devices = arenaplan::system_devices();
  const auto planned = arenaplan::tflite_micro::plan_model(file.str());
  if (!planned || !devices || !arenaplan::ProgramMemory::create(planned->plan, *devices)) return 1;
  std::cout << planned->head_bytes << '\n';
}
