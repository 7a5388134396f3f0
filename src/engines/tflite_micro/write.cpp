// Unpacking a model and packing it again would drop every field that is newer than our schema, so
// the old bytes stay as they are. FlatBuffers' references all point forwards, which lets a new root
// table in front of them refer to anything that they hold.

#include "engines/tflite_micro/write.h"

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "core/try.h"
#include "engines/tflite_micro/graph.h"
#include "engines/tflite_micro/layout.h"
#include "engines/tflite_micro/wire.h"

namespace arenaplan::tflite_micro {
namespace {

constexpr std::size_t word = 4;
/// Weights keep their alignment if they move by a multiple of this.
constexpr std::size_t weight_alignment = 16;
/// A vtable is 16-bit numbers: its own size, its table's size, then a place for each field.
constexpr std::size_t vtable_header = 4;
constexpr std::size_t known_root_vtable = wire::Root::VT_SIGNATURES + 2;

/// Numbers are little-endian.
void store(std::string& bytes, std::size_t at, std::size_t value, std::size_t width = word) {
  for (std::size_t index = 0; index < width; ++index) {
    bytes[at + index] = static_cast<char>(value >> (8 * index));
  }
}

void link(std::string& bytes, std::size_t from, std::size_t to) { store(bytes, from, to - from); }

std::string encode_plan(const Model& model, const OfflinePlan& plan) {
  std::vector<Bytes> words = {0, std::ssize(model.subgraphs), std::ssize(plan.offsets)};
  words.insert(words.end(), plan.offsets.begin(), plan.offsets.end());
  std::string bytes(word * words.size(), '\0');
  for (std::size_t index = 0; index < words.size(); ++index)
    store(bytes, word * index, words[index]);
  return bytes;
}

/// Every operator's table lies after the whole list, so the list can be permuted where it is.
void reorder_operators(std::string& bytes, const VerifiedFile& file, const Program& program,
                       const std::vector<OpId>& order) {
  std::vector<std::size_t> filled(program.model.subgraphs.size());
  for (const OpId id : order) {
    const std::optional<OperatorPlace>& place = program.schedule.steps[id].place;
    if (!place) continue;
    const auto& operators = *file.root().subgraphs()->Get(place->subgraph)->operators();
    link(bytes, file.position(operators.Data()) + word * filled[place->subgraph]++,
         file.position(operators.Get(place->index)));
  }
}

/// Where the data of the plan in force starts, if there is one and nothing else uses that data.
std::optional<std::size_t> own_plan_data(const VerifiedFile& file) {
  const wire::Root& root = file.root();
  const auto data_of = [&](std::uint32_t buffer) { return root.buffers()->Get(buffer)->data(); };
  const flatbuffers::Vector<std::uint8_t>* plan = nullptr;
  std::vector<const void*> others;
  for (std::uint32_t index = 0; index < count(root.metadata()); ++index) {
    const wire::Metadata& entry = *root.metadata()->Get(index);
    if (view(entry.name()) == plan_metadata_name) {
      plan = data_of(entry.buffer());
    } else {
      others.push_back(data_of(entry.buffer()));
    }
  }
  for (const wire::Subgraph* const subgraph : *root.subgraphs()) {
    for (std::uint32_t index = 0; index < count(subgraph->tensors()); ++index) {
      others.push_back(data_of(subgraph->tensors()->Get(index)->buffer()));
    }
  }
  if (plan == nullptr || std::count(others.begin(), others.end(), plan) > 0) return std::nullopt;
  return file.position(plan->data());
}

/// Builds what goes in front of the old bytes: a root table with one more buffer and one more
/// metadata entry.
class Front {
 public:
  explicit Front(const VerifiedFile& file)
      : file_(file), old_root_(*reinterpret_cast<const flatbuffers::Table*>(&file.root())) {}

  Result<std::string> build(std::string_view plan) && {
    bytes_.assign(word, '\0');
    bytes_ += wire::RootIdentifier();
    add_root();
    const std::size_t buffer_slot = extend(wire::Root::VT_BUFFERS, file_.root().buffers());
    const std::size_t entry_slot = extend(wire::Root::VT_METADATA, file_.root().metadata());

    const std::size_t entry = add_table(2);
    link(bytes_, entry_slot, entry);
    link(bytes_, entry + word, add_bytes(plan_metadata_name, word));
    store(bytes_, entry + 2 * word, count(file_.root().buffers()));

    const std::size_t buffer = add_table(1);
    link(bytes_, buffer_slot, buffer);
    link(bytes_, buffer + word, add_bytes(plan, weight_alignment));

    const std::size_t shift = reserve(0, weight_alignment);
    for (const auto& [from, old_position] : old_links_) link(bytes_, from, shift + old_position);
    ARENAPLAN_TRY(borrow_unknown_fields(shift));
    return std::move(bytes_);
  }

 private:
  std::size_t reserve(std::size_t size, std::size_t alignment = word) {
    const std::size_t start = align_up(std::ssize(bytes_), static_cast<Bytes>(alignment));
    bytes_.resize(start + size);
    return start;
  }

