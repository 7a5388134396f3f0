#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

namespace arenaplan {

enum class ErrorCode : std::uint8_t {
  invalid_argument,  ///< The call, or the content of a file, is wrong.
  io,                ///< A file could not be read or written.
  unsupported,       ///< Well formed, but newer than this version or past a stated limit.
  unsafe,            ///< The checker refused a plan.
  out_of_memory,     ///< A device, a pool's limit or the host has no more to give.
  unavailable,       ///< A device or its library is not there.
  device_failure,    ///< A driver or the kernel reported an error.
  not_found,         ///< No such name, index, address or handle, or one that has been freed.
  no_deleter,        ///< A DLPack tensor has no deleter, so nothing was freed.
  does_not_fit,      ///< No plan within the capacity was found.
};

struct Error {
  ErrorCode code = ErrorCode::invalid_argument;
  /// For a person: the place and the cause, with no "error:" in front and no newline at the end.
  std::string message;
};

/// A value, or the Error that prevented it. The members are those of std::expected. Reading the
/// side that is not there is a bug in the caller.
template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
    requires(std::is_convertible_v<U, T> && !std::is_same_v<std::remove_cvref_t<U>, Error> &&
             !std::is_same_v<std::remove_cvref_t<U>, Result>)
  Result(U&& value) : state_(std::in_place_index<0>, std::forward<U>(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool has_value() const { return state_.index() == 0; }
  explicit operator bool() const { return has_value(); }

  T& value() & { return std::get<0>(state_); }
  const T& value() const& { return std::get<0>(state_); }
  T&& value() && { return std::get<0>(std::move(state_)); }
  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T&& operator*() && { return std::move(*this).value(); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

  const Error& error() const& { return std::get<1>(state_); }
  Error&& error() && { return std::get<1>(std::move(state_)); }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool has_value() const { return !error_.has_value(); }
  explicit operator bool() const { return has_value(); }

  const Error& error() const& { return error_.value(); }
  Error&& error() && { return std::move(error_).value(); }

 private:
  std::optional<Error> error_;
};

}  // namespace arenaplan
