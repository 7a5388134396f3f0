#include "planner/proved.h"

namespace arenaplan::test {
namespace {

/// x → a → y, of 1,024 bytes each.
MethodBuilder two_ops() {
  MethodBuilder m;
  m.tensor("x", 1024, Role::input);
  m.tensor("a", 1024);
  m.tensor("y", 1024, Role::output);
  m.op("first", {"x"}, {"a"});
  m.op("second", {"a"}, {"y"});
  return m;
}

TEST(Placement, AnInputLivesThroughoutUnlessItIsOverwritable) {
  MethodBuilder m = two_ops();
  EXPECT_EQ(arena_bytes(m), 3072);
  m.method.tensors[0].overwritable = true;
  EXPECT_EQ(arena_bytes(m), 2048);
}

TEST(Placement, EachDeviceHasItsOwnArenaAndAConstantHasNone) {
  const MethodBuilder m = cross_stream_method();
  const Planned planned = must(plan(m.graph()));
  EXPECT_EQ(planned.plan.arenas, (std::vector<Arena>{{{"cuda", 0}, 8192, 64}, {{}, 96, 64}}));
  EXPECT_EQ(planned.lower_bounds[0], 8192);
  EXPECT_FALSE(planned.plan.methods[0].tensors[m.id("w")]);
}

TEST(Placement, PlacesInTheFileOrderNothingAcrossStreams) {
  MethodBuilder m;
  m.tensor("a", 64);
  m.tensor("b", 64);
  m.op("early", {}, {"a"}, "one");
  m.op("late", {}, {"b"}, "two");
  EXPECT_EQ(arena_bytes(m), 128);
  m.method.ops[0].after = {1};
  EXPECT_EQ(arena_bytes(m), 64);
  EXPECT_EQ(proved(m.graph()).methods[0].order, (std::vector<OpId>{1, 0}));
}

TEST(Placement, MethodsShareAnArenaButLeaveStateAlone) {
  MethodBuilder prefill("prefill");
  prefill.tensor("cache", 256, Role::state);
  prefill.tensor("a", 512);
  prefill.op("fill", {}, {"a"}).mutates = prefill.ids({"cache"});
  MethodBuilder decode("decode");
  decode.tensor("b", 128);
  decode.tensor("cache", 256, Role::state);
  decode.op("step", {"cache"}, {"b"}, "one");
  decode.op("idle", {"b"}, {}, "two");
  MethodBuilder stateless("stateless");
  stateless.tensor("c", 1024, Role::input);

  const Plan plan = proved(Graph{{prefill.method, decode.method, stateless.method}});
  EXPECT_EQ(plan.arenas.at(0).bytes, 1024 + 256);
  EXPECT_EQ(offset_of(plan, prefill.id("cache"), 0), offset_of(plan, decode.id("cache"), 1));
}

TEST(Placement, MayOverwritePutsAnOutputOnItsInput) {
  MethodBuilder m = two_ops();
  m.method.ops[1].may_overwrite = {{m.id("a"), m.id("y"), {}}};
  EXPECT_EQ(arena_bytes(m), 2048);
  m.method.ops[1].may_overwrite[0].min_shift = 128;
  EXPECT_EQ(arena_bytes(m), 2048 + 128);
}

TEST(Placement, MayOverwriteIsUnusedWhileAnotherOpMayStillRead) {
  MethodBuilder m = two_ops();
  m.method.ops[1].may_overwrite = {{m.id("a"), m.id("y"), {}}};
  m.op("elsewhere", {"a"}, {}, "other");
  EXPECT_EQ(arena_bytes(m), 3072);
  m.method.ops[1].after = {m.op_id("elsewhere")};
  EXPECT_EQ(arena_bytes(m), 2048);
}

TEST(Placement, MayOverwriteIsUnusedOnAnInputThatMustLast) {
  MethodBuilder m = two_ops();
  m.method.ops[0].may_overwrite = {{m.id("x"), m.id("a"), {}}};
  EXPECT_EQ(arena_bytes(m), 3072);
}

TEST(Placement, MayOverwriteDoesNotCoverAViewThatTheOpAlsoReads) {
  MethodBuilder m = two_ops();
  m.view("half", 512, "a", 512);
  m.method.ops[1].inputs.push_back(m.id("half"));
  m.method.ops[1].may_overwrite = {{m.id("a"), m.id("y"), {}}};
  EXPECT_EQ(arena_bytes(m), 3072);
}

TEST(Placement, PartsLieInTheirWholeWhichLivesFromTheFirstOfThem) {
  MethodBuilder m;
  m.tensor("whole", 256);
  m.part("top", 100, "whole", 0);
  m.part("bottom", 156, "whole", 100);
  m.tensor("between", 64);
  m.op("upper", {}, {"top"});
  m.op("other", {"top"}, {"between"});
  m.op("lower", {}, {"bottom"}, "second");
  m.op("read", {"whole"}, {}, "third");
  const Plan plan = proved(m.graph());
  EXPECT_EQ(plan.arenas.at(0).bytes, 320);
  EXPECT_EQ(offset_of(plan, m.id("bottom")), offset_of(plan, m.id("whole")) + 100);
  EXPECT_EQ(plan.methods[0].order.back(), m.op_id("read"));
}

TEST(Placement, APinIsKeptAndTheRoomBelowItIsUsed) {
  MethodBuilder m = two_ops();
  m.view("tail", 24, "a", 1000).pinned_offset = 2024;
  const Plan plan = proved(m.graph());
  EXPECT_EQ(offset_of(plan, m.id("a")), 1024);
  EXPECT_EQ(plan.arenas.at(0).bytes, 3072);
}

TEST(Placement, AnArenaIsAsAlignedAsItsStrictestTensor) {
  MethodBuilder m = two_ops();
  m.method.tensors[1].alignment = 4096;
  const Plan plan = proved(m.graph());
  EXPECT_EQ(plan.arenas.at(0).alignment, 4096);
  EXPECT_EQ(offset_of(plan, m.id("a")), 0);
}

TEST(Placement, ScratchLivesOnlyWhileItsOpRunsOnItsOwnDevice) {
  MethodBuilder m = two_ops();
  m.method.ops[0].scratch_bytes = 1024;
  m.method.ops[1].scratch_bytes = 100;
  m.method.ops[1].scratch_device = {"sram", 0};
  const Plan plan = proved(m.graph());
  EXPECT_EQ(plan.arenas, (std::vector<Arena>{{{}, 3072, 64}, {{"sram", 0}, 100, 64}}));
  EXPECT_EQ(plan.methods[0].scratch[1], (Placement{1, 0}));
}

TEST(Placement, ZeroByteAndUntouchedTensorsHaveAPlaceAndCostNothing) {
  MethodBuilder m = two_ops();
  m.tensor("empty", 0, Role::input);
  m.tensor("unused", 3072);
  m.tensor("unused_too", 3072);
  const Plan plan = proved(m.graph());
  EXPECT_EQ(plan.arenas.at(0).bytes, 3072);
  EXPECT_TRUE(plan.methods[0].tensors[m.id("empty")]);
}

TEST(Placement, AnInvalidGraphIsAnError) {
  MethodBuilder m = two_ops();
  m.op("again", {}, {"a"});
  EXPECT_TRUE(fails_with(plan(m.graph()), {"two producers"}));
}

}  // namespace
}  // namespace arenaplan::test
