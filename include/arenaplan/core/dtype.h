#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "arenaplan/core/bytes.h"
#include "arenaplan/core/result.h"

namespace arenaplan {

/// The type of a tensor's elements.
struct DType {
  /// The values are DLPack's type codes.
  enum class Kind : std::uint8_t {
    signed_integer = 0,
    unsigned_integer = 1,
    floating = 2,
    bfloat = 4,
    complex = 5,
    boolean = 6,
    float8_e3m4 = 7,
    float8_e4m3 = 8,
    float8_e4m3b11fnuz = 9,
    float8_e4m3fn = 10,
    float8_e4m3fnuz = 11,
    float8_e5m2 = 12,
    float8_e5m2fnuz = 13,
    float8_e8m0fnu = 14,
    float6_e2m3fn = 15,
    float6_e3m2fn = 16,
    float4_e2m1fn = 17,
  };

  Kind kind = Kind::unsigned_integer;
  std::uint8_t bits = 8;

  friend bool operator==(const DType&, const DType&) = default;
};

/// Reads the names that NumPy and PyTorch use: `float32`, `bfloat16`, `int4`, `bool`, and so on.
Result<DType> parse_dtype(std::string_view name);

/// Whether parse_dtype() can give this pair of kind and bits.
bool is_known(DType dtype);

std::string to_string(DType dtype);

/// The size of a dense tensor, with sub-byte elements packed. Fails on a negative dimension, and
/// on a size past max_bytes.
Result<Bytes> dense_bytes(std::span<const std::int64_t> shape, DType dtype);

}  // namespace arenaplan
