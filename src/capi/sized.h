#pragma once

// The structs that start with `struct_size`, so that they can grow at their end while programs
// built against an older or a newer header go on working.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "arenaplan/arenaplan.h"
#include "core/text.h"
#include "core/try.h"

namespace arenaplan::capi {

/// Where a struct's last field started in the first release. These never change. That field is an
/// int64_t, so that no struct ends in padding, in which a new field would leave its size the same.
template <class Struct>
constexpr std::size_t first_last_field = 0;
template <>
inline constexpr auto first_last_field<arenaplan_tensor_spec> =
    offsetof(arenaplan_tensor_spec, offset);
template <>
inline constexpr auto first_last_field<arenaplan_op_spec> =
    offsetof(arenaplan_op_spec, scratch_alignment);
template <>
inline constexpr auto first_last_field<arenaplan_options> = offsetof(arenaplan_options, capacity);
template <>
inline constexpr auto first_last_field<arenaplan_arena_info> =
    offsetof(arenaplan_arena_info, baseline_bytes);
template <>
inline constexpr auto first_last_field<arenaplan_tensor_info> =
    offsetof(arenaplan_tensor_info, bytes);

template <class Struct>
Result<void> validate_size(const char* name, const Struct* given) {
  static_assert(first_last_field<Struct> > 0);
  constexpr std::size_t least = first_last_field<Struct> + sizeof(std::int64_t);
  constexpr std::size_t most = 1024;  // More than this was never set.
  if (given->struct_size >= least && given->struct_size <= most) return {};
  return invalid("{}->struct_size is {}; set it to the sizeof of the struct", name,
                 given->struct_size);
}

/// A field that the caller's header lacks is zero. One that this library lacks must be.
template <class Struct>
Result<Struct> read_sized(const char* name, const Struct* given) {
  ARENAPLAN_TRY(validate_size(name, given));
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), given->struct_size);
  const std::size_t known = std::min(bytes.size(), sizeof(Struct));
  if (std::ranges::any_of(bytes.subspan(known), [](unsigned char byte) { return byte != 0; })) {
    return make_error(ErrorCode::unsupported, "{} sets a field that is newer than arenaplan {}",
                      name, arenaplan_version());
  }
  Struct read{};
  std::memcpy(&read, given, known);
  return read;
}

/// Fills the fields that both the caller's header and this library have.
template <class Struct>
Result<void> write_sized(Struct* out, Struct value) {
  ARENAPLAN_TRY(validate_size("out", out));
  value.struct_size = out->struct_size;
  std::memcpy(out, &value, std::min(out->struct_size, sizeof value));
  return {};
}

}  // namespace arenaplan::capi
