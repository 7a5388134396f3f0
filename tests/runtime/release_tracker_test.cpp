#include "arenaplan/runtime/release_tracker.h"

#include <atomic>
#include <thread>

#include "arenaplan/memory/backends.h"
#include "arenaplan/planner/planner.h"
#include "support/allocation_faults.h"
#include "support/method_builder.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

using Names = std::vector<std::string>;

CheckedPlan checked(const MethodBuilder& m) {
  return must(require_safe(check(m.graph(), must(plan(m.graph())).plan)));
}

class Tracking : public ::testing::Test {
 protected:
  ReleaseTracker track() {
    return must(ReleaseTracker::create(
        checked(m), 0, [this](TensorId owner) { freed.push_back(m.method.tensors[owner].name); }));
  }

  void finish(ReleaseTracker& tracker, const Names& ops) const {
    for (const std::string& op : ops) must(tracker.finished(m.op_id(op)));
  }

  MethodBuilder m = cross_stream_method();
  const Names all_but_the_last_reader{"Shape_1", "Expand_1", "Shape_2",
                                      "Squeeze", "Reshape",  "Concat_7"};
  Names freed;
};

TEST_F(Tracking, AnOwnerGoesOnceAfterItsLastConsumerOnAnyStreamInEveryRun) {
  ReleaseTracker tracker = track();
  for (int run = 0; run < 3; ++run) {
    freed.clear();
    finish(tracker, all_but_the_last_reader);
    EXPECT_EQ(freed, Names{"y"});
    finish(tracker, {"Expand_2"});
    EXPECT_EQ(freed, (Names{"y", "shape"}));
    must(tracker.end_run());
    EXPECT_EQ(freed.size(), 2U);
  }
}

TEST_F(Tracking, AQueuedOpCountsOnlyOnceItHasReallyFinishedOnTheDevice) {
  const DeviceRegistry devices = must(system_devices());
  for (const Device& device : {Device{}, Device{"opencl", 0}}) {
    freed.clear();
    ReleaseTracker tracker = track();
    finish(tracker, all_but_the_last_reader);
    const auto stream = must(must(devices.open(device))->create_stream());
    auto hold = must(stream->hold());
    must(tracker.finished(m.op_id("Expand_2"), must(stream->record())));
    must(tracker.poll());
    EXPECT_EQ(freed, Names{"y"});

    hold.reset();
    must(stream->synchronize());
    must(tracker.poll());
    EXPECT_EQ(freed, (Names{"y", "shape"}));
  }
}

TEST_F(Tracking, WhatNothingReadsGoesAfterEveryOpThatWritesIt) {
  m = MethodBuilder();
  m.tensor("whole", 128);
  m.part("low", 64, "whole", 0);
  m.part("high", 64, "whole", 64);
  m.tensor("untouched", 64);
  m.op("one", {}, {"low"}, "a");
  m.op("two", {}, {"high"}, "b");
  ReleaseTracker tracker = track();
  finish(tracker, {"two"});
  EXPECT_EQ(freed, Names{});
  finish(tracker, {"one"});
  EXPECT_EQ(freed, Names{"whole"});
  must(tracker.end_run());
  EXPECT_EQ(freed, (Names{"whole", "untouched"}));
}

TEST_F(Tracking, AWrongReportIsAnErrorThatChangesNothing) {
  ReleaseTracker tracker = track();
  finish(tracker, all_but_the_last_reader);
  EXPECT_TRUE(fails_with(tracker.finished(m.op_id("Reshape")), {"twice"}));
  EXPECT_TRUE(fails_with(tracker.finished(99), {"no op 99"}));
  EXPECT_TRUE(fails_with(tracker.finished(m.op_id("Expand_2"), nullptr), {"null"}));
  EXPECT_EQ(freed, Names{"y"});
}

