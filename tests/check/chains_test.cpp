// Reuses, mutations and parts, the order of ops, and releases.

#include "check/scene.h"

namespace arenaplan::test {
namespace {

/// An op yields 'old', which the tests go on to read, reuse and mutate.
MethodBuilder with_old() {
  MethodBuilder m;
  m.tensor("old", 128);
  m.op("Make", {}, {"old"});
  return m;
}

Violations judge_old(const MethodBuilder& m) { return judge_at(m, {{"old", 0}}); }

Violations judge_order(const MethodBuilder& m, const Offsets& offsets, const Names& order) {
  MethodPlan plan = place(m, offsets);
  plan.order.clear();
  for (const std::string& name : order) plan.order.push_back(m.op_id(name));
  return judge(m, plan);
}

TEST(Reuse, AReaderOfTheOldContentMustBeOrderedBeforeTheNewWriter) {
  MethodBuilder m = with_old();
  m.view("peek", 32, "old", 16);
  m.reuse("new", 128, "old");
  m.op("Peek", {"peek"}, {}, "side");
  m.op("Replace", {"old"}, {"new"});
  const Violations found = judge_old(m);
  ASSERT_TRUE(refused(found, Kind::unsafe_reuse,
                      {"'peek' (bytes 16..48 of 'old')", "the reuse 'new'", "Peek on stream side",
                       "peek → old", "nothing orders Replace after Peek"}));
  EXPECT_EQ(found[0].ops, (Names{"Peek", "Replace"}));
  m.method.ops.back().after = {m.op_id("Peek")};
  EXPECT_TRUE(accepted(judge_old(m)));
}

TEST(Reuse, ThePlansOrderDecidesWhetherAReaderIsTooLate) {
  MethodBuilder m = with_old();
  m.reuse("new", 128, "old");
  m.op("Replace", {"old"}, {"new"});
  m.op("Read", {"old"}, {});
  EXPECT_TRUE(refused(judge_old(m), Kind::unsafe_reuse,
                      {"'old'", "overwritten by 'new'", "Replace runs before Read"}));
  EXPECT_TRUE(accepted(judge_order(m, {{"old", 0}}, {"Make", "Read", "Replace"})));
}

TEST(Reuse, BytesThatItLeavesAloneCanStillBeRead) {
  for (const Bytes first : {64, 63}) {
    MethodBuilder m = with_old();
    m.view("tail", 64, "old", first);
    m.reuse("new", 64, "old");
    m.op("Replace", {}, {"new"});
    m.op("Read", {"tail"}, {}, "side");
    EXPECT_TRUE(first == 64 ? accepted(judge_old(m))
                            : refused(judge_old(m), Kind::unsafe_reuse, {"bytes 63..64"}));
  }
}

TEST(Reuse, TheOldContentCannotBeWrittenAfterTheNew) {
  MethodBuilder m = with_old();
  m.reuse("new", 128, "old");
  m.op("Replace", {}, {"new"});
  EXPECT_TRUE(refused(judge_order(m, {{"old", 0}}, {"Replace", "Make"}), Kind::unsafe_reuse,
                      {"'old'", "'new'", "Replace runs before Make"}));
}

TEST(Reuse, TwoReusesOfOneTensorMustTakeTurns) {
  MethodBuilder m = with_old();
  m.reuse("first", 128, "old");
  m.reuse("second", 128, "old");
  m.op("First", {}, {"first"});
  m.op("Read", {"first"}, {});
  m.op("Second", {}, {"second"});
  EXPECT_TRUE(accepted(judge_old(m)));
  EXPECT_TRUE(refused(judge_order(m, {{"old", 0}}, {"Make", "First", "Second", "Read"}),
                      Kind::unsafe_reuse, {"'first'", "overwritten by 'second'"}));
}

TEST(Reuse, OneOpCannotYieldTwoReusesOfTheSameBytes) {
  MethodBuilder m = with_old();
  m.reuse("first", 128, "old");
  m.reuse("second", 128, "old");
  m.op("Both", {"old"}, {"first", "second"});
  EXPECT_TRUE(
      refused(judge_old(m), Kind::unsafe_reuse, {"'first'", "'second'", "Both writes both"}));
}

TEST(Reuse, AnOutputKeepsItsContentToTheEnd) {
  MethodBuilder m = with_old();
  m.reuse("new", 128, "old").role = Role::output;
  m.op("Replace", {"old"}, {"new"});
  EXPECT_TRUE(accepted(judge_old(m)));
  m.view("kept", 8, "old").role = Role::output;
  EXPECT_TRUE(refused(judge_old(m), Kind::unsafe_reuse, {"'kept'", "'new'", "until the end"}));
}

TEST(Reuse, AnExternalChainObeysTheSameRules) {
  MethodBuilder m = with_old();
  m.method.tensors[0].external = true;
  m.reuse("new", 128, "old");
  m.op("Replace", {"old"}, {"new"});
  m.op("Read", {"old"}, {}, "side");
  EXPECT_TRUE(refused(judge_at(m, {}), Kind::unsafe_reuse, {"nothing orders Replace after Read"}));
}

TEST(Mutation, ItMustBeOrderedAgainstEveryOtherUseOfItsBytes) {
  MethodBuilder m = with_old();
  m.op("Change", {}, {}).mutates = m.ids({"old"});
  m.op("Read", {"old"}, {}, "side");
  EXPECT_TRUE(refused(judge_old(m), Kind::unordered_write,
                      {"'old'", "mutated by Change on stream default", "Read on stream side"}));
  m.method.ops.back().after = {m.op_id("Change")};
  EXPECT_TRUE(accepted(judge_old(m)));
}

TEST(Mutation, TwoHalvesCanChangeAtOnce) {
  MethodBuilder m = with_old();
  m.view("low", 64, "old", 0);
  m.view("high", 64, "old", 64);
  m.op("Low", {}, {}, "left").mutates = m.ids({"low"});
  m.op("High", {}, {}, "right").mutates = m.ids({"high"});
  EXPECT_TRUE(accepted(judge_old(m)));
  m.method.tensors[m.id("low")].bytes = 65;
  EXPECT_TRUE(refused(judge_old(m), Kind::unordered_write, {"Low", "High", "bytes 64..65"}));
}

TEST(Mutation, ANewOrderLeavesItOnItsSideOfEachReader) {
  MethodBuilder m;
  m.tensor("cache", 128, Role::state);
  m.op("Before_1", {"cache"}, {});
  m.op("Before_2", {"cache"}, {});
  m.op("Change", {}, {}).mutates = m.ids({"cache"});
  m.op("After", {"cache"}, {});
  const Offsets offsets{{"cache", 0}};
  EXPECT_TRUE(accepted(judge_order(m, offsets, {"Before_2", "Before_1", "Change", "After"})));
  EXPECT_TRUE(refused(judge_order(m, offsets, {"Before_1", "Change", "Before_2", "After"}),
                      Kind::broken_order, {"moves Change ahead of Before_2", "'cache'"}));
  EXPECT_TRUE(refused(judge_order(m, offsets, {"Before_1", "Before_2", "After", "Change"}),
                      Kind::broken_order, {"moves After ahead of Change"}));
}

MethodBuilder two_bands() {
  MethodBuilder m;
  m.tensor("whole", 128);
  m.part("low", 64, "whole", 0);
  m.part("high", 64, "whole", 64);
  m.op("Low", {}, {"low"}, "left");
  m.op("High", {}, {"high"}, "right");
  return m;
}

TEST(Parts, AReaderOfAnAssembledTensorWaitsForEveryPart) {
  MethodBuilder m = two_bands();
  m.op("Read", {"whole"}, {});
  EXPECT_TRUE(accepted(judge_at(m, {{"whole", 0}})));
}

TEST(Parts, AReaderOfAYieldedWholeWaitsOnlyForItsProducer) {
  MethodBuilder m = two_bands();
  m.op("Concat", {"low"}, {"whole"});
  EXPECT_TRUE(accepted(judge_at(m, {{"whole", 0}})));
  m.op("Read", {"whole"}, {});
  EXPECT_TRUE(refused(judge_at(m, {{"whole", 0}}), Kind::unordered_write,
                      {"High on stream right", "Read", "bytes 64..128"}));
  m.method.ops[m.op_id("Concat")].inputs = m.ids({"low", "high"});
  EXPECT_TRUE(accepted(judge_at(m, {{"whole", 0}})));
}

TEST(Parts, ANewOrderCannotReadStateAheadOfThePartWrittenIntoIt) {
  MethodBuilder m;
  m.tensor("cache", 128, Role::state);
  m.part("row", 16, "cache", 32);
  m.op("Append", {}, {"row"});
  m.op("Attend", {"cache"}, {});
  EXPECT_TRUE(accepted(judge_at(m, {{"cache", 0}})));
  EXPECT_TRUE(refused(judge_order(m, {{"cache", 0}}, {"Attend", "Append"}), Kind::broken_order,
                      {"moves Attend ahead of Append", "'row'"}));
}

TEST(Order, ItListsEveryOpOnce) {
  MethodBuilder m = with_old();
  m.op("Read", {"old"}, {});
  EXPECT_TRUE(
      refused(judge_order(m, {{"old", 0}}, {"Make"}), Kind::broken_order, {"leaves out Read"}));
  EXPECT_TRUE(refused(judge_order(m, {{"old", 0}}, {"Make", "Read", "Make"}), Kind::broken_order,
                      {"Make", "2 times"}));
}

TEST(Order, AReaderOfAViewComesAfterTheProducerOfItsBase) {
  MethodBuilder m = with_old();
  m.view("peek", 8, "old");
  m.op("Read", {"peek"}, {});
  EXPECT_TRUE(refused(judge_order(m, {{"old", 0}}, {"Read", "Make"}), Kind::broken_order,
                      {"puts Read on stream default before Make", "'peek'"}));
}

TEST(Order, AnOpComesAfterThoseInItsAfter) {
  MethodBuilder m = with_old();
  m.op("Other", {}, {});
  EXPECT_TRUE(accepted(judge_order(m, {{"old", 0}}, {"Other", "Make"})));
  m.method.ops.back().after = {m.op_id("Make")};
  EXPECT_TRUE(refused(judge_order(m, {{"old", 0}}, {"Other", "Make"}), Kind::broken_order,
                      {"Other", "Make", "'after'"}));
}

TEST(Order, WithSeveralStreamsEachKeepsItsOrderAndTheRestMeansNothing) {
  MethodBuilder m = with_old();
  m.op("Other", {}, {});
  m.op("Read", {"old"}, {}, "side");
  EXPECT_TRUE(accepted(judge_order(m, {{"old", 0}}, {"Read", "Make", "Other"})));
  EXPECT_TRUE(refused(judge_order(m, {{"old", 0}}, {"Other", "Make", "Read"}), Kind::broken_order,
                      {"moves Other on stream default ahead of Make"}));
}

class Releases : public ::testing::Test {
 protected:
  Releases() {
    m.view("peek", 8, "old");
    m.op("Direct", {"old", "old"}, {});
    m.op("Through", {}, {}, "side").implicit_inputs = m.ids({"peek"});
  }

