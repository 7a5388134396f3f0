// Where owners lie, and when two of them may share bytes.

#include "check/scene.h"

namespace arenaplan::test {
namespace {

/// a → b → c, on one stream.
MethodBuilder pipeline() {
  MethodBuilder m;
  for (const char* name : {"a", "b", "c"}) m.tensor(name, 128);
  m.op("A", {}, {"a"});
  m.op("B", {"a"}, {"b"});
  m.op("C", {"b"}, {"c"});
  return m;
}

TensorSpec& spec(MethodBuilder& m, const std::string& name) { return m.method.tensors[m.id(name)]; }
Op& op(MethodBuilder& m, const std::string& name) { return m.method.ops[m.op_id(name)]; }

const Offsets ping_pong{{"a", 0}, {"b", 128}, {"c", 0}};

TEST(Overlap, OwnersWhoseLivesAreOrderedMayShare) {
  const MethodBuilder m = pipeline();
  const Plan plan{{{.bytes = 256}}, {place(m, ping_pong)}};
  const CheckedPlan checked = must(require_safe(check(m.graph(), plan)));
  EXPECT_TRUE(checked.graph() == m.graph());
  EXPECT_TRUE(checked.plan() == plan);
}

TEST(Overlap, OneByteSharedByAnOpsInputAndOutputIsRefused) {
  MethodBuilder m = pipeline();
  spec(m, "b").alignment = 1;
  const Violations found = judge_at(m, {{"a", 0}, {"b", 127}, {"c", 256}});
  ASSERT_TRUE(refused(found, Kind::overlap,
                      {"'a' (cpu arena, bytes 0..128)", "'b' (bytes 127..255)", "B needs both"}));
  EXPECT_EQ(found[0].method, "forward");
  EXPECT_EQ(found[0].tensors, (Names{"a", "b"}));
  EXPECT_EQ(found[0].ops, Names{"B"});
}

TEST(Overlap, AReaderOnAnotherStreamThroughAChainKeepsItsOwner) {
  MethodBuilder m = cross_stream_method();
  Plan plan{{roomy_arena(), {Device{"cuda", 0}, 3 * 4096}},
            {place(m, {{"shape", 0}, {"indices", 0}, {"x", 0}, {"y", 4096}, {"z", 8192}})}};
  for (const char* name : {"x", "y", "z"}) plan.methods[0].tensors[m.id(name)]->arena = 1;
  const Violations found = judge(m.graph(), plan);
  ASSERT_TRUE(refused(found, Kind::overlap, {}));
  EXPECT_EQ(found[0].message,
            "'shape' (cpu arena, bytes 0..32) can be overwritten by 'indices' (bytes 0..32) while "
            "it is still read\n"
            "  read by    Expand_2 on stream gpu, through dims → squeezed → shape2 → shape\n"
            "  written by Concat_7 on stream cpu, as 'indices'\n"
            "  nothing orders Concat_7 after Expand_2");
  EXPECT_EQ(require_safe(check(m.graph(), plan)).error().code, ErrorCode::unsafe);

  op(m, "Concat_7").after = {m.op_id("Expand_2")};
  EXPECT_TRUE(accepted(judge(m.graph(), plan)));
}

TEST(Overlap, AnImplicitInputIsRead) {
  MethodBuilder m = pipeline();
  op(m, "C").implicit_inputs = m.ids({"a"});
  EXPECT_TRUE(refused(judge_at(m, ping_pong), Kind::overlap, {"'a'", "'c'", "read by    C"}));
}

TEST(Overlap, PlacesInTheFileDoNotOrderTwoStreams) {
  MethodBuilder m;
  m.tensor("a", 64);
  m.tensor("b", 64);
  m.op("A", {}, {"a"}, "left");
  m.op("B", {}, {"b"}, "right");
  EXPECT_TRUE(refused(judge_at(m, {{"a", 0}, {"b", 0}}), Kind::overlap,
                      {"A on stream left", "B on stream right", "nothing orders"}));
}

TEST(Overlap, OrderPassesThroughAThirdStream) {
  MethodBuilder m;
  for (const char* name : {"a", "b", "c", "d"}) m.tensor(name, 64);
  m.op("D", {"c"}, {"d"}, "third");
  m.op("C", {"b"}, {"c"}, "second");
  m.op("A", {}, {"a"}, "first");
  m.op("B", {"a"}, {"b"}, "first");
  EXPECT_TRUE(accepted(judge_at(m, {{"a", 0}, {"b", 64}, {"c", 128}, {"d", 0}})));
}

TEST(Overlap, ALongLivedOwnerIsFoundBehindShortOnes) {
  MethodBuilder m;
  m.tensor("wide", 256);
  m.tensor("low", 64);
  m.tensor("high", 64);
  m.op("Low", {}, {"low"});
  m.op("Wide", {}, {"wide"});
  m.op("High", {}, {"high"});
  m.op("Last", {"wide"}, {});
  EXPECT_TRUE(refused(judge_at(m, {{"low", 0}, {"wide", 0}, {"high", 192}}), Kind::overlap,
                      {"'wide'", "'high'", "High runs before Last"}));
}

TEST(Overlap, AnInputLastsThroughoutUnlessItIsOverwritable) {
  MethodBuilder m = pipeline();
  m.tensor("x", 128, Role::input);
  op(m, "A").inputs = m.ids({"x"});
  const Offsets offsets{{"a", 0}, {"b", 128}, {"c", 0}, {"x", 128}};
  EXPECT_TRUE(refused(judge_at(m, offsets), Kind::overlap, {"'x'", "'b'", "until the end"}));
  spec(m, "x").overwritable = true;
  EXPECT_TRUE(accepted(judge_at(m, offsets)));
}

TEST(Overlap, AnInputIsLiveBeforeItsFirstReader) {
  MethodBuilder m = pipeline();
  m.tensor("x", 128, Role::input).overwritable = true;
  op(m, "C").inputs.push_back(m.id("x"));
  EXPECT_TRUE(refused(judge_at(m, {{"a", 0}, {"b", 128}, {"c", 256}, {"x", 0}}), Kind::overlap,
                      {"'x'", "'a'", "A runs before C"}));
}

TEST(Overlap, TwoInputsThatNothingReadsStillNeedTheirOwnBytes) {
  MethodBuilder m;
  m.tensor("x", 8, Role::input).overwritable = true;
  m.tensor("y", 8, Role::input).overwritable = true;
  EXPECT_TRUE(refused(judge_at(m, {{"x", 0}, {"y", 0}}), Kind::overlap,
                      {"'x'", "'y'", "live from the start"}));
}

TEST(Overlap, AnOutputThatViewsATemporaryKeepsItToTheEnd) {
  MethodBuilder m = pipeline();
  m.view("out", 8, "a").role = Role::output;
  EXPECT_TRUE(refused(judge_at(m, ping_pong), Kind::overlap, {"'a'", "'c'", "out → a"}));
}

TEST(Overlap, EmptyAndUntouchedTensorsConflictWithNoTemporary) {
  MethodBuilder m = pipeline();
  spec(m, "b").bytes = 0;
  m.tensor("unused", 128);
  EXPECT_TRUE(accepted(judge_at(m, {{"a", 0}, {"b", 64}, {"c", 0}, {"unused", 0}})));
}

TEST(Overlap, ScratchIsLiveOnlyWhileItsOpRuns) {
  MethodBuilder m = pipeline();
  op(m, "A").scratch_bytes = 64;
  MethodPlan plan = place(m, ping_pong);
  plan.scratch[0] = Placement{0, 128};
  EXPECT_TRUE(accepted(judge(m, plan)));
  plan.scratch[0] = Placement{0, 64};
  EXPECT_TRUE(refused(judge(m, plan), Kind::overlap, {"'a'", "the scratch of A"}));
}

TEST(Overlap, TwoArenasOfOneDeviceAreApartAndAreToldApart) {
  const MethodBuilder m = pipeline();
  Plan plan{{roomy_arena(), roomy_arena()}, {place(m, {{"a", 0}, {"b", 0}, {"c", 0}})}};
  plan.methods[0].tensors[m.id("b")]->arena = 1;
  EXPECT_TRUE(accepted(judge(m.graph(), plan)));
  plan.methods[0].tensors[m.id("c")]->arena = 1;
  EXPECT_TRUE(refused(judge(m.graph(), plan), Kind::overlap, {"'b' (cpu arena 1,", "'c'"}));
}

MethodBuilder overwriting(std::optional<Bytes> min_shift) {
  MethodBuilder m = pipeline();
  spec(m, "a").alignment = 1;
  op(m, "B").may_overwrite = {{m.id("a"), m.id("b"), min_shift}};
  return m;
}

Offsets shifted(Bytes shift) { return {{"a", 128 + shift}, {"b", 128}, {"c", 1024}}; }

TEST(MayOverwrite, WithNoShiftOnlyTheSameAddressIsAllowed) {
  const MethodBuilder m = overwriting(std::nullopt);
  EXPECT_TRUE(accepted(judge_at(m, shifted(0))));
  EXPECT_TRUE(refused(judge_at(m, shifted(1)), Kind::overlap,
                      {"B needs 'a' at the same address as 'b', but the shift is 1"}));
}

TEST(MayOverwrite, TheInputStartsAtLeastTheShiftAbove) {
  const MethodBuilder m = overwriting(16);
  for (const Bytes shift : {16, 17, -128}) EXPECT_TRUE(accepted(judge_at(m, shifted(shift))));
  for (const Bytes shift : {15, 0, -16, -127}) {
    EXPECT_TRUE(refused(judge_at(m, shifted(shift)), Kind::overlap, {"at least 16 bytes above"}));
  }
}

TEST(MayOverwrite, ALaterOrUnorderedReaderOfTheInputCancelsIt) {
  for (const char* stream : {"default", "side"}) {
    MethodBuilder m = overwriting(0);
    m.op("Other", {"a"}, {}, stream);
    EXPECT_TRUE(refused(judge_at(m, shifted(0)), Kind::overlap, {"read by    Other", "by B"}));
  }
}

TEST(MayOverwrite, AnInputThatMustOutliveTheOpCancelsIt) {
  MethodBuilder m = overwriting(0);
  spec(m, "a").role = Role::output;
  EXPECT_TRUE(refused(judge_at(m, shifted(0)), Kind::overlap, {"'a'", "until the end"}));
}

TEST(MayOverwrite, ASecondViewThatTheOpReadsNeedsItsOwnEntry) {
  MethodBuilder m = overwriting(0);
  m.view("tail", 64, "a", 64);
  op(m, "B").inputs.push_back(m.id("tail"));
  EXPECT_TRUE(refused(judge_at(m, shifted(0)), Kind::overlap,
                      {"B has no 'may_overwrite' for 'tail' and 'b'"}));
  EXPECT_TRUE(accepted(judge_at(m, shifted(64))));
  op(m, "B").may_overwrite.push_back({m.id("tail"), m.id("b"), 64});
  EXPECT_TRUE(accepted(judge_at(m, shifted(0))));
}

TEST(MayOverwrite, AnotherWriterOfTheOutputsOwnerMustComeAfter) {
  MethodBuilder m;
  m.tensor("a", 128);
  m.tensor("whole", 128);
  m.part("low", 64, "whole", 0);
  m.part("high", 64, "whole", 64);
  m.op("A", {}, {"a"});
  m.op("Low", {"a"}, {"low"}).may_overwrite = {{m.id("a"), m.id("low"), 0}};
  m.op("High", {}, {"high"}, "side").after = {m.op_id("A")};
  const Offsets offsets{{"a", 0}, {"whole", 0}};
  EXPECT_TRUE(refused(judge_at(m, offsets), Kind::overlap, {"nothing orders High after Low"}));
  op(m, "High").after = {m.op_id("Low")};
  EXPECT_TRUE(accepted(judge_at(m, offsets)));
}

TEST(Placement, AnOffsetAndItsArenaMustBothBeAligned) {
  const MethodBuilder m = pipeline();
  EXPECT_TRUE(refused(judge_at(m, {{"a", 0}, {"b", 160}, {"c", 0}}), Kind::misaligned,
                      {"'b'", "160..288", "64"}));
  const Violations found =
      judge(m.graph(), {{{.bytes = 256, .alignment = 32}}, {place(m, ping_pong)}});
  ASSERT_EQ(found.size(), 3U);
  EXPECT_TRUE(refused({found[0]}, Kind::misaligned, {"'a'", "its arena is only to 32"}));
}

TEST(Placement, ATensorMustLieInsideItsArena) {
  const MethodBuilder m = pipeline();
  EXPECT_TRUE(refused(judge(m.graph(), {{{.bytes = 255}}, {place(m, ping_pong)}}),
                      Kind::outside_arena, {"'b'", "128..256", "255 bytes"}));
  for (const Bytes offset : {Bytes{-128}, -max_bytes, max_bytes}) {
    EXPECT_TRUE(refused(judge_at(m, {{"a", 0}, {"b", offset}, {"c", 0}}), Kind::outside_arena,
                        {"'b'", std::to_string(offset)}));
  }
}

TEST(Placement, AnOwnerMustBeOnItsDevice) {
  MethodBuilder m = pipeline();
  spec(m, "b").device = {"cuda", 1};
  EXPECT_TRUE(refused(judge_at(m, ping_pong), Kind::wrong_device, {"'b'", "cpu arena", "cuda:1"}));
}

TEST(Placement, AnAliasTakesItsOwnersPlaceWhateverItsOwnDeviceAndAlignment) {
  MethodBuilder m = pipeline();
  m.view("middle", 16, "b", 3).device = {"cuda", 0};
  m.view("inner", 4, "middle", 2).external = true;
  MethodPlan plan = place(m, ping_pong);
  EXPECT_TRUE(accepted(judge(m, plan)));
  plan.tensors[m.id("inner")]->offset = 130;
  EXPECT_TRUE(refused(judge(m, plan), Kind::alias_off_owner,
                      {"'inner'", "130..134", "133..137", "inner → middle → b"}));
  plan.tensors[m.id("inner")].reset();
  EXPECT_TRUE(refused(judge(m, plan), Kind::missing_tensor, {"'inner'"}));
}

TEST(Placement, APinHoldsForOwnersAndAliases) {
  MethodBuilder m = pipeline();
  m.view("tail", 64, "b", 64).pinned_offset = 192;
  EXPECT_TRUE(accepted(judge_at(m, ping_pong)));
  EXPECT_TRUE(refused(judge_at(m, {{"a", 0}, {"b", 256}, {"c", 0}}), Kind::moved_pin,
                      {"'tail'", "pinned at offset 192"}));
  spec(m, "c").pinned_offset = 512;
  EXPECT_TRUE(refused(judge_at(m, ping_pong), Kind::moved_pin, {"'c'", "512"}));
}

TEST(Placement, EveryOwnerAndScratchNeedsAPlace) {
  MethodBuilder m = pipeline();
  EXPECT_TRUE(refused(judge_at(m, {{"a", 0}, {"c", 0}}), Kind::missing_tensor, {"'b'"}));
  op(m, "B").scratch_bytes = 8;
  MethodPlan plan = place(m, ping_pong);
  EXPECT_TRUE(refused(judge(m, plan), Kind::missing_tensor, {"the scratch of B"}));
  plan.scratch[1] = Placement{0, 264};
  EXPECT_TRUE(refused(judge(m, plan), Kind::misaligned, {"the scratch of B"}));
}

TEST(Placement, APlaceGivenToAConstantOrAnExternalTensorIsIgnored) {
  MethodBuilder m = pipeline();
  m.tensor("w", 128, Role::constant);
  spec(m, "b").external = true;
  op(m, "B").inputs.push_back(m.id("w"));
  EXPECT_TRUE(accepted(judge_at(m, {{"a", 0}, {"c", 0}})));
  EXPECT_TRUE(accepted(judge_at(m, {{"a", 0}, {"b", 1}, {"c", 0}, {"w", -1}})));
}

TEST(Placement, APlanOfAnotherShapeIsAnErrorAndNoVerdict) {
  const MethodBuilder m = pipeline();
  EXPECT_TRUE(fails_with(check(m.graph(), Plan{}), {"0 methods"}));
  EXPECT_TRUE(fails_with(check(m.graph(), Plan{{}, {place(m, ping_pong)}}), {"no arena 0"}));
}

class State : public ::testing::Test {
 protected:
  State() {
    step.tensor("cache", 128, Role::state);
    step.tensor("t", 128);
    step.op("Step", {}, {"t"}).mutates = step.ids({"cache"});
  }