  /// A table whose first `fields` fields are a word each, after a vtable of at least `vtable_size`.
  std::size_t add_table(std::size_t fields, std::size_t vtable_size = 0) {
    vtable_size = std::max(vtable_size, vtable_header + 2 * fields);
    const std::size_t vtable = reserve(vtable_size);
    const std::size_t table = reserve(word * (1 + fields));
    store(bytes_, vtable, vtable_size, 2);
    store(bytes_, vtable + 2, word * (1 + fields), 2);
    for (std::size_t field = 0; field < fields; ++field) {
      store(bytes_, vtable + vtable_header + 2 * field, word * (1 + field), 2);
    }
    store(bytes_, table, table - vtable);
    return table;
  }

  /// A length, then the content at that alignment, then the zero that a string ends with.
  std::size_t add_bytes(std::string_view content, std::size_t alignment) {
    reserve(word);
    const std::size_t data = reserve(content.size() + 1, alignment);
    store(bytes_, data - word, content.size());
    bytes_.replace(data, content.size(), content);
    return data - word;
  }

  std::size_t old_vtable_size() const {
    return flatbuffers::ReadScalar<std::uint16_t>(old_root_.GetVTable());
  }

  /// Where the new root holds the field that has this place in the vtable.
  std::size_t root_field(std::size_t slot) const {
    return root_ + word * (1 + (slot - vtable_header) / 2);
  }

  void add_root() {
    root_vtable_ = reserve(0);
    root_ = add_table((known_root_vtable - vtable_header) / 2, old_vtable_size());
    link(bytes_, 0, root_);
    store(bytes_, root_field(wire::Root::VT_VERSION), file_.root().version());
    for (std::uint16_t slot = wire::Root::VT_OPERATOR_KINDS; slot < known_root_vtable; slot += 2) {
      if (slot == wire::Root::VT_BUFFERS || slot == wire::Root::VT_METADATA) continue;
      if (const auto* const target = old_root_.GetPointer<const std::uint8_t*>(slot)) {
        old_links_.emplace_back(root_field(slot), file_.position(target));
      } else {
        store(bytes_, root_vtable_ + slot, 0, 2);
      }
    }
  }

  /// Gives the root a copy of a list of tables with room for one more, and returns that room.
  template <class List>
  std::size_t extend(std::size_t slot, const List* old) {
    const std::size_t list = reserve(word * (count(old) + 2));
    link(bytes_, root_field(slot), list);
    store(bytes_, list, count(old) + 1);
    for (std::uint32_t index = 0; index < count(old); ++index) {
      old_links_.emplace_back(list + word * (1 + index), file_.position(old->Get(index)));
    }
    return list + word * (1 + count(old));
  }

  /// An unknown field cannot be copied, since it may be a number of any width or a reference that
  /// counts from where it lies. So the new root is stretched to take in the old field itself.
  Result<void> borrow_unknown_fields(std::size_t shift) {
    std::size_t end = 0;
    for (std::size_t slot = known_root_vtable; slot + 2 <= old_vtable_size(); slot += 2) {
      const std::size_t old_place = old_root_.GetOptionalFieldOffset(slot);
      if (old_place == 0) continue;
      const std::size_t old_table = shift + file_.position(&old_root_) - root_;
      const std::size_t old_size =
          flatbuffers::ReadScalar<std::uint16_t>(old_root_.GetVTable() + 2);
      end = std::max(end, old_table + std::max(old_size, old_place));
      if (end > UINT16_MAX) {
        return make_error(ErrorCode::unsupported,
                          "field {} of the root table is newer than this version, and cannot be "
                          "kept in a model with so many tensors and buffers",
                          (slot - vtable_header) / 2);
      }
      store(bytes_, root_vtable_ + slot, old_table + old_place, 2);
      store(bytes_, root_vtable_ + 2, end, 2);
    }
    return {};
  }

  const VerifiedFile& file_;
  const flatbuffers::Table& old_root_;
  std::string bytes_;
  std::size_t root_vtable_ = 0;
  std::size_t root_ = 0;
  /// References into the old bytes, which can be written once the front's size is known.
  std::vector<std::pair<std::size_t, std::size_t>> old_links_;
};

}  // namespace

Result<std::string> write_model(std::string_view file, const Program& program,
                                const CheckedPlan& plan) {
  ARENAPLAN_ASSIGN(const VerifiedFile verified, VerifiedFile::open(file));
  const OfflinePlan offline =
      to_offline_plan(program, plan.plan().methods[0].order, offsets_of(plan.plan()));
  const std::string encoded = encode_plan(program.model, offline);

  std::string bytes(file);
  reorder_operators(bytes, verified, program, offline.order);
  if (const std::optional<std::size_t> data = own_plan_data(verified)) {
    return bytes.replace(*data, encoded.size(), encoded);
  }
  ARENAPLAN_ASSIGN(const std::string front, Front(verified).build(encoded));
  return front + bytes;
}

}  // namespace arenaplan::tflite_micro
