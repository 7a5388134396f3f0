// libFuzzer's side of the reader that ARENAPLAN_READER names. run.sh says how to run it.

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "fuzz/reader.h"

namespace {

const arenaplan::fuzz::Reader& reader = arenaplan::fuzz::ARENAPLAN_READER;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose these names.
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

/// Puts the seeds into the corpus, which is the first argument.
int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  if (*count < 2 || !std::filesystem::is_directory((*arguments)[1])) return 0;
  const std::filesystem::path corpus = (*arguments)[1];
  int number = 0;
  for (const std::string& seed : reader.seeds()) {
    std::ofstream(corpus / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
  }
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, capacity);
  arenaplan::fuzz::Dice dice(seed);
  std::string input(data, data + size);
  reader.mutate(input, dice);
  input.resize(std::min(input.size(), capacity));
  std::copy(input.begin(), input.end(), data);
  return input.size();
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  reader.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
