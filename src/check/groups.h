#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace arenaplan::checker {

/// A list of values for each key, all in one allocation.
template <class Value>
class Groups {
 public:
  /// `list(add)` calls `add(key, value)` for every entry. It runs twice, to count and then to fill.
  /// Each group keeps the order in which its values were added.
  template <class List>
  Groups(std::size_t keys, const List& list) : starts_(keys + 2) {
    list([&](std::uint32_t key, const Value&) { ++starts_[key + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    values_.resize(starts_.back());
    list([&](std::uint32_t key, const Value& value) { values_[starts_[key + 1]++] = value; });
  }

  std::span<const Value> operator[](std::uint32_t key) const {
    return {values_.data() + starts_[key], starts_[key + 1] - starts_[key]};
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<Value> values_;
};

}  // namespace arenaplan::checker
