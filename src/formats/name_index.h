#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/text.h"

namespace arenaplan {

/// Finds an item by its name. The names stay with their owner, so that a million cost 8 MB here
/// where a std::unordered_map would take 60.
class NameIndex {
 public:
  using Id = std::uint32_t;
  using NameOf = std::function<std::string_view(Id)>;

  struct Duplicate {
    Id first = 0;
    Id second = 0;
  };

  NameIndex(std::size_t count, NameOf name_of)
      : count_(count), name_of_(std::move(name_of)), slots_(std::bit_ceil(2 * count + 1), vacant) {
    for (Id id = 0; id < count; ++id) {
      Id& slot = slots_[slot_of(name_of_(id))];
      if (slot == vacant) {
        slot = id;
      } else if (!duplicate_) {
        duplicate_ = Duplicate{slot, id};
      }
    }
  }

  /// Over items with a `name`, which must stay where they are.
  template <class Item>
  explicit NameIndex(const std::vector<Item>& items)
      : NameIndex(items.size(), [&items](Id id) { return std::string_view(items[id].name); }) {}

  /// Over the names themselves.
  explicit NameIndex(const std::vector<std::string>& names)
      : NameIndex(names.size(), [&names](Id id) { return std::string_view(names[id]); }) {}

  std::size_t size() const { return count_; }
  const std::optional<Duplicate>& first_duplicate() const { return duplicate_; }

  std::optional<Id> find(std::string_view name) const {
    const Id id = slots_[slot_of(name)];
    return id == vacant ? std::nullopt : std::optional(id);
  }

  /// "unknown tensor 'x'; did you mean 'y'?"
  std::string unknown(std::string_view noun, std::string_view name) const {
    std::vector<std::string_view> names(count_);
    for (Id id = 0; id < count_; ++id) names[id] = name_of_(id);
    return text("unknown {} {}{}", noun, quoted_name(name), did_you_mean(name, names));
  }

 private:
  static constexpr Id vacant = ~Id{0};

  std::size_t slot_of(std::string_view name) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = std::hash<std::string_view>()(name) & mask;
    while (slots_[slot] != vacant && name_of_(slots_[slot]) != name) slot = (slot + 1) & mask;
    return slot;
  }

  std::size_t count_;
  NameOf name_of_;
  std::vector<Id> slots_;
  std::optional<Duplicate> duplicate_;
};

}  // namespace arenaplan