  Violations judge_both(const Offsets& in_step, const Offsets& in_other) const {
    return judge(Graph{{step.method, other.method}},
                 Plan{{roomy_arena()}, {place(step, in_step), place(other, in_other)}});
  }

  MethodBuilder step{"step"};
  MethodBuilder other{"other"};
};

TEST_F(State, MethodsShareEverythingButState) {
  other.tensor("x", 128, Role::input);
  EXPECT_TRUE(accepted(judge_both({{"cache", 0}, {"t", 128}}, {{"x", 128}})));
  const Violations found = judge_both({{"cache", 0}, {"t", 128}}, {{"x", 64}});
  ASSERT_TRUE(refused(found, Kind::overlap, {"method 'other'", "'x'", "state 'cache'", "'step'"}));
  EXPECT_EQ(found[0].tensors, (Names{"x", "cache"}));
}

TEST_F(State, EvenAnUntouchedTemporaryKeepsClearOfIt) {
  other.tensor("unused", 8);
  EXPECT_TRUE(refused(judge_both({{"cache", 0}, {"t", 128}}, {{"unused", 0}}), Kind::overlap,
                      {"'unused'", "'cache'"}));
}

TEST_F(State, OneNameHasOneAddress) {
  other.tensor("cache", 128, Role::state);
  EXPECT_TRUE(accepted(judge_both({{"cache", 0}, {"t", 128}}, {{"cache", 0}})));
  EXPECT_TRUE(refused(judge_both({{"cache", 0}, {"t", 128}}, {{"cache", 256}}), Kind::moved_state,
                      {"'cache'", "256..384", "method 'step'", "0..128"}));
}

TEST_F(State, TwoNamesNeverShare) {
  other.tensor("counter", 8, Role::state);
  EXPECT_TRUE(refused(judge_both({{"cache", 0}, {"t", 128}}, {{"counter", 64}}), Kind::overlap,
                      {"'counter'", "'cache'"}));
}

}  // namespace
}  // namespace arenaplan::test
