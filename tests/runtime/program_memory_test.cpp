#include "arenaplan/runtime/program_memory.h"

#include <array>
#include <cstdint>
#include <thread>

#include "arenaplan/planner/planner.h"
#include "support/allocation_faults.h"
#include "support/fake_device.h"
#include "support/method_builder.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

const Device npu{"npu", 0};
const Device other_npu{"npu", 1};

CheckedPlan checked(const Graph& graph) {
  return must(require_safe(check(graph, must(plan(graph)).plan)));
}

/// Three arenas, of 48, 1,280 and 100 bytes, and a cache that both methods have.
CheckedPlan two_methods() {
  MethodBuilder prefill("prefill");
  TensorSpec& x = prefill.tensor("x", 48, Role::input);
  x.dtype = DType{DType::Kind::floating, 32};
  x.shape = {3, 4};
  prefill.tensor("cache", 256, Role::state).device = npu;
  prefill.tensor("hidden", 1024).device = npu;
  prefill.view("row", 64, "hidden", 128);
  prefill.tensor("weights", 64, Role::constant);
  Op& fill = prefill.op("fill", {"x", "weights"}, {"hidden"});
  fill.mutates = prefill.ids({"cache"});
  fill.scratch_bytes = 100;
  fill.scratch_device = other_npu;

  MethodBuilder decode("decode");
  decode.tensor("token", 1024, Role::output).device = npu;
  decode.tensor("cache", 256, Role::state).device = npu;
  decode.op("step", {"cache"}, {"token"});
  return checked(Graph{{prefill.method, decode.method}});
}

std::string content(const Tensor& tensor) {
  std::string bytes(static_cast<std::size_t>(tensor.bytes()), '?');
  must(tensor.copy_out(bytes.data(), tensor.bytes()));
  return bytes;
}

void fill(const Tensor& tensor, char byte) {
  must(tensor.copy_in(std::string(tensor.bytes(), byte).data(), tensor.bytes()));
}

class Program : public ::testing::Test {
 protected:
  Program() {
    for (const auto& device : fakes) must(devices.add(device));
  }

  std::size_t live() const { return fakes[0]->live() + fakes[1]->live() + fakes[2]->live(); }

  std::array<std::shared_ptr<FakeDevice>, 3> fakes{std::make_shared<FakeDevice>(Device{}),
                                                   std::make_shared<FakeDevice>(npu),
                                                   std::make_shared<FakeDevice>(other_npu)};
  DeviceRegistry devices;
  CheckedPlan plan = two_methods();
};

TEST_F(Program, EachArenaIsOnTheDeviceThatItIsTaggedForAndNoTagMeansHost) {
  const ProgramMemory memory = must(ProgramMemory::create(plan, devices));
  EXPECT_EQ(must(memory.tensor("prefill", "x")).view().allocator, fakes[0].get());
  EXPECT_EQ(must(memory.tensor("prefill", "hidden")).view().allocator, fakes[1].get());
  EXPECT_EQ(must(memory.scratch(0, 0)).device(), other_npu);
  for (const auto& device : fakes) EXPECT_EQ(device->live(), 1U);
}

TEST_F(Program, ATensorHasItsShapeOrElseIsARowOfBytes) {
  const ProgramMemory memory = must(ProgramMemory::create(plan, devices));
  const Tensor x = must(memory.tensor("prefill", "x"));
  EXPECT_EQ(to_string(x.dtype()), "float32");
  EXPECT_EQ(std::vector(x.shape().begin(), x.shape().end()), (std::vector<std::int64_t>{3, 4}));
  const Tensor row = must(memory.tensor("prefill", "row"));
  EXPECT_EQ(to_string(row.dtype()), "uint8");
  EXPECT_EQ(row.shape()[0], 64);
  EXPECT_EQ(row.region(), must(memory.tensor("prefill", "hidden")).region().slice(128, 64));
}

