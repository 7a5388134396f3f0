#pragma once

#include <vector>

#include "arenaplan/model/problem.h"
#include "pack/clashes.h"
#include "pack/layout.h"

namespace arenaplan::packing {

enum class FitOrder {
  largest_then_earliest,
  largest_then_latest,
  latest,                  ///< An output before its input, which a shifted permit wants above it.
  strictest_then_largest,  ///< By alignment, so that the others can fill its padding.
};

std::vector<BufferId> order_buffers(const Problem& problem, FitOrder order);

/// Lowest first, so that first fit lets each buffer of `layout` drop as far as it can.
std::vector<BufferId> order_by_offset(const Layout& layout);

/// Places the pins, then each other buffer in `order` at its lowest allowed offset.
Layout first_fit(const Problem& problem, const Clashes& clashes,
                 const std::vector<BufferId>& order);

}  // namespace arenaplan::packing
