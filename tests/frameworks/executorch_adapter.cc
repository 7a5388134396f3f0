// Runs a program in ExecuTorch on arenas of ours. test_executorch_memory.py builds it.
//
// Usage: adapter PROGRAM.pte METHOD...  Each call gets one input of 4 x 8 floats, 0, 1/32, 2/32...,
// and prints where its first output lies, and then that output.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>

#include "arenaplan/engines/executorch/planned_memory.h"
#include "arenaplan/memory/backends.h"

namespace {

using arenaplan::executorch::PlannedMemory;

[[noreturn]] void fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(1);
}

template <class T>
T must(arenaplan::Result<T> result) {
  if (!result) fail(result.error().message);
  return std::move(*result);
}

struct Placed {
  PlannedMemory memory;
  arenaplan::Region first_arena;
};

/// The ProgramMemory is gone when this returns, so the adapter alone keeps the arenas.
std::map<std::string, Placed> place(const char* path, const std::vector<std::string>& methods) {
  std::ifstream stream(path, std::ios::binary);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  arenaplan::DeviceRegistry devices = must(arenaplan::system_devices());
  if (!devices.map({"cuda", 0}, {"opencl", 0})) fail("cannot map cuda:0");
  const auto memory = must(arenaplan::executorch::create_memory(file, devices));
  std::map<std::string, Placed> placed;
  for (const std::string& name : methods) {
    placed.emplace(name, Placed{must(PlannedMemory::create(memory, name)),
                                must(memory.arena(must(memory.method_index(name)), 0)).region()});
  }
  return placed;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> calls(argv + 2, argv + argc);
  const std::map<std::string, Placed> placed = place(argv[1], calls);

  executorch::extension::Module module(argv[1]);
  constexpr auto ok = executorch::runtime::Error::Ok;
  if (module.load(executorch::runtime::Program::Verification::InternalConsistency) != ok) {
    fail("cannot load the program");
  }
  for (const auto& [name, method] : placed) {
    if (module.load_method(name, method.memory.allocator()) != ok) fail("cannot load " + name);
  }
  for (const std::string& name : calls) {
    std::vector<float> numbers;
    for (int i = 0; i < 32; ++i) numbers.push_back(static_cast<float>(i) / 32);
    const auto input = executorch::extension::make_tensor_ptr({4, 8}, numbers.data());
    const auto outputs = module.execute(name, input);
    if (!outputs.ok()) fail("cannot run " + name);

    const auto& output = outputs->front().toTensor();
    const auto* const first = static_cast<const char*>(output.const_data_ptr());
    const arenaplan::Region arena = placed.at(name).first_arena;
    const auto* const start = static_cast<const char*>(arena.address());
    const bool is_ours = first >= start && first + output.nbytes() <= start + arena.bytes;
    std::printf("%s", is_ours ? "inside" : "outside");
    for (int i = 0; i < output.numel(); ++i)
      std::printf(" %.9g", output.const_data_ptr<float>()[i]);
    std::printf("\n");
  }
}