  Release release(const std::string& name, const Names& consumers) const {
    Release result{m.id(name)};
    for (const std::string& consumer : consumers) result.consumers.push_back(m.op_id(consumer));
    return result;
  }

  Release right() const { return release("old", {"Through", "Direct"}); }

  Violations judge_releases(const std::vector<Release>& releases) const {
    MethodPlan plan = place(m, {{"old", 0}});
    plan.releases = releases;
    return judge(m, plan);
  }

  MethodBuilder m = with_old();
};

TEST_F(Releases, TheyListEveryReaderOfTheChainInAnyOrder) {
  EXPECT_TRUE(accepted(judge_releases({right()})));
  EXPECT_TRUE(refused(judge_releases({release("old", {"Direct"})}), Kind::early_release,
                      {"'old'", "Through on stream side", "peek → old"}));
  EXPECT_TRUE(refused(judge_releases({release("old", {"Through"})}), Kind::early_release,
                      {"leave out Direct"}));
}

TEST_F(Releases, TheyListNoOtherOpAndNoneTwice) {
  EXPECT_TRUE(refused(judge_releases({release("old", {"Make", "Direct", "Through"})}),
                      Kind::wrong_consumer, {"'old'", "Make", "does not read"}));
  EXPECT_TRUE(refused(judge_releases({release("old", {"Direct", "Through", "Direct"})}),
                      Kind::wrong_consumer, {"Direct", "twice"}));
}

TEST_F(Releases, NoListIsNoClaimButAnEmptyOneLeaks) {
  EXPECT_TRUE(accepted(judge_old(m)));
  EXPECT_TRUE(refused(judge_releases({}), Kind::missing_release, {"'old' is never released"}));
}

TEST_F(Releases, AnExternalTemporaryIsStillReleased) {
  m.method.tensors[0].external = true;
  EXPECT_TRUE(accepted(judge_releases({right()})));
  EXPECT_TRUE(refused(judge_releases({}), Kind::missing_release, {"'old'"}));
}

TEST_F(Releases, AnOwnerIsReleasedOnceByItsOwnName) {
  EXPECT_TRUE(refused(judge_releases({right(), right()}), Kind::double_release, {"'old'"}));
  EXPECT_TRUE(refused(judge_releases({right(), release("peek", {"Through"})}), Kind::double_release,
                      {"as 'old' and as 'peek'"}));
  EXPECT_TRUE(refused(judge_releases({release("peek", {"Direct", "Through"})}),
                      Kind::missing_release, {"'old'", "peek → old"}));
}

TEST_F(Releases, AChainWithAnOutputIsNeverReleased) {
  m.method.tensors[m.id("peek")].role = Role::output;
  EXPECT_TRUE(accepted(judge_releases({})));
  EXPECT_TRUE(refused(judge_releases({right()}), Kind::early_release,
                      {"'old' must never be released", "'peek' is an output"}));
}

TEST_F(Releases, NorAreInputsConstantsAndState) {
  m.tensor("kept", 8).external = true;
  for (const Role role : {Role::input, Role::constant, Role::state}) {
    m.method.tensors.back().role = role;
    EXPECT_TRUE(accepted(judge_releases({right()})));
    EXPECT_TRUE(refused(judge_releases({right(), release("kept", {})}), Kind::early_release,
                        {"'kept' must never be released"}));
  }
}

std::string numbered(const char* prefix, int number) { return prefix + std::to_string(number); }

TEST(LargeGraph, ALateReaderAtTheEndOfAHundredThousandLinksIsFound) {
  constexpr int links = 100'000;
  MethodBuilder m;
  m.tensor("t0", 64);
  m.tensor("other", 64);
  m.op("op0", {}, {"t0"});
  for (int i = 1; i <= links; ++i) {
    const std::string base = numbered("t", i - 1);
    const std::string name = numbered("t", i);
    (i % 2 == 0 ? m.view(name, 64, base) : m.reuse(name, 64, base)).alignment = 1;
    m.op(numbered("op", i), {base}, {name});
  }
  m.op("Read", {numbered("t", links)}, {}, "side");
  m.op("Other", {}, {"other"});
  EXPECT_TRUE(refused(judge_at(m, {{"t0", 0}, {"other", 0}}), Kind::overlap,
                      {"t100000 → t99999 → t99998 → (99,995 more) → t2 → t1 → t0",
                       "nothing orders Other after Read"}));
}

TEST(LargeGraph, AHundredThousandOpsOnEightStreamsShareOneWideTensor) {
  constexpr int parts = 50'000;
  MethodBuilder m;
  m.tensor("whole", 2 * parts);
  for (int i = 0; i < parts; ++i) {
    m.part(numbered("part", i), 1, "whole", 2 * i);
    m.op(numbered("write", i), {}, {numbered("part", i)}, numbered("s", i % 8));
  }
  for (int i = 0; i < parts; ++i) m.op(numbered("read", i), {"whole"}, {}, numbered("s", i % 8));
  EXPECT_TRUE(accepted(judge_at(m, {{"whole", 0}})));
}

TEST(LargeGraph, TheListOfViolationsStopsAtItsLimit) {
  MethodBuilder m;
  Offsets offsets;
  for (int i = 0; i < 1000; ++i) {
    m.tensor(numbered("x", i), 64, Role::input);
    offsets[numbered("x", i)] = 0;
  }
  EXPECT_EQ(judge_at(m, offsets).size(), max_violations);
}

TEST(Messages, ANameCannotSteerTheTerminal) {
  MethodBuilder m;
  m.tensor("a\x1b[2J", 64);
  m.tensor("b", 64);
  m.op("A\n", {}, {"a\x1b[2J", "b"}, "s\r");
  const Violations found = judge_at(m, {{"a\x1b[2J", 0}, {"b", 0}});
  ASSERT_TRUE(refused(found, Kind::overlap, {"a\\x1b[2J", "A\\x0a on stream s\\x0d"}));
  EXPECT_EQ(found[0].message.find_first_of("\x1b\r"), std::string::npos);
}

}  // namespace
}  // namespace arenaplan::test
