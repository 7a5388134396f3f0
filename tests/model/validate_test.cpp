#include "arenaplan/model/graph.h"
#include "arenaplan/model/plan.h"
#include "arenaplan/model/problem.h"
#include "support/method_builder.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

class GraphRules : public ::testing::Test {
 protected:
  GraphRules() {
    m.tensor("x", 64, Role::input);
    m.tensor("w", 64, Role::constant);
    m.tensor("a", 64);
    m.op("first", {"x", "w"}, {"a"});
  }

  ::testing::AssertionResult refused(std::initializer_list<std::string_view> words) const {
    return fails_with(validate(m.graph()), words);
  }

  MethodBuilder m;
};

TEST_F(GraphRules, AWellFormedGraphIsAccepted) {
  EXPECT_TRUE(succeeds(validate(m.graph())));
  EXPECT_TRUE(succeeds(validate(cross_stream_method().graph())));
  EXPECT_TRUE(succeeds(validate(Graph{})));
}

TEST_F(GraphRules, NamesAreDistinct) {
  EXPECT_TRUE(fails_with(validate(Graph{{m.method, m.method}}), {"two methods", "'forward'"}));
  m.op("first", {}, {});
  EXPECT_TRUE(refused({"two ops", "'first'"}));
  m.tensor("a", 1);
  EXPECT_TRUE(refused({"two tensors", "'a'"}));
}

TEST_F(GraphRules, NoNameHasAZeroByte) {
  m.op("last", {}, {});
  Method& method = m.method;
  for (std::string* name : {&method.name, &method.tensors[0].name, &method.ops.back().name,
                            &method.ops.back().stream}) {
    name->push_back('\0');
    EXPECT_TRUE(refused({"\\x00'", "zero byte"}));
    name->pop_back();
  }
}

TEST_F(GraphRules, SizesAreNeitherNegativeNorOverflowing) {
  m.tensor("b", -1);
  EXPECT_TRUE(refused({"method 'forward'", "tensor 'b'", "negative"}));
  m.method.tensors.back().bytes = max_bytes + 1;
  EXPECT_TRUE(refused({"'b'", "overflows"}));
  m.method.tensors.back().bytes = max_bytes / 2;
  m.tensor("c", max_bytes / 2);
  EXPECT_TRUE(refused({"'c'", "in all"}));
}

TEST_F(GraphRules, AnAlignmentIsAPowerOfTwoAndAPinIsAligned) {
  m.tensor("b", 8).alignment = 48;
  EXPECT_TRUE(refused({"'b'", "48", "power of two"}));
  m.method.tensors.back().alignment = 16;
  m.method.tensors.back().pinned_offset = 24;
  EXPECT_TRUE(refused({"'b'", "24", "16"}));
}

TEST_F(GraphRules, IdsExist) {
  m.op("second", {}, {}).after = {9};
  EXPECT_TRUE(refused({"'second'", "op 9"}));
  m.method.ops.back().mutates = {7};
  EXPECT_TRUE(refused({"'second'", "tensor 7"}));
}

TEST_F(GraphRules, TwoProducersAreBothNamed) {
  m.op("second", {}, {"a"});
  EXPECT_TRUE(refused({"'a'", "two producers", "'first'", "'second'"}));
}

TEST_F(GraphRules, WhatIsReadHasBeenWritten) {
  m.tensor("b", 8);
  m.view("v", 8, "b");
  m.op("second", {"v"}, {});
  EXPECT_TRUE(refused({"'second'", "'v'", "no op yields"}));
}

TEST_F(GraphRules, AnOutputHasAProducer) {
  m.tensor("y", 8, Role::output);
  EXPECT_TRUE(refused({"'y'", "no op yields"}));
}

TEST_F(GraphRules, AnInputHasNoProducer) {
  m.op("second", {}, {"x"});
  EXPECT_TRUE(refused({"'x'", "an input", "'second'"}));
}

TEST_F(GraphRules, ACycleOfAliasesNamesItsTensorsAndNoOthers) {
  m.tensor("leads_in", 8).alias = Alias{Alias::Kind::view, 4, 0};
  m.tensor("p", 8).alias = Alias{Alias::Kind::view, 5, 0};
  m.reuse("q", 8, "p");
  EXPECT_TRUE(refused({"cycle", ": 'p' → 'q' → 'p'"}));
}

TEST_F(GraphRules, ATensorCannotViewItself) {
  m.tensor("p", 8).alias = Alias{Alias::Kind::view, 3, 0};
  EXPECT_TRUE(refused({"cycle", "'p' → 'p'"}));
}

TEST_F(GraphRules, ACycleThroughStreamsAndAfterNamesItsOps) {
  m.op("second", {"a"}, {}, "other");
  m.method.ops[0].after = {m.op_id("second")};
  EXPECT_TRUE(refused({"cycle", "op 'first' → op 'second' → tensor 'a' → op 'first'"}));
}

TEST_F(GraphRules, AReaderListedBeforeItsProducerOnOneStreamIsACycle) {
  m.tensor("b", 8);
  m.op("reader", {"b"}, {});
  m.op("writer", {}, {"b"});
  EXPECT_TRUE(refused({"cycle", "'reader'", "'writer'"}));
  m.method.ops.back().stream = "other";
  EXPECT_TRUE(succeeds(validate(m.graph())));
}

