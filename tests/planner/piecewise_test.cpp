#include <gtest/gtest.h>

#include <string>

#include "planner/proved.h"

namespace arenaplan::test {
namespace {

/// 'x' is read through four views, and each is copied to a part of 'y', by way of 'via' if that has
/// any bytes.
MethodBuilder banded_copy(bool piecewise, Bytes via = 0) {
  MethodBuilder m;
  m.tensor("x", 1024, Role::input).overwritable = true;
  m.tensor("y", 1024, Role::output);
  for (TensorSpec& owner : m.method.tensors) owner.piecewise = piecewise;
  for (const int band : {0, 1, 2, 3}) {
    const std::string n = std::to_string(band);
    m.view("x" + n, 256, "x", Bytes{256} * band);
    m.op("slice" + n, {"x"}, {"x" + n});
  }
  for (const int band : {0, 1, 2, 3}) {
    const std::string n = std::to_string(band);
    m.part("y" + n, 256, "y", Bytes{256} * band);
    if (via > 0) {
      m.tensor("via" + n, via);
      m.op("load" + n, {"x" + n}, {"via" + n});
    }
    m.op("store" + n, {(via > 0 ? "via" : "x") + n}, {"y" + n});
  }
  m.op("concatenate", {"y0", "y1", "y2", "y3"}, {"y"});
  return m;
}

TEST(Piecewise, AnOutputLiesOnTheBandsOfItsInputThatAreConsumed) {
  EXPECT_EQ(arena_bytes(banded_copy(false)), 2048);
  EXPECT_EQ(arena_bytes(banded_copy(true)), 1024 + 256);
  EXPECT_EQ(arena_bytes(banded_copy(true, 64)), 1024 + 64);
}

TEST(Piecewise, AnInputThatIsNotOverwritableKeepsAllItsBytes) {
  MethodBuilder m = banded_copy(true);
  m.method.tensors[m.id("x")].overwritable = false;
  EXPECT_EQ(arena_bytes(m), 2048);
}

TEST(Piecewise, OnlyTheBytesOfAnOutputViewLastToTheEnd) {
  MethodBuilder m;
  m.tensor("all", 1024).piecewise = true;
  m.view("kept", 64, "all").role = Role::output;
  m.tensor("later", 960);
  m.op("fill", {}, {"all"});
  m.op("next", {"kept"}, {"later"});
  EXPECT_EQ(arena_bytes(m), 1024);
}

TEST(Piecewise, AConsentBetweenTheLastViewAndTheFirstPartIsUsed) {
  MethodBuilder m;
  m.tensor("x", 1024).piecewise = true;
  m.tensor("y", 1024, Role::output).piecewise = true;
  m.view("most", 896, "x", 128);
  m.part("head", 896, "y", 0);
  m.part("tail", 128, "y", 896);
  m.op("fill", {}, {"x"});
  m.op("shift", {"most"}, {"head"}).may_overwrite = {{m.id("most"), m.id("head"), 128}};
  m.op("finish", {"head"}, {"tail"});
  EXPECT_EQ(arena_bytes(m), 1024);
}

TEST(Piecewise, BytesThatNothingUsesStillKeepOffState) {
  MethodBuilder m;
  m.tensor("state", 64, Role::state);
  m.tensor("holey", 192).piecewise = true;
  m.part("low", 64, "holey", 0);
  m.part("high", 64, "holey", 128);
  m.op("first", {"state"}, {"low"});
  m.op("second", {"state"}, {"high"});
  EXPECT_EQ(arena_bytes(m), 256);
}

TEST(Piecewise, TheOwnerCountsAsWholeInAnArenaThatAnotherMethodUsesOnTwoStreams) {
  MethodBuilder other("other");
  other.tensor("a", 64);
  other.tensor("b", 64);
  other.op("left", {}, {"a"}, "one");
  other.op("right", {}, {"b"}, "two");
  EXPECT_EQ(proved(Graph{{banded_copy(true).method, other.method}}).arenas.at(0).bytes, 2048);
}

TEST(Piecewise, TheGapsOfALaterMethodLieInItsOwnTime) {
  Graph graph{{banded_copy(true, 64).method, banded_copy(true).method}};
  graph.methods[1].name = "second";
  EXPECT_EQ(proved(graph).arenas.at(0).bytes, 1024 + 256);
}

}  // namespace
}  // namespace arenaplan::test
