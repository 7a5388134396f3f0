#pragma once

// How tests steer the stand-in for CUDA's driver, and what they can ask it.

#include <cstddef>
#include <string>
#include <vector>

namespace arenaplan::test {

class CudaStandIn {
 public:
  static constexpr std::size_t device_bytes = std::size_t{256} << 20;

  /// Back to two devices, no failure to come, and no breaches.
  virtual void reset() = 0;
  virtual void set_devices(int count) = 0;
  /// From now on, call number `index` of that function, counted from 0, fails with `status`.
  virtual void fail(const std::string& function, int index, int status) = 0;
  virtual bool has_failed() = 0;

  /// Context references, blocks, streams and events that have not been given back.
  virtual std::size_t live_objects() = 0;
  /// Each call that broke the driver's contract, or would have blocked a real driver.
  virtual std::vector<std::string> breaches() = 0;

 protected:
  ~CudaStandIn() = default;
};

}  // namespace arenaplan::test

extern "C" arenaplan::test::CudaStandIn* arenaplan_cuda_stand_in();