TEST_F(Program, WhatHasNoPlaceIsAnErrorThatSaysWhy) {
  const ProgramMemory memory = must(ProgramMemory::create(plan, devices));
  EXPECT_TRUE(fails_with(memory.tensor("prefill", "weights"), {"'weights'", "constant"}));
  EXPECT_TRUE(fails_with(memory.tensor("prefill", "hiden"), {"did you mean 'hidden'"}));
  EXPECT_TRUE(fails_with(memory.tensor("decod", "cache"), {"did you mean 'decode'"}));
  EXPECT_TRUE(fails_with(memory.tensor(1, 2), {"no tensor 2"}));
  EXPECT_TRUE(fails_with(memory.tensor(2, 0), {"no method 2"}));
  EXPECT_TRUE(fails_with(memory.scratch(1, 0), {"'step'", "no scratch"}));
}

TEST_F(Program, APlaceThatTheCheckerIgnoredIsNotHandedOut) {
  Plan claimed = plan.plan();
  claimed.methods[0].tensors[4] = Placement{1, 0};
  const auto accepted = must(require_safe(check(plan.graph(), claimed)));
  EXPECT_FALSE(must(ProgramMemory::create(accepted, devices)).tensor("prefill", "weights"));
}

TEST_F(Program, AMissingDeviceIsAnErrorAndNeverBecomesTheHost) {
  DeviceRegistry host_only;
  must(host_only.add(fakes[0]));
  const auto memory = ProgramMemory::create(plan, host_only);
  ASSERT_TRUE(fails_with(memory, {"1280 bytes", "arena 1", "npu"}));
  EXPECT_EQ(memory.error().code, ErrorCode::unavailable);
  EXPECT_EQ(fakes[0]->calls(), 1U);
  EXPECT_EQ(live(), 0U);
}

TEST_F(Program, AFailureOfEachDeviceAllocationInTurnIsNamedAndLeaksNothing) {
  const std::array<std::string, 3> places{"48 bytes for arena 0 on cpu",
                                          "1280 bytes for arena 1 on npu",
                                          "100 bytes for arena 2 on npu:1"};
  for (std::size_t i = 0; i < fakes.size(); ++i) {
    fakes[i]->fail_allocation(0);
    const auto memory = ProgramMemory::create(plan, devices);
    ASSERT_TRUE(fails_with(memory, {places[i], "it is full"}));
    EXPECT_EQ(memory.error().code, ErrorCode::out_of_memory);
    EXPECT_EQ(live(), 0U);
  }
  EXPECT_TRUE(succeeds(ProgramMemory::create(plan, devices)));
}

#if defined(__cpp_exceptions)
TEST_F(Program, AFailureOfEachBookkeepingAllocationInTurnLeaksNothing) {
  const std::vector<MethodArenas> bare{{"a", {{npu, 64}}}, {"b", {{npu, 128}, {{}, 8}}}};
  alignas(64) std::array<std::byte, 2048> array{};
  const std::vector<SuppliedMemory> supplied{{{array.data(), 0, 64}},
                                             {{array.data(), 64, 1280}, npu},
                                             {{array.data(), 1344, 100}, other_npu}};
  const std::array<std::function<Result<ProgramMemory>()>, 3> makers{
      [&] { return ProgramMemory::create(plan, devices); },
      [&] { return ProgramMemory::create(bare, devices); },
      [&] { return ProgramMemory::over(plan, supplied); }};
  for (const auto& make : makers) {
    must(make());
    std::size_t failures = 0;
    for (bool failed = true; failed; ++failures) {
      const std::ptrdiff_t before = live_allocations();
      std::optional<ErrorCode> code;
      {
        const FailingAllocation fault(failures);
        if (const auto memory = make(); !memory) code = memory.error().code;
        failed = fault.happened();
      }
      EXPECT_EQ(live_allocations(), before);
      EXPECT_EQ(code, failed ? std::optional(ErrorCode::out_of_memory) : std::nullopt);
      EXPECT_EQ(live(), 0U);
    }
    EXPECT_GT(failures, 10U);
  }
}
#endif

