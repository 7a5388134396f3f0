#pragma once

// What must hold whatever the input. Each of these throws std::logic_error if it does not.

#include <string>
#include <string_view>

#include "arenaplan/check/check.h"
#include "arenaplan/pack/pack.h"

namespace arenaplan::fuzz {

void require(bool holds, std::string_view property);

/// It says something, in UTF-8, and nothing in it but a line feed can steer a terminal.
void require_readable(std::string_view message);

/// Whether it is an error, which must then be readable.
template <class T>
bool refused(const Result<T>& result) {
  if (!result) require_readable(result.error().message);
  return !result;
}

template <class T>
T required(Result<T> result, const std::string& property) {
  if (!result) require(false, property + ", but: " + result.error().message);
  return std::move(*result);
}

/// Whether it is proved. If not, there must be readable reasons.
template <class Checked>
bool proved(const Verdict<Checked>& verdict) {
  require(verdict.checked.has_value() == verdict.violations.empty(), "a proof or reasons");
  for (const Violation& violation : verdict.violations) require_readable(violation.message);
  return verdict.checked.has_value();
}

template <class Checked>
Checked required_proof(Result<Verdict<Checked>> verdict, const std::string& property) {
  return required(require_safe(std::move(verdict)), property);
}

/// Counted in polls and not in seconds, so that a finding can be run again.
Effort little_effort();

std::string content_of(const std::string& path);

}  // namespace arenaplan::fuzz
