#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "arenaplan/core/result.h"

namespace arenaplan {

/// A memory that an arena can lie in: `cpu`, `cuda:1`, or a name of the user's own such as `sram`.
struct Device {
  std::string type = "cpu";
  int index = 0;

  friend auto operator<=>(const Device&, const Device&) = default;
};

/// Reads `type` or `type:index`. No index means 0, so `cuda` and `cuda:0` are one device. A type is
/// up to 64 letters, digits, `_`, `-` and `.`.
Result<Device> parse_device(std::string_view name);

/// The inverse of parse_device(). Index 0 is spelled out only for `cuda` and `opencl`.
std::string to_string(const Device& device);

}  // namespace arenaplan
