#include "fuzz/flatbuffer.h"

#include <flatbuffers/reflection.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace arenaplan::fuzz {
namespace {

/// Zero outside the file, which may be damaged already.
std::size_t load(const std::string& file, std::size_t at, std::size_t width) {
  std::size_t number = 0;
  if (at <= file.size() && width <= file.size() - at) std::memcpy(&number, &file[at], width);
  return number;
}

/// A field of one table.
struct Site {
  enum class Kind : std::uint8_t { number, numbers, string, table, tables };

  Kind kind = Kind::number;
  std::size_t width = 4;  ///< Of the number, or of an element.
  std::size_t table = 0;
  std::size_t slot = 0;  ///< In the vtable.
};

class Mutator {
 public:
  Mutator(std::string& file, Dice& dice, const reflection::Schema& schema)
      : file_(file), dice_(dice), schema_(schema) {
    find_sites(*schema.root_table(), follow(0));
  }

  void mutate(Words strings) {
    if (sites_.empty()) return mutate_bytes(file_, dice_);
    // Most of the schema's fields are left out of a file, and few of those matter.
    const std::vector<Site>* peers = nullptr;
    Site site;
    for (int tries = 0; tries < 4 && (peers == nullptr || position(site) == 0); ++tries) {
      peers = &sites_[pick(dice_, pick_from_)];
      site = pick(dice_, *peers);
    }
    const Site& peer = pick(dice_, *peers);
    switch (site.kind) {
      case Site::Kind::number:
        return change_number(make_room(site), site.width, value_of(peer));
      case Site::Kind::numbers:
        return change_numbers(site, *peers);
      case Site::Kind::string:
        return set_list(site, std::string(pick(dice_, strings)));
      case Site::Kind::table:
        return point(make_room(site), follow(position(peer)));
      case Site::Kind::tables:
        return change_tables(follow(position(site)));
    }
  }

 private:
  std::size_t follow(std::size_t at) const { return at + load(file_, at, 4); }

  std::size_t vtable_of(std::size_t table) const {
    return table - static_cast<std::int32_t>(load(file_, table, 4));
  }

  /// Zero for a field that is left out.
  std::size_t position(const Site& site) const {
    const std::size_t vtable = vtable_of(site.table);
    const std::size_t offset =
        site.slot < load(file_, vtable, 2) ? load(file_, vtable + site.slot, 2) : 0;
    return offset == 0 ? 0 : site.table + offset;
  }

  std::size_t value_of(const Site& site) const {
    return position(site) == 0 ? 0 : load(file_, position(site), site.width);
  }

  std::size_t length_of(std::size_t list, std::size_t width) const {
    const std::size_t length = load(file_, list, 4);
    return list + 4 + length * width <= file_.size() ? length : 0;
  }

  std::string elements_of(const Site& site) const {
    const std::size_t list = follow(position(site));
    const std::size_t length = position(site) == 0 ? 0 : length_of(list, site.width);
    return length == 0 ? "" : file_.substr(list + 4, length * site.width);
  }

  void add(const void* type, const Site& site) {
    sites_[{type, site.slot}].push_back(site);
    pick_from_.emplace_back(type, site.slot);
  }

  void find_sites(const reflection::Object& type, std::size_t table) {
    if (table >= file_.size() || pick_from_.size() > file_.size()) return;
    if (type.fields()->size() == 0) {
      // The schema does not say what is in it. An operator's options are mostly bytes and ints.
      for (std::size_t slot = 4; slot < 18; slot += 2) {
        Site site{Site::Kind::number, 4, table, slot};
        if (position(site) % 4 != 0) site.width = 1;
        add(&type, site);
      }
    }
    for (const reflection::Field* field : *type.fields()) {
      const reflection::Type& of = *field->type();
      Site site{Site::Kind::number, 4, table, field->offset()};
      const std::size_t at = position(site);
      if (of.base_type() == reflection::String) {
        site = {Site::Kind::string, 1, table, site.slot};
      } else if (of.base_type() == reflection::Obj || of.base_type() == reflection::Union) {
        site.kind = Site::Kind::table;
        const reflection::Object* inner = type_at(site, of);
        if (at != 0 && inner != nullptr) find_sites(*inner, follow(at));
      } else if (of.base_type() != reflection::Vector) {
        site.width = flatbuffers::GetTypeSize(of.base_type());
      } else if (of.element() != reflection::Obj) {
        site = {Site::Kind::numbers, flatbuffers::GetTypeSize(of.element()), table, site.slot};
      } else {
        site.kind = Site::Kind::tables;
        for (std::size_t i = 0; at != 0 && i < length_of(follow(at), 4); ++i) {
          find_sites(*schema_.objects()->Get(of.index()), follow(follow(at) + 4 + 4 * i));
        }
      }
      add(&type, site);
    }
  }

