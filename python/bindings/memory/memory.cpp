#include "bindings/memory/memory.h"

#include "arenaplan/share/device.h"

namespace arenaplan::python {
namespace {

nb::typed<nb::dict, nb::str, nb::str> list_devices() {
  nb::dict listed;
  for (const BackendStatus& backend : blocking([] { return default_devices().status(); })) {
    for (const auto& [device, words] : backend.devices) {
      listed[to_str(to_string(device))] = to_str(words);
    }
  }
  return listed;
}

}  // namespace

const DeviceRegistry& default_devices() {
  static const DeviceRegistry* const devices = [] {
    Result<DeviceRegistry> made = all_devices();
    if (!made) throw std::bad_alloc();
    return new DeviceRegistry(*std::move(made));
  }();
  return *devices;
}

void bind_memory(nb::module_& module) {
  bind_tensor(module);
  bind_heap(module);
  bind_program(module);
  bind_pool(module);
  module.def("devices", list_devices,
             "The devices that are present, such as 'cpu' and 'cuda:0', each with a few words on "
             "it.\n\nOpening one that is missing raises an Error that says why it is.");
}

}  // namespace arenaplan::python
