#pragma once

// What every back end says in the same words.

#include <cstddef>
#include <string_view>

#include "arenaplan/core/bytes.h"
#include "core/text.h"

namespace arenaplan {

inline Result<void> check_index(std::string_view type, int index, std::size_t devices) {
  if (index >= 0 && static_cast<std::size_t>(index) < devices) return {};
  return make_error(ErrorCode::unavailable, "there {} only {} {} device{}, counted from 0",
                    devices == 1 ? "is" : "are", devices, type, devices == 1 ? "" : "s");
}

inline Error no_room(Bytes bytes, std::string_view device, std::string_view why) {
  return make_error(ErrorCode::out_of_memory, "{} has no room for {} bytes: {}", device,
                    with_commas(bytes), why);
}

inline Error no_event() { return invalid("there is no event to wait for"); }

}  // namespace arenaplan
