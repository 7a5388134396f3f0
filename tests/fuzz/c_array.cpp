#include "formats/c_array.h"

#include "formats/text_kind.h"
#include "fuzz/mutate.h"
#include "fuzz/properties.h"

namespace arenaplan::fuzz {
namespace {

/// A mark of one byte, so that few changes hide the array.
bool is_marked(std::string_view bytes) { return bytes.starts_with('T'); }

CArray read_back(const std::string& source, std::string_view bytes) {
  std::optional<CArray> array = required(find_c_array(source, is_marked), "our source is read");
  require(array && array->bytes == bytes, "it has the bytes that were written");
  return std::move(array).value_or(CArray());
}

Reached run_c_array(std::string_view input) {
  if (text_kind(input) == TextKind::binary) return Reached::refused;
  const Result<std::optional<CArray>> found = find_c_array(input, is_marked);
  if (refused(found)) return Reached::refused;
  const CArray array = found->value_or(CArray());
  if (array.name.empty()) return Reached::refused;

  // No number in the source is this length by chance, unless the fuzzer finds it.
  const std::string bytes = array.bytes + std::string(173, '\xfe');
  const std::string source = replace_c_array(array, bytes);
  const CArray again = read_back(source, bytes);
  require(again.name == array.name && again.is_const == array.is_const, "it is the same array");
  require(again.has_length || !array.has_length, "it still has a length");
  require(!again.weak_alignment, "it is aligned");
  for (const CArray::Range length : again.lengths) {
    require(source.substr(length.first, length.end - length.first) == std::to_string(bytes.size()),
            "each length is the new one");
  }
  require(replace_c_array(again, bytes) == source, "a second writing changes nothing");

  const CArray fresh = read_back(write_c_array(input.substr(0, 40), bytes), bytes);
  require(fresh.is_const && fresh.has_length && !fresh.weak_alignment, "a new source is whole");
  return Reached::end;
}

std::vector<std::string> c_array_seeds() {
  return {
      "unsigned char m_tflite[] = {\n  0x54, 0x00,\n  0xff\n};\nunsigned int m_tflite_len = 3;\n",
      "#include \"m.h\"\r\n// {\r\nalignas(8) const unsigned char g[3] = {\r\n84, /* , */ 1, "
      "02u,\r\n};\r\nconst int g_len = sizeof(g);\r\n",
      "#define N (2)\n#define ARENA_SIZE 2\nextern const char net[N];\nconst int t[] = {1, 2};\n"
      "const signed char net[N]\n__attribute__((aligned(4))) = {84, -128};\n",
      "namespace a {\nconstexpr uint8_t x[]\n#if A\nalignas(16)\n#endif\n{0x54};\n}\n"
      "const size_t kModelBytes = 1;\n",
  };
}

void mutate_c_array(std::string& input, Dice& dice) {
  mutate_text(
      input, dice,
      {"{",       "}",       "[",          "]",     "[3]",      "(",    ")",           ";",
       ",",       "=",       "-",          "\"",    "'",        "/*",   "*/",          "//",
       "\\\n",    "\r",      "\n#define ", "\n#if", "0x",       "_len", " sizeof ",    " const ",
       "{84, 1}", "alignas", "aligned(2)", "\x1b",  "\xc2\x9b", "\xff", "\xef\xbb\xbf"});
}

}  // namespace

const Reader c_array_reader{run_c_array, c_array_seeds, mutate_c_array};

}  // namespace arenaplan::fuzz
