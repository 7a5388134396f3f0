#include <optional>

#include "arenaplan/formats/files.h"
#include "core/encoding.h"

namespace arenaplan {
namespace {

constexpr std::string_view white_space = " \t\r\n";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool starts_as_text(std::string_view content) {
  return find_binary_byte(content.substr(0, 4096)) == std::string_view::npos;
}

std::optional<std::uint64_t> take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

/// Protobuf has no signature. A ModelProto has whole fields, in any order, up to its IR version and
/// its graph; what follows may be cut short and is still for the ONNX reader to refuse.
bool is_onnx(std::string_view rest) {
  constexpr std::uint64_t varint = 0;
  constexpr std::uint64_t delimited = 2;
  constexpr std::uint64_t ir_version = 1 << 3 | varint;
  constexpr std::uint64_t graph = 7 << 3 | delimited;
  bool has_version = false;
  bool has_graph = false;
  while (const auto tag = take_varint(rest)) {
    has_graph |= *tag == graph;
    if (has_graph && has_version) return true;
    const std::uint64_t wire_type = *tag & 7;
    const auto value = take_varint(rest);
    if (!value || *tag >> 3 == 0 || (wire_type != varint && wire_type != delimited)) return false;
    has_version |= *tag == ir_version && *value < 0x80;
    if (has_graph && has_version) return true;
    if (wire_type == varint) continue;
    if (*value > rest.size()) return false;
    rest.remove_prefix(*value);
  }
  return false;
}

/// Not every bracket opens JSON: a table's title may start with one.
bool is_json(std::string_view text) {
  if (text.front() == '{') return true;
  if (text.front() != '[') {
    const bool comment_or_fence =
        text.starts_with('/') || text.starts_with('#') || text.starts_with("```");
    return comment_or_fence && (text.find("\"arenaplan_graph\"") != std::string_view::npos ||
                                text.find("\"arenaplan_plan\"") != std::string_view::npos);
  }
  const std::size_t next = text.find_first_not_of(white_space, 1);
  const std::size_t last = text.find_last_not_of(white_space);
  return next == std::string_view::npos || text[next] == '{' || text[next] == '[' ||
         text[last] == ']';
}

/// By the first key of the outer object that only one of the two formats has. It is no parser, so
/// that a file with a syntax error still reaches the right reader.
FileKind kind_of_json(std::string_view text) {
  std::int64_t depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (c != '"') continue;
    const std::size_t first = ++at;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    if (depth != 1) continue;
    const std::string_view key = text.substr(first, at - first);
    if (key == "arenaplan_graph") return FileKind::graph;
    if (key == "arenaplan_plan" || key == "arenas") return FileKind::plan;
  }
  return FileKind::graph;
}

}  // namespace

FileKind kind_of(std::string_view content) {
  if (!starts_as_text(content)) {
    const std::string_view name = content.size() >= 8 ? content.substr(4, 4) : "";
    if (name == "TFL3") return FileKind::tflite;
    if (name.starts_with("ET") && is_digit(name[2]) && is_digit(name[3])) return FileKind::pte;
    if (is_onnx(content)) return FileKind::onnx;
    if (!is_wide_text(content)) return FileKind::binary;
  }

  // Broken wide text leaves what came before the break, and its reader will name the place.
  std::string storage;
  const auto decoded = decode_text(content, storage);
  std::string_view text = decoded ? *decoded : without_byte_order_mark(storage);
  if (!starts_as_text(text)) return FileKind::binary;
  const std::size_t first = text.find_first_not_of(white_space);
  if (first == std::string_view::npos) return decoded ? FileKind::empty : FileKind::binary;
  text.remove_prefix(first);
  return is_json(text) ? kind_of_json(text) : FileKind::table;
}

std::string_view describe(FileKind kind) {
  switch (kind) {
    case FileKind::empty:
      return "an empty file";
    case FileKind::graph:
      return "a graph";
    case FileKind::plan:
      return "a plan";
    case FileKind::table:
      return "a buffer table";
    case FileKind::tflite:
      return "a TensorFlow Lite model";
    case FileKind::pte:
      return "an ExecuTorch program";
    case FileKind::onnx:
      return "an ONNX model";
    case FileKind::binary:
      break;
  }
  return "a binary file of an unknown kind";
}

}  // namespace arenaplan
