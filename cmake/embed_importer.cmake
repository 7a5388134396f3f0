# cmake -DMODULES=<files> -DOUTPUT=<file> -P embed_importer.cmake
# Writes the C++ that defines importer_source(), as src/cli/onnx.h declares it.

set(hex "")
foreach(module IN LISTS MODULES)
  cmake_path(GET module STEM name)
  string(HEX "${name}" name)
  file(READ "${module}" source HEX)
  string(APPEND hex "${name}00${source}00")
endforeach()
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
string(REPLACE "0x0a," "0x0a,\n" bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include <string_view>
namespace arenaplan::cli {
std::string_view importer_source() {
  static const unsigned char bytes[] = {${bytes}};
  return {reinterpret_cast<const char*>(bytes), sizeof bytes};
}
}
")
