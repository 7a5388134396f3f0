#pragma once

// What some operators take, estimated without placing anything.

#include <cstdint>
#include <span>
#include <vector>

#include "engines/tflite_micro/rewrite/network.h"

namespace arenaplan::tflite_micro {

struct Cost {
  Bytes peak = 0;  ///< Of the head, if every overlap that the kernels allow could be had at once.
  Bytes tail = 0;  ///< Of the operators and of the tensors that were added for them.
  std::int64_t macs = 0;
  Bytes copied = 0;

  Bytes arena() const { return peak + tail; }
  /// A stand-in for time.
  std::int64_t work() const { return macs + copied; }
  /// Of these operators and then those.
  Cost then(const Cost& next) const {
    return {std::max(peak, next.peak), tail + next.tail, macs + next.macs, copied + next.copied};
  }
};

/// The multiplies of convolutions and fully connected layers.
std::int64_t count_macs(const Model& model, const Operator& op);
/// The bytes that slices, concatenations and paddings write, even if onto themselves.
Bytes count_copied(const Model& model, const Operator& op);

/// Over the first subgraph.
std::int64_t sum_over(const Model& model, std::int64_t (*count)(const Model&, const Operator&));

struct Estimate {
  Cost cost;
  std::vector<Bytes> loads;  ///< The head that each operator needs.
};

/// For `ops` in the place of `run`. Their tensors are in the network's draft, new from `first_new`.
Estimate estimate(const Network& network, Run run, std::span<const Operator> ops,
                  std::size_t first_new);

}  // namespace arenaplan::tflite_micro