TEST_F(GraphRules, AnAliasLiesInsideItsBase) {
  m.view("v", 32, "a", 33);
  EXPECT_TRUE(refused({"'v'", "33..65", "'a'"}));
}

TEST_F(GraphRules, PartsDoNotOverlap) {
  m.tensor("whole", 64);
  m.part("low", 33, "whole", 0);
  m.part("high", 32, "whole", 32);
  m.op("second", {}, {"low", "high"});
  EXPECT_TRUE(refused({"'low'", "'high'", "'whole'"}));
}

TEST_F(GraphRules, AConstantIsNotReusedEvenThroughAView) {
  m.view("v", 8, "w");
  m.reuse("r", 8, "v");
  m.op("second", {}, {"r"});
  EXPECT_TRUE(refused({"'r'", "reuses the constant 'w'"}));
}

TEST_F(GraphRules, AConstantIsNotMutated) {
  m.op("second", {}, {}).mutates = m.ids({"w"});
  EXPECT_TRUE(refused({"'second'", "constant 'w'"}));
}

TEST_F(GraphRules, AnInputIsReusedOnlyIfOverwritable) {
  m.view("v", 8, "x");
  m.reuse("r", 8, "v");
  m.op("second", {}, {"r"});
  EXPECT_TRUE(refused({"'r'", "'x'", "not overwritable"}));
  m.method.tensors[m.id("x")].overwritable = true;
  EXPECT_TRUE(succeeds(validate(m.graph())));
}

TEST_F(GraphRules, OnlyAnOwnerIsPiecewise) {
  m.method.tensors[m.id("a")].piecewise = true;
  m.view("v", 8, "a");
  EXPECT_TRUE(succeeds(validate(m.graph())));
  m.method.tensors[m.id("v")].piecewise = true;
  EXPECT_TRUE(refused({"'v'", "only an owner can be piecewise"}));
}

TEST_F(GraphRules, APiecewiseOwnerNeedsAMethodWithOneStream) {
  m.method.tensors[m.id("a")].piecewise = true;
  m.op("aside", {}, {}, "copy");
  EXPECT_TRUE(refused({"'a'", "one stream", "'default' and 'copy'"}));
}

TEST_F(GraphRules, ThePinsOfAChainAgree) {
  m.method.tensors[m.id("a")].pinned_offset = 64;
  m.view("v", 8, "a", 8).pinned_offset = 72;
  EXPECT_TRUE(succeeds(validate(m.graph())));
  m.method.tensors.back().pinned_offset = 136;
  EXPECT_TRUE(refused({"'v'", "'a'", "128", "64"}));
}

TEST_F(GraphRules, MayOverwriteNamesTheOpsOwnTensors) {
  m.method.ops[0].may_overwrite = {{m.id("a"), m.id("a"), {}}};
  EXPECT_TRUE(refused({"'first'", "'a'", "does not read"}));
  m.method.ops[0].may_overwrite = {{m.id("x"), m.id("w"), {}}};
  EXPECT_TRUE(refused({"'first'", "'w'", "does not yield"}));
}

TEST_F(GraphRules, MethodsAgreeOnTheirState) {
  m.tensor("cache", 64, Role::state);
  MethodBuilder other("decode");
  other.tensor("cache", 64, Role::state).device = {"cuda", 0};
  EXPECT_TRUE(fails_with(validate(Graph{{m.method, other.method}}),
                         {"'cache'", "'forward'", "'decode'", "cpu", "cuda:0"}));
}

TEST_F(GraphRules, TooManyStreamsAreRefusedWithTheLimit) {
  for (std::size_t i = 0; i < max_streams; ++i) m.op(std::to_string(i), {}, {}, std::to_string(i));
  EXPECT_TRUE(refused({"1025 streams", "1024"}));
}

TEST(PlanRules, APlacementNamesAnArenaThatExists) {
  MethodBuilder m;
  m.tensor("x", 8, Role::input);
  Plan plan{{Arena{}}, {MethodPlan{.tensors = {Placement{0, 0}}}}};
  EXPECT_TRUE(succeeds(validate(plan, m.graph())));
  plan.methods[0].tensors[0]->arena = 1;
  EXPECT_TRUE(fails_with(validate(plan, m.graph()), {"'x'", "no arena 1"}));
  plan.methods[0].tensors.clear();
  EXPECT_TRUE(fails_with(validate(plan, m.graph()), {"0 tensor entries"}));
}

TEST(ProblemRules, ABadBufferIsNamedByItsId) {
  Problem problem{.ids = {"fine", "bad"}};
  problem.add(0, 4, {8});
  problem.add(5, 4, {8});
  EXPECT_TRUE(fails_with(validate(problem), {"'bad'", "before it starts"}));
  problem.uppers[1] = 9;
  EXPECT_TRUE(succeeds(validate(problem)));
  problem.buffers[1].size = max_bytes;
  EXPECT_TRUE(fails_with(validate(problem), {"'bad'", "overflow"}));
}

TEST(ProblemRules, GapsLieWithinTheLifetimeAndApart) {
  Problem problem;
  problem.add(0, 10, {8});
  problem.gaps = {{0, 4, 11}};
  EXPECT_TRUE(fails_with(validate(problem), {"4-11", "0-10"}));
  problem.gaps = {{0, 4, 8}, {0, 2, 5}};
  EXPECT_TRUE(fails_with(validate(problem), {"2-5", "4-8", "overlap"}));
}

}  // namespace
}  // namespace arenaplan::test