TEST_F(Program, StateStartsAsZerosAndSurvivesOtherTensorsAndMethods) {
  ProgramMemory memory = must(ProgramMemory::create(plan, devices));
  EXPECT_EQ(content(must(memory.tensor("decode", "cache"))), std::string(256, '\0'));
  fill(must(memory.tensor("prefill", "cache")), 'k');
  fill(must(memory.tensor("prefill", "hidden")), 'h');
  fill(must(memory.tensor("decode", "token")), 't');
  EXPECT_EQ(content(must(memory.tensor("decode", "cache"))), std::string(256, 'k'));

  must(memory.reset_state());
  EXPECT_EQ(content(must(memory.tensor("prefill", "cache"))), std::string(256, '\0'));
  EXPECT_EQ(content(must(memory.tensor("decode", "token"))), std::string(1024, 't'));
}

TEST_F(Program, ATensorKeepsItsArenaAliveAfterTheProgramAndThePlan) {
  std::optional<Tensor> x = must(must(ProgramMemory::create(two_methods(), devices)).tensor(0, 0));
  fill(*x, 'x');
  EXPECT_EQ(content(*x), std::string(48, 'x'));
  EXPECT_EQ(x->shape()[1], 4);
  x.reset();
  EXPECT_EQ(live(), 0U);
}

TEST_F(Program, ALookUpByIndexAllocatesNothing) {
  const ProgramMemory memory = must(ProgramMemory::create(plan, devices));
  const std::size_t before = allocations_so_far();
  const bool found =
      memory.tensor(0, 0) && memory.tensor(1, 1) && memory.scratch(0, 0) && memory.arena(1, 2);
  EXPECT_EQ(allocations_so_far(), before);
  EXPECT_TRUE(found);
}

TEST_F(Program, InstancesOfOnePlanRunSideBySide) {
  const auto run = [&](char byte) {
    const ProgramMemory memory = must(ProgramMemory::create(plan, devices));
    for (int step = 0; step < 200; ++step) {
      fill(must(memory.tensor(0, 1)), byte);
      EXPECT_EQ(content(must(memory.tensor(1, 1))), std::string(256, byte));
    }
  };
  std::thread other(run, 'a');
  run('b');
  other.join();
}

TEST_F(Program, AStandInServesATagOnlyWhenMapped) {
  must(devices.map(npu, other_npu));
  const ProgramMemory memory = must(ProgramMemory::create(plan, devices));
  EXPECT_EQ(must(memory.tensor("decode", "cache")).device(), other_npu);
  EXPECT_EQ(fakes[1]->calls(), 0U);
}

TEST_F(Program, BareArenasAreSharedAtTheLargestSizeAndStartAsZeros) {
  const std::vector<MethodArenas> methods{{"a", {{.bytes = 64}, {npu, 512, 256}}},
                                          {"b", {{.bytes = 200}, {npu, 16}, {npu, 0}}}};
  const ProgramMemory memory = must(ProgramMemory::create(methods, devices));
  EXPECT_EQ(memory.arena_count(0), 2U);
  EXPECT_EQ(memory.arena_count(1), 3U);
  EXPECT_EQ(must(memory.arena(0, 0)).region(), must(memory.arena(1, 0)).region());
  EXPECT_EQ(must(memory.arena(0, 0)).device(), Device{});
  EXPECT_EQ(content(must(memory.arena(0, 0))), std::string(200, '\0'));
  EXPECT_EQ(must(memory.arena(1, 1)).bytes(), 512);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(must(memory.arena(1, 1)).host_data()) % 256, 0U);
}

TEST_F(Program, MethodsThatDisagreeOnADeviceAreRefusedUnlessEachHasItsOwn) {
  for (const Device& rival : {Device{}, other_npu}) {
    const std::vector<MethodArenas> methods{{"encode", {{{}, 8}, {npu, 64}}},
                                            {"decode", {{{}, 8}, {rival, 32}}}};
    EXPECT_TRUE(fails_with(
        ProgramMemory::create(methods, devices),
        {"arena 1", "'encode' has it on npu,", "'decode' on " + to_string(rival), "per_method"}));
    EXPECT_EQ(live(), 0U);

    const auto memory = must(ProgramMemory::create(methods, devices, ArenaSharing::per_method));
    EXPECT_EQ(must(memory.arena(0, 1)).device(), npu);
    EXPECT_EQ(must(memory.arena(1, 1)).device(), rival);
    EXPECT_NE(must(memory.arena(0, 0)).region(), must(memory.arena(1, 0)).region());
  }
}

