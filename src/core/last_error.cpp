#include "core/last_error.h"

#include <array>

namespace arenaplan {
namespace {

// With no destructor, it can still be used while its thread or the process ends.
thread_local std::array<char, 4096> last_message{};

}  // namespace

arenaplan_status report_to_c(const Error& error) noexcept {
  std::size_t length = error.message.copy(last_message.data(), last_message.size() - 1);
  while (length > 0 && (error.message[length] & 0xc0) == 0x80) --length;  // Never half a character.
  last_message[length] = '\0';

  switch (error.code) {
    case ErrorCode::invalid_argument:
      break;
    case ErrorCode::io:
      return ARENAPLAN_IO;
    case ErrorCode::unsupported:
      return ARENAPLAN_UNSUPPORTED;
    case ErrorCode::unsafe:
      return ARENAPLAN_UNSAFE;
    case ErrorCode::out_of_memory:
      return ARENAPLAN_OUT_OF_MEMORY;
    case ErrorCode::unavailable:
      return ARENAPLAN_UNAVAILABLE;
    case ErrorCode::device_failure:
      return ARENAPLAN_DEVICE_FAILURE;
    case ErrorCode::not_found:
      return ARENAPLAN_NOT_FOUND;
    case ErrorCode::no_deleter:
      return ARENAPLAN_NO_DELETER;
    case ErrorCode::does_not_fit:
      return ARENAPLAN_DOES_NOT_FIT;
  }
  return ARENAPLAN_INVALID_ARGUMENT;
}

}  // namespace arenaplan

const char* arenaplan_last_error(void) { return arenaplan::last_message.data(); }
