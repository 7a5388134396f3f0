// A short, seeded run of each fuzz target. run.sh makes the long ones.

#include <gtest/gtest.h>

#include <map>

#include "fuzz/mutate.h"
#include "fuzz/properties.h"
#include "support/random.h"

namespace arenaplan::fuzz {
namespace {

struct Subject {
  const char* name;
  const Reader* reader;
  int inputs;
};

std::ostream& operator<<(std::ostream& out, const Subject& subject) { return out << subject.name; }

class Fuzzed : public ::testing::TestWithParam<Subject> {};

INSTANTIATE_TEST_SUITE_P(
    , Fuzzed,
    ::testing::Values(Subject{"Table", &table_reader, 2000}, Subject{"Graph", &graph_reader, 1000},
                      Subject{"Plan", &plan_reader, 1000}, Subject{"Replay", &replay_reader, 1000},
                      Subject{"Tflite", &tflite_reader, 600}, Subject{"Pte", &pte_reader, 1000},
                      Subject{"CArray", &c_array_reader, 2000},
                      Subject{"Socket", &socket_reader, 1000}),
    ::testing::PrintToStringParamName());

TEST_P(Fuzzed, EverySeedIsProvedWrittenAndReadBack) {
  const Reader& reader = *GetParam().reader;
  for (const std::string& seed : reader.seeds()) {
    EXPECT_EQ(reader.run(seed), Reached::end) << ::testing::PrintToString(seed);
  }
}

TEST_P(Fuzzed, ADamagedSeedIsRefusedInPlainWordsOrHandledSoundly) {
  const Reader* const reader = GetParam().reader;
  const int inputs = static_cast<int>(test::seeds(GetParam().inputs));
  const std::vector<std::string> seeds = reader->seeds();
  std::map<Reached, int> counts;
  for (int number = 0; number < inputs; ++number) {
    Dice dice(number);
    std::string input = pick(dice, seeds);
    for (std::size_t changes = 1 + below(dice, 3); changes > 0; --changes) {
      (below(dice, 5) == 0 ? mutate_bytes : reader->mutate)(input, dice);
    }
    // A copy with no room to spare, so that AddressSanitizer sees a read past its end.
    const std::vector<char> exact(input.begin(), input.end());
    ASSERT_NO_THROW(++counts[reader->run({exact.data(), exact.size()})])
        << "input " << number << ": " << ::testing::PrintToString(input);
  }
  // Otherwise the changes are too mild or too wild to show anything.
  EXPECT_GT(counts[Reached::refused], inputs / 20);
  EXPECT_GT(counts[Reached::end], inputs / 20);
}

TEST(Properties, AMessageMustBeUtf8WithNoControlCharacterButALineFeed) {
  EXPECT_NO_THROW(require_readable("'caf\xc3\xa9' \xe2\x86\x92\n  \xf0\x9f\x99\x82"));
  for (const char* message :
       {"", "a\x1b[2J", "a\r", "\x7f", "\xc2\x9b", "\xff", "a\xc3", "\xc1\x81", "\xed\xa0\x80"}) {
    EXPECT_THROW(require_readable(message), std::logic_error) << ::testing::PrintToString(message);
  }
}

}  // namespace
}  // namespace arenaplan::fuzz
