// Small hostile inputs that once broke a reader, each with its right result.

#include "arenaplan/engines/executorch/plan_program.h"
#include "arenaplan/engines/tflite_micro/check_model.h"
#include "arenaplan/engines/tflite_micro/plan_model.h"
#include "arenaplan/formats/plan_json.h"
#include "arenaplan/formats/table.h"
#include "engines/executorch/encode.h"
#include "engines/executorch/script.h"
#include "engines/tflite_micro/image_sketch.h"
#include "fuzz/mutate.h"
#include "fuzz/properties.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

using executorch::ValueId;
using executorch::test::Script;

TEST(HostilePlan, APackingIsProvedOnlyIfAPlanFileCanHoldItsEnd) {
  const Problem problem = must(read_table("id,lower,upper,size\na,0,1,24\n"));
  const CheckedPacking highest = must(require_safe(check(problem, {max_bytes - 24})));
  EXPECT_TRUE(succeeds(require_safe(check_table(problem, write_plan_json(highest)))));
  EXPECT_TRUE(fails_with(check(problem, {max_bytes - 23}), {"'a'", "ends past the limit"}));
}

TEST(HostileGraph, StateThatIsAViewInOneMethodIsTheSameViewInEvery) {
  const auto method = [](const char* name, std::optional<Bytes> offset) {
    Method made{.name = name,
                .tensors = {{.name = "both", .bytes = 128, .role = Role::state},
                            {.name = "keys", .bytes = 64, .role = Role::state}}};
    if (offset) made.tensors[1].alias = {.kind = Alias::Kind::view, .base = 0, .offset = *offset};
    return made;
  };
  EXPECT_TRUE(succeeds(validate(Graph{{method("a", 64), method("b", 64)}})));
  EXPECT_TRUE(fails_with(validate(Graph{{method("a", 64), method("b", 0)}}),
                         {"state 'keys'", "at byte 64 of 'both', and at byte 0 of 'both'"}));
  EXPECT_TRUE(fails_with(validate(Graph{{method("a", 0), method("b", std::nullopt)}}),
                         {"state 'keys'", "at byte 0 of 'both', and at byte 0 of 'keys'"}));
}

TEST(HostilePte, UsesOfAListOfTensorsCannotOutgrowTheFile) {
  const auto check_with = [](std::size_t items, const auto& use) {
    Script script;
    const ValueId from = script.add(executorch::TensorList{std::vector(items, script.input(0))});
    const ValueId to = script.add(executorch::TensorList{std::vector(items, script.tensor(16))});
    use(script, from, to, items);
    return executorch::check_program(executorch::encode({{script.method}}));
  };
  using Use = void (*)(Script&, ValueId, ValueId, std::size_t);
  const std::initializer_list<Use> uses = {
      [](Script& s, ValueId list, ValueId, std::size_t n) { s.kernel(std::vector(n, list), 32); },
      [](Script& s, ValueId list, ValueId, std::size_t n) { s.delegate(std::vector(n, list)); },
      [](Script& s, ValueId list, ValueId, std::size_t n) { s.method.outputs.assign(n, list); },
      [](Script& s, ValueId list, ValueId, std::size_t n) {
        while (s.next() < n) s.emit(executorch::JumpIfFalse{list, s.next() + 1});
      },
      [](Script& s, ValueId from, ValueId to, std::size_t) { s.emit(executorch::Move{from, to}); },
      [](Script& s, ValueId from, ValueId to, std::size_t) {
        s.call("executorch_prim::et_view", {from, to});
      }};
  for (const Use use : uses) {
    EXPECT_TRUE(succeeds(check_with(4, use)));
    EXPECT_TRUE(fails_with(check_with(500, use), {"shares its lists", "limit"}));
  }
}

::testing::AssertionResult is_not_mended(const executorch::Program& program, std::string_view why) {
  const executorch::PlannedProgram planned = must(executorch::plan_program(encode(program)));
  if (!planned.file.empty()) return ::testing::AssertionFailure() << "it is mended";
  return mentions(planned.verdict.violations.at(0).message, {"cannot be mended", why});
}

TEST(HostilePte, AResultInPlaceThatLooksLikeAViewOfAnotherTensorIsNotMovedWithThatOne) {
  Script script;
  const ValueId changed = script.input(0, 64);
  const ValueId other = script.kernel({changed}, 0, 16);
  const ValueId result = script.kernel({changed}, 0, 16, "aten::add_");
  script.output(script.kernel({other, result}, 64));
  EXPECT_TRUE(is_not_mended({{script.method}}, "value 2 may be value 0"));
}