  const reflection::Object* type_at(const Site& site, const reflection::Type& of) const {
    if (of.base_type() == reflection::Obj) return schema_.objects()->Get(of.index());
    const std::size_t tag = value_of({Site::Kind::number, 1, site.table, site.slot - 2});
    const auto& members = *schema_.enums()->Get(of.index())->values();
    if (tag == 0 || tag >= members.size()) return nullptr;
    return schema_.objects()->Get(members.Get(tag)->union_type()->index());
  }

  std::size_t append(const std::string& bytes, std::size_t before_alignment = 0) {
    while ((file_.size() + before_alignment) % 8 != 0) file_ += '\0';
    file_ += bytes;
    return file_.size() - bytes.size();
  }

  void put(std::size_t at, std::size_t width, std::size_t number) {
    store(file_, at, width, static_cast<std::int64_t>(number));
  }

  void point(std::size_t from, std::size_t to) { put(from, 4, to - from); }

  /// A field that is left out goes to the end of the file, with a new vtable that says so.
  std::size_t make_room(const Site& site) {
    if (position(site) != 0) return position(site);
    const std::size_t old = std::min(vtable_of(site.table), file_.size());
    std::string slots = file_.substr(old, load(file_, old, 2));
    slots.resize(std::max(slots.size(), site.slot + 2));
    const std::size_t vtable = append(slots);
    const std::size_t field = append(std::string(8, '\0'));
    put(vtable, 2, slots.size());
    put(vtable + site.slot, 2, field - site.table);
    put(site.table, 4, site.table - vtable);
    return field;
  }

  void set_list(const Site& site, const std::string& elements) {
    const std::size_t field = make_room(site);
    const std::size_t list = append(std::string(4, '\0') + elements + '\0', 4);
    put(list, 4, elements.size() / site.width);
    point(field, list);
  }

  void change_number(std::size_t at, std::size_t width, std::size_t of_a_peer) {
    const std::size_t now = load(file_, at, width);
    const auto awkward = static_cast<std::size_t>(awkward_number(dice_));
    const std::size_t any_code = below(dice_, 170);
    put(at, width,
        pick(dice_, std::array{now + 1, now - 1, of_a_peer, any_code, awkward, awkward}));
  }

  void change_numbers(const Site& site, const std::vector<Site>& peers) {
    const std::string elements = elements_of(site);
    // The bytes of a constant are ints where they matter, such as in amounts of padding.
    const std::size_t width = site.width == 1 && elements.size() % 4 == 0 ? 4 : site.width;
    const std::size_t index = below(dice_, elements.size() / width) * width;
    const std::size_t at = follow(position(site)) + 4 + index;
    const std::string other = elements_of(pick(dice_, peers)).substr(0, 256);
    const std::size_t choice = elements.empty() ? 0 : below(dice_, 8);
    if (choice == 0) return set_list(site, other);
    if (choice == 1)
      return set_list(site, elements.substr(0, index) + other.substr(0, width) +
                                elements.substr(index + below(dice_, 2) * width));
    if (choice == 2) return put(follow(position(site)), 4, index / site.width);
    const std::size_t old = load(file_, at, width);
    change_number(at, width, load(other, 0, width));
    if (choice > 4) return;
    // The same change in every such list, so that shapes which agreed still do.
    for (const Site& peer : peers) {
      const std::size_t there = follow(position(peer)) + 4 + index;
      if (index < elements_of(peer).size() && load(file_, there, width) == old) {
        put(there, width, load(file_, at, width));
      }
    }
  }

  /// Shortens the list, or swaps two of its tables, or has one twice.
  void change_tables(std::size_t list) {
    const std::size_t length = length_of(list, 4);
    const std::size_t first = list + 4 + 4 * below(dice_, length);
    const std::size_t second = list + 4 + 4 * below(dice_, length);
    if (first == second) return put(list, 4, below(dice_, length));
    const std::size_t table = follow(first);
    point(first, follow(second));
    if (below(dice_, 2) == 0) point(second, table);
  }

  using FieldOfType = std::pair<const void*, std::size_t>;

  std::string& file_;
  Dice& dice_;
  const reflection::Schema& schema_;
  std::map<FieldOfType, std::vector<Site>> sites_;
  std::vector<FieldOfType> pick_from_;  ///< Once for each site.
};

}  // namespace

void mutate_flatbuffer(std::string& file, Dice& dice, const std::string& schema, Words strings) {
  Mutator(file, dice, *reflection::GetSchema(schema.data())).mutate(strings);
}

}  // namespace arenaplan::fuzz