TEST_F(Program, ABadBareArenaIsNamedWithItsMethod) {
  std::vector<MethodArenas> methods{{"a", {{npu, 8}}}, {"b", {{npu, -1}}}};
  EXPECT_TRUE(fails_with(ProgramMemory::create(methods, devices), {"'b'", "arena 0", "-1"}));
  methods[1].arenas = {{{"dsp", 0}, 8}};
  EXPECT_TRUE(fails_with(ProgramMemory::create(methods, devices, ArenaSharing::per_method),
                         {"8 bytes for arena 0 of method 'b' on dsp"}));
}

class Supplied : public Program {
 protected:
  Supplied() { array.fill(std::byte{0xcd}); }

  alignas(64) std::array<std::byte, 2048> array{};
  std::vector<SuppliedMemory> memory{{{array.data(), 0, 64}},
                                     {{array.data(), 64, 1280}, npu},
                                     {{array.data(), 1344, 704}, other_npu}};
};

TEST_F(Supplied, TensorsLieInTheCallersMemoryWithTheirStateCleared) {
  const ProgramMemory program = must(ProgramMemory::over(plan, memory));
  EXPECT_EQ(must(program.tensor("prefill", "x")).host_data(), array.data());
  EXPECT_EQ(content(must(program.tensor("decode", "cache"))), std::string(256, '\0'));
  EXPECT_EQ(std::count(array.begin(), array.end(), std::byte{0}), 256);
}

TEST_F(Supplied, MemoryThatIsTooSmallIsRefused) {
  memory[1].region.bytes = 1279;
  EXPECT_TRUE(fails_with(ProgramMemory::over(plan, memory), {"arena 1", "1280", "1279"}));
  memory.pop_back();
  EXPECT_TRUE(fails_with(ProgramMemory::over(plan, memory), {"3 arenas", "for 2"}));
}

TEST_F(Supplied, MemoryThatIsMisalignedIsRefused) {
  memory[2].region = {array.data(), 1344 + 32, 100};
  EXPECT_TRUE(fails_with(ProgramMemory::over(plan, memory), {"arena 2", "aligned to 64"}));
}

TEST_F(Supplied, MemoryThatTwoArenasWouldShareIsRefused) {
  memory[2].region.offset = 1280;
  EXPECT_TRUE(fails_with(ProgramMemory::over(plan, memory), {"1 and 2", "overlaps"}));
}

TEST_F(Supplied, HostMemoryCannotPassForADevices) {
  memory[1].device = {};
  EXPECT_TRUE(fails_with(ProgramMemory::over(plan, memory), {"arena 1", "on npu", "is on cpu"}));

  MethodBuilder m;
  m.tensor("x", 8, Role::input).device = memory[0].device = {"cuda", 0};
  EXPECT_TRUE(fails_with(ProgramMemory::over(checked(m.graph()), {memory.data(), 1}), {"cuda:0"}));
}

TEST_F(Supplied, ATableThatReachesOutsideItsArenaIsRefused) {
  const arenaplan_table_arena arena{"cpu", 0, 64, 64};
  arenaplan_table_tensor tensor{.name = "x", .arena = 0, .offset = 32, .bytes = 32};
  const arenaplan_table_method method{.name = "forward", .tensor_count = 1, .tensors = &tensor};
  const arenaplan_table table{1, &arena, 1, &method};
  EXPECT_TRUE(succeeds(ProgramMemory::over(table, {memory.data(), 1})));
  EXPECT_TRUE(succeeds(ProgramMemory::create(table, devices)));
  ++tensor.offset;
  EXPECT_TRUE(fails_with(ProgramMemory::over(table, {memory.data(), 1}), {"'x'", "arena 0"}));
}

}  // namespace
}  // namespace arenaplan::test
