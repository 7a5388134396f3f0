#include <iostream>

#include "arenaplan/share/device.h"
#include "cli/commands.h"
#include "core/text.h"
#include "core/try.h"
#include "report/json_text.h"

namespace arenaplan::cli {
namespace {

using report::Json;

std::string to_text(const std::vector<BackendStatus>& backends,
                    const std::vector<HeapBackendStatus>& heaps) {
  std::string lines;
  for (const BackendStatus& backend : backends) {
    if (backend.devices.empty())
      lines += text("{:<9} missing: {}\n", backend.type, backend.missing);
    for (const auto& [device, description] : backend.devices) {
      lines += text("{:<9} {}\n", to_string(device), description);
    }
  }
  lines += "\nback ends of shared heaps, best first:\n";
  for (const HeapBackendStatus& heap : heaps) {
    lines += heap.missing.empty() ? text("{:<9} available\n", heap.name)
                                  : text("{:<9} missing: {}\n", heap.name, heap.missing);
  }
  return lines;
}

std::string to_json(const std::vector<BackendStatus>& backends,
                    const std::vector<HeapBackendStatus>& heaps) {
  Json list = Json::array();
  for (const BackendStatus& backend : backends) {
    Json devices = Json::array();
    for (const auto& [device, description] : backend.devices) {
      devices.push_back({{"device", to_string(device)}, {"description", description}});
    }
    list.push_back({{"type", backend.type},
                    {"available", !backend.devices.empty()},
                    {"devices", std::move(devices)},
                    {"missing", backend.devices.empty() ? Json(backend.missing) : Json(nullptr)}});
  }
  Json heap_list = Json::array();
  for (const HeapBackendStatus& heap : heaps) {
    heap_list.push_back({{"name", heap.name},
                         {"available", heap.missing.empty()},
                         {"missing", heap.missing.empty() ? Json(nullptr) : Json(heap.missing)}});
  }
  return report::to_line({{"backends", std::move(list)}, {"heap_backends", std::move(heap_list)}});
}

}  // namespace

Result<Exit> run_devices(const Arguments& arguments) {
  ARENAPLAN_ASSIGN(const DeviceRegistry registry, all_devices());
  ARENAPLAN_ASSIGN(const std::vector<BackendStatus> backends, registry.status());
  ARENAPLAN_ASSIGN(const std::vector<HeapBackendStatus> heaps, heap_backend_status());
  std::cout << (arguments.json ? to_json(backends, heaps) : to_text(backends, heaps)) << std::flush;
  return Exit::done;
}

}  // namespace arenaplan::cli
