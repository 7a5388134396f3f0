#include <array>
#include <limits>
#include <vector>

#include "arenaplan/core/bytes.h"
#include "arenaplan/core/device.h"
#include "arenaplan/core/dtype.h"
#include "core/text.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

constexpr Bytes largest = std::numeric_limits<Bytes>::max();

TEST(ByteArithmetic, OverflowAndNegativeOperandsGiveNoValue) {
  EXPECT_EQ(checked_add(largest - 1, 1), largest);
  EXPECT_FALSE(checked_add(largest, 1));
  EXPECT_FALSE(checked_add(-1, 5));
  EXPECT_EQ(checked_multiply(largest, 0), 0);
  EXPECT_EQ(checked_multiply(Bytes{1} << 31, Bytes{1} << 31), Bytes{1} << 62);
  EXPECT_FALSE(checked_multiply(Bytes{1} << 32, Bytes{1} << 31));
}

TEST(ByteArithmetic, AlignUpTakesAnyPositiveAlignment) {
  EXPECT_EQ(align_up(0, 64), 0);
  EXPECT_EQ(align_up(65, 64), 128);
  EXPECT_EQ(align_up(13, 12), 24);
  EXPECT_EQ(align_up(24, 12), 24);
  EXPECT_EQ(align_up(-13, 12), -12);
}

TEST(Devices, NoIndexMeansZero) {
  EXPECT_EQ(must(parse_device("cuda")), must(parse_device("cuda:0")));
  EXPECT_EQ(to_string(must(parse_device("cuda"))), "cuda:0");
  EXPECT_EQ(to_string(must(parse_device("cpu:0"))), "cpu");
  EXPECT_EQ(to_string(must(parse_device("sram:2"))), "sram:2");
}

TEST(Devices, MalformedNamesAreRefused) {
  for (const char* name : {"", ":0", "cuda:", "cuda:-1", "cuda:x", "cuda:0:1", "a b",
                           "cuda:99999999999", "CPU", "Cuda:0"}) {
    EXPECT_TRUE(fails_with(parse_device(name), {"is not a device"})) << name;
  }
}

TEST(DTypes, SubByteElementsArePacked) {
  EXPECT_EQ(must(dense_bytes(std::vector<std::int64_t>{3, 3}, must(parse_dtype("int4")))), 5);
  EXPECT_EQ(must(dense_bytes({}, must(parse_dtype("complex128")))), 16);
}

TEST(DTypes, AnEmptyTensorHasNoBytesHoweverLargeItsOtherDimensions) {
  EXPECT_EQ(must(dense_bytes(std::vector<std::int64_t>{largest, largest, 0}, DType{})), 0);
}

TEST(DTypes, BadShapesAndNamesAreRefused) {
  EXPECT_TRUE(fails_with(dense_bytes(std::vector<std::int64_t>{2, -1}, DType{}), {"dimension 1"}));
  EXPECT_TRUE(fails_with(dense_bytes(std::vector<std::int64_t>{largest}, DType{}), {"overflows"}));
  EXPECT_TRUE(fails_with(parse_dtype("flaot32"), {"did you mean 'float32'"}));
  EXPECT_TRUE(fails_with(parse_dtype("float"), {"as in float32"}));
}

TEST(Text, ANameCannotDriveTheTerminal) {
  EXPECT_EQ(printable("a\x1b[2Jb\n"), "a\\x1b[2Jb\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
  EXPECT_EQ(printable("größe\xff"), "größe\\xff");
  EXPECT_EQ(printable("a\u200b\u200f"), "a\\xe2\\x80\\x8b\\xe2\\x80\\x8f");
  EXPECT_LT(printable(std::string(100'000, 'x')).size(), 500U);
}

TEST(Text, DigitsAreGroupedInThrees) {
  EXPECT_EQ(with_commas(999), "999");
  EXPECT_EQ(with_commas(1048576), "1,048,576");
  EXPECT_EQ(with_commas(-100000), "-100,000");
}

TEST(Text, OnlyANearWordIsSuggested) {
  constexpr std::array<std::string_view, 3> keys{"bytes", "device", "alignment"};
  EXPECT_EQ(nearest("byets", keys), "bytes");
  EXPECT_EQ(nearest("Alignement", keys), "alignment");
  EXPECT_FALSE(nearest("colour", keys));
}

}  // namespace
}  // namespace arenaplan::test