TEST_F(Tracking, ARunThatFailedStillReleasesEachOwnerOnce) {
  ReleaseTracker tracker = track();
  finish(tracker, {"Shape_1", "Expand_1", "Shape_2"});
  must(tracker.end_run());
  EXPECT_EQ(freed, (Names{"y", "shape"}));
  finish(tracker, all_but_the_last_reader);
  EXPECT_EQ(freed, (Names{"y", "shape", "y"}));
}

TEST_F(Tracking, AnEventThatFailsReleasesNothingThatItsOpMayStillUse) {
  struct Lost : Event {
    Result<bool> is_done() override { return Error{ErrorCode::device_failure, "lost"}; }
    Result<void> synchronize() override { return is_done().error(); }
  };
  ReleaseTracker tracker = track();
  finish(tracker, all_but_the_last_reader);
  must(tracker.finished(m.op_id("Expand_2"), std::make_shared<Lost>()));
  EXPECT_TRUE(fails_with(tracker.poll(), {"lost"}));
  EXPECT_TRUE(fails_with(tracker.end_run(), {"lost"}));
  EXPECT_EQ(freed, Names{"y"});
}

TEST_F(Tracking, APlanWithNoReleasesIsRefused) {
  Plan silent = checked(m).plan();
  silent.methods[0].releases.reset();
  const CheckedPlan accepted = must(require_safe(check(m.graph(), silent)));
  EXPECT_TRUE(fails_with(ReleaseTracker::create(accepted, 0, [](TensorId) {}), {"releases"}));
  EXPECT_TRUE(fails_with(ReleaseTracker::create(accepted, 1, [](TensorId) {}), {"no method 1"}));
}

TEST_F(Tracking, ThreadsThatReportAtOnceReleaseEachOwnerOnceAndOnlyAfterAllReaders) {
  constexpr std::size_t threads = 4;
  constexpr std::size_t tensors = 100;
  m = MethodBuilder();
  for (std::size_t i = 0; i < tensors; ++i) {
    const std::string name = m.tensor(std::to_string(i), 8).name;
    m.method.tensors.back().external = true;
    for (std::size_t t = 0; t < threads; ++t) {
      m.op(name + "@" + std::to_string(t), {name}, {}, std::to_string(t));
    }
  }
  std::vector<int> ran(threads * tensors);  // Plain, so ThreadSanitizer judges the ordering too.
  std::vector<int> releases(tensors);
  int run = 0;
  ReleaseTracker tracker = must(ReleaseTracker::create(checked(m), 0, [&](TensorId owner) {
    ++releases[owner];
    for (std::size_t t = 0; t < threads; ++t) EXPECT_EQ(ran[owner * threads + t], run);
  }));
  for (run = 1; run <= 20; ++run) {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (OpId first = 0; first < threads; ++first) {
      workers.emplace_back([&, first] {
        const auto stream = must(HostStream::create());
        for (OpId op = first; op < ran.size(); op += threads) {
          must(stream->run([&, op] { ran[op] = run; }));
          if (first % 2 == 0) must(stream->synchronize());
          must(first % 2 == 0 ? tracker.finished(op)
                              : tracker.finished(op, must(stream->record())));
          must(tracker.poll());
        }
      });
    }
    workers.clear();
    must(tracker.end_run());
    EXPECT_EQ(releases, std::vector<int>(tensors, run));
  }
}

#if defined(__cpp_exceptions)
TEST_F(Tracking, AFailureOfEachBookkeepingAllocationInTurnLeaksNothing) {
  const CheckedPlan proved = checked(m);
  std::size_t failures = 0;
  for (bool failed = true; failed; ++failures) {
    const std::ptrdiff_t before = live_allocations();
    bool created = false;
    {
      const FailingAllocation fault(failures);
      created = ReleaseTracker::create(proved, 0, [](TensorId) {}).has_value();
      failed = fault.happened();
    }
    EXPECT_EQ(live_allocations(), before);
    EXPECT_NE(created, failed);
  }
  EXPECT_GT(failures, 5U);
}
#endif

}  // namespace
}  // namespace arenaplan::test
