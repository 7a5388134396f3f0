#pragma once

#include <dlpack/dlpack.h>

#include <array>
#include <string_view>

#include "arenaplan/memory/region.h"

static_assert(DLPACK_MAJOR_VERSION == 1, "arenaplan needs a 1.x DLPack header");

namespace arenaplan::dlpack {

struct DeviceType {
  DLDeviceType code;
  std::string_view name;
  Addressing addressing;
};

/// Where the standard does not say that `data` is a pointer, it is taken as opaque, which is safe.
inline constexpr auto device_types = std::to_array<DeviceType>({
    {kDLCPU, "cpu", Addressing::host},
    {kDLCUDA, "cuda", Addressing::device},
    {kDLCUDAHost, "cuda_host", Addressing::host},
    {kDLCUDAManaged, "cuda_managed", Addressing::device},
    {kDLOpenCL, "opencl", Addressing::opaque},
    {kDLVulkan, "vulkan", Addressing::opaque},
    {kDLMetal, "metal", Addressing::opaque},
    {kDLVPI, "vpi", Addressing::opaque},
    {kDLROCM, "rocm", Addressing::device},
    {kDLROCMHost, "rocm_host", Addressing::host},
    {kDLExtDev, "ext_dev", Addressing::opaque},
    {kDLOneAPI, "oneapi", Addressing::device},
    {kDLWebGPU, "webgpu", Addressing::opaque},
    {kDLHexagon, "hexagon", Addressing::opaque},
    {kDLMAIA, "maia", Addressing::opaque},
});

}  // namespace arenaplan::dlpack
