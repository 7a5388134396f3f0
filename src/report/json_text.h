#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace arenaplan::report {

using Json = nlohmann::ordered_json;

template <class T>
Json value_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

/// One line of ASCII. Names come from users' files, so broken UTF-8 is replaced and not thrown at.
inline std::string to_line(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace arenaplan::report
