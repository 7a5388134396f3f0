#include "bindings/common.h"

#include "core/text.h"

namespace arenaplan::python {
namespace {

const char* name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::io: return "io";
    case ErrorCode::unsupported: return "unsupported";
    case ErrorCode::unsafe: return "unsafe";
    case ErrorCode::out_of_memory: return "out_of_memory";
    case ErrorCode::unavailable: return "unavailable";
    case ErrorCode::device_failure: return "device_failure";
    case ErrorCode::not_found: return "not_found";
    case ErrorCode::no_deleter: return "no_deleter";
    case ErrorCode::does_not_fit: return "does_not_fit";
  }
  return "unsupported";
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* const decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void raise_error(const Error& error, std::span<const Violation> /*violations*/) {
  const nb::object type = nb::module_::import_("arenaplan._errors").attr("Error");
  PyErr_SetObject(type.ptr(), type(to_str(error.message), name_of(error.code)).ptr());
  throw nb::python_error();
}

const CheckedPlan& checked_plan(const PyPlan& plan) {
  if (plan.outcome.plan) return *plan.outcome.plan;
  raise_error(invalid("this is the plan of a buffer table, which has no methods"));
}

}  // namespace arenaplan::python