TEST(HostilePte, AMendThatReadsBackAsAnotherProgramLeavesTheFaultOfTheInputToBeNamed) {
  Script script;
  const ValueId state = script.tensor(0);
  const ValueId pointer = script.tensor(16);
  const ValueId result = script.tensor(32);
  script.method.tensor(state)->name = "state";
  script.method.tensor(result)->name = "result";
  script.emit(executorch::Move{state, pointer});
  script.call("aten::add_", {pointer, result});
  script.output(script.kernel({result}, 8));
  EXPECT_TRUE(is_not_mended({{script.method}}, "would read as others"));
}

TEST(HostilePte, StateThatClashesInABufferThatAnotherMethodMayShareIsRefusedAsUnmendable) {
  Script keeper("keeper");
  for (const Bytes offset : {32, 48}) {
    keeper.method.tensor(keeper.tensor(offset, 32))->name = "state" + std::to_string(offset);
  }
  Script guest("guest");
  guest.output(guest.kernel({guest.input(0)}, 16));
  EXPECT_TRUE(is_not_mended({{keeper.method, guest.method}}, "state that methods may share"));
}

TEST(HostileTflite, OneSubgraphListedOverAndOverCannotOutgrowTheFile) {
  ModelSketch sketch{std::vector<SubgraphSketch>(200)};
  sketch.subgraphs[0].tensors.assign(200, {{4}});
  std::string file = build(sketch);
  ASSERT_TRUE(succeeds(tflite_micro::read_graph(file)));

  const TableView root(file);
  const auto list = static_cast<std::size_t>(root.bytes(2).data() - file.data());
  const auto first = static_cast<std::size_t>(root.item(2, 0).address() - file.data());
  for (std::size_t slot = list; slot < list + 4 * sketch.subgraphs.size(); slot += 4) {
    fuzz::store(file, slot, 4, static_cast<std::int64_t>(first - slot));
  }
  EXPECT_TRUE(fails_with(tflite_micro::read_graph(file), {"its tables do not fit"}));
}

// Trying every place for every height of a band took the square of the stride, for each band.
TEST(HostileTflite, ARewriteComesToAnEndWhateverTheStride) {
  const ModelSketch sketch{{{
      .tensors = {{.shape = {1, 600'001, 1, 1}, .type = 0},
                  {.shape = {1, 600'001, 1, 64}, .type = 0},
                  {.shape = {1, 20, 1, 64}, .type = 0}},
      .inputs = {0},
      .outputs = {2},
      .operators = {{opcode::relu, {0}, {1}},
                    {opcode::max_pool_2d, {1}, {2}, {0, 1, 30'001, 3, 32'000}}},
  }}};
  const tflite_micro::PlannedModel planned = must(tflite_micro::plan_model(
      build(sketch), {}, {.target = {.own_kernels = true}, .rewrite = true}));
  EXPECT_LE(planned.total_bytes, planned.baseline_total_bytes);
  EXPECT_TRUE(must(tflite_micro::check_model(planned.file)).verdict.checked);
}

TEST(HostileTflite, PreservingInputsThatTheRuntimeLeavesAloneCostsNothing) {
  constexpr int transpose_conv = 67;
  const ModelSketch sketch{{{
      .tensors = {{.shape = {4}, .type = 2, .buffer = 1},
                  {.shape = {3, 2, 2, 2}, .data = std::string(24, 'w')},
                  {{1, 4, 4, 2}},
                  {{1, 8, 8, 3}}},
      .inputs = {2},
      .outputs = {3},
      .operators = {{transpose_conv, {0, 1, 2}, {3}}},
  }}};
  const tflite_micro::Target target{tflite_micro::Kernels::cmsis_nn, 32, /*preserve_inputs=*/true,
                                    /*own_kernels=*/true};
  const Bytes scratch = 8 * 3 * 2 * 4;  // Two rows of the output, as 32-bit sums.
  EXPECT_EQ(must(tflite_micro::plan_model(build(sketch), {}, {target})).head_bytes,
            4 * 4 * 2 + 8 * 8 * 3 + scratch);
}

TEST(HostileTflite, AnInputThatNoPlanCanPreserveIsNamedWithTheCause) {
  ModelSketch sketch = chain({16, 16, 64});
  sketch.subgraphs.push_back({.tensors = {{.shape = {16}, .name = "count", .variable = true}}});
  EXPECT_TRUE(succeeds(tflite_micro::plan_model(build(sketch), {}, {{.own_kernels = true}})));
  EXPECT_TRUE(fails_with(
      tflite_micro::plan_model(build(sketch), {}, {{.preserve_inputs = true, .own_kernels = true}}),
      {"cannot be preserved", "'t0'", "variable 'count'"}));
}

}  // namespace
}  // namespace arenaplan::test
