#include "arenaplan/memory/tensor.h"

#include <array>

#include "arenaplan/memory/allocation.h"
#include "support/allocation_faults.h"
#include "support/fake_device.h"
#include "support/results.h"

namespace arenaplan::test {
namespace {

class Owning : public ::testing::Test {
 protected:
  Tensor row(const Bytes& bytes) {
    auto allocation = std::make_shared<Allocation>(must(Allocation::create(device, bytes, 64)));
    const TensorView view{.region = allocation->region(),
                          .device = &device->device(),
                          .allocator = device.get(),
                          .shape = {&bytes, 1}};
    return {view, allocation};
  }

  static constexpr Bytes size = 64;
  static constexpr DType int32{DType::Kind::signed_integer, 32};
  std::shared_ptr<FakeDevice> device = std::make_shared<FakeDevice>(Device{"npu", 0});
};

TEST_F(Owning, AnAllocationIsFreedOnceWhereverItIsMoved) {
  Allocation first = must(Allocation::create(device, 8, 8));
  Allocation second = must(Allocation::create(device, 16, 8));
  first = std::move(second);
  EXPECT_EQ(device->live(), 1U);
  EXPECT_EQ(first.region().bytes, 16);
  {
    const Allocation last(std::move(first));
  }
  EXPECT_EQ(device->live(), 0U);
}

TEST_F(Owning, ABadSizeOrAlignmentNeverReachesTheDevice) {
  EXPECT_TRUE(fails_with(Allocation::create(device, -1, 8), {"-1 bytes"}));
  EXPECT_TRUE(fails_with(Allocation::create(device, max_bytes + 1, 8), {"2^60"}));
  EXPECT_TRUE(fails_with(Allocation::create(device, 8, 0), {"alignment 0"}));
  EXPECT_TRUE(fails_with(Allocation::create(device, 8, 24), {"alignment 24"}));
  EXPECT_EQ(device->calls(), 0U);
}

TEST_F(Owning, AReinterpretedTensorSharesTheBytesAndKeepsThemAlive) {
  std::optional<Tensor> whole = row(size);
  const Tensor pair = must(whole->reinterpret(int32, std::vector<std::int64_t>{2}, 56));
  EXPECT_EQ(pair.region(), whole->region().slice(56, 8));
  whole.reset();
  EXPECT_EQ(device->live(), 1U);
  EXPECT_EQ(pair.shape()[0], 2);
}

TEST_F(Owning, AViewOfAViewDoesNotKeepTheViewsBeforeIt) {
  Tensor rest = must(row(size).reinterpret(DType{}, std::array{size}));
  const std::ptrdiff_t before = live_allocations();
  for (Bytes left = size - 1; left > 0; --left) {
    rest = must(rest.reinterpret(DType{}, std::array{left}, 1));
  }
  EXPECT_EQ(live_allocations(), before);
  EXPECT_EQ(rest.region().offset, size - 1);
  EXPECT_EQ(device->live(), 1U);
}

TEST_F(Owning, AReinterpretedTensorStaysInBounds) {
  const std::array<std::int64_t, 1> shape{2};
  EXPECT_TRUE(fails_with(row(size).reinterpret(int32, shape, 57), {"8 bytes at offset 57"}));
  EXPECT_TRUE(fails_with(row(size).reinterpret(int32, shape, -1), {"offset -1"}));
}

TEST_F(Owning, ACopyTakesTheWholeTensorAndRespectsReadOnly) {
  std::array<char, size> bytes{'a'};
  const Tensor tensor = row(size);
  EXPECT_TRUE(fails_with(tensor.copy_in(bytes.data(), size - 1), {"64", "63"}));
  must(tensor.copy_in(bytes.data(), size));
  const Tensor frozen = must(tensor.as_read_only().reinterpret(DType{}, {}));
  EXPECT_TRUE(fails_with(frozen.copy_in(bytes.data(), 1), {"read-only"}));
  must(frozen.copy_out(&bytes[1], 1));
  EXPECT_EQ(bytes[1], 'a');
}

}  // namespace
}  // namespace arenaplan::test
