#include <iostream>

#include "arenaplan/memory/backends.h"
#include "cli/commands.h"
#include "core/text.h"
#include "core/try.h"
#include "report/json_text.h"

namespace arenaplan::cli {
namespace {

using report::Json;

std::string to_text(const std::vector<BackendStatus>& backends) {
  std::string lines;
  for (const BackendStatus& backend : backends) {
    if (backend.devices.empty())
      lines += text("{:<9} missing: {}\n", backend.type, backend.missing);
    for (const auto& [device, description] : backend.devices) {
      lines += text("{:<9} {}\n", to_string(device), description);
    }
  }
  return lines;
}

std::string to_json(const std::vector<BackendStatus>& backends) {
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
  return report::to_line({{"backends", std::move(list)}});
}

}  // namespace

Result<Exit> run_devices(const Arguments& arguments) {
  ARENAPLAN_ASSIGN(const DeviceRegistry registry, system_devices());
  ARENAPLAN_ASSIGN(const std::vector<BackendStatus> backends, registry.status());
  std::cout << (arguments.json ? to_json(backends) : to_text(backends)) << std::flush;
  return Exit::done;
}

}  // namespace arenaplan::cli
