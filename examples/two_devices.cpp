// A runtime in one page. It runs a network with two branches from a plan, one branch on a host
// thread and the other on an OpenCL queue, and prints the scores for three inputs.
//
//   x ─┬─────────── left_1 ── left_2 ───────────────┬─ add ── head ── scores
//      └─ upload ── right_1 ── right_2 ── download ─┘

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "arenaplan/memory/backends.h"
#include "arenaplan/planner/planner.h"
#include "arenaplan/runtime/program_memory.h"
#include "must.h"

using namespace arenaplan;

namespace {

const Device accelerator{"opencl", 0};

Graph network() {
  Method method;
  const auto tensor = [&](const std::string& name, Bytes floats, const Device& device) {
    method.tensors.push_back({.name = name, .bytes = floats * 4, .device = device});
    return static_cast<TensorId>(method.tensors.size() - 1);
  };
  const auto op = [&](const char* name, const char* stream, std::vector<TensorId> inputs,
                      Bytes floats, const Device& device = {}) {
    const TensorId output = tensor(name, floats, device);
    method.ops.push_back(
        {.name = name, .stream = stream, .inputs = std::move(inputs), .outputs = {output}});
    return output;
  };
  const TensorId x = tensor("x", 64, {});
  const TensorId left = op("left_2", "thread", {op("left_1", "thread", {x}, 256)}, 128);
  TensorId right = op("upload", "queue", {x}, 64, accelerator);
  right = op("right_1", "queue", {right}, 256, accelerator);
  right = op("right_2", "queue", {right}, 128, accelerator);
  right = op("download", "queue", {right}, 128);
  const TensorId scores = op("head", "thread", {op("add", "thread", {left, right}, 128)}, 10);
  method.tensors[x].role = Role::input;
  method.tensors[scores].role = Role::output;
  return {{method}};
}

// A dense layer is y = leaky_relu(W x). Each device makes up its own W from the indices.
constexpr const char* dense_source = R"(
kernel void dense(global const char* arena, long x_at, long y_at, int inputs) {
  const int row = get_global_id(0);
  float sum = 0;
  for (int i = 0; i < inputs; ++i) {
    sum += ((row * 29 + i * 13) % 101 - 50) / 200.0f * ((global const float*)(arena + x_at))[i];
  }
  ((global float*)(arena + y_at))[row] = max(sum, sum / 8);
})";

float* floats(const Tensor& tensor) { return static_cast<float*>(tensor.host_data()); }

void dense_on_host(const Tensor& x, const Tensor& y) {
  for (int row = 0; row < y.bytes() / 4; ++row) {
    float sum = 0;
    for (int i = 0; i < x.bytes() / 4; ++i) {
      sum += static_cast<float>((row * 31 + i * 17) % 101 - 50) / 200 * floats(x)[i];
    }
    floats(y)[row] = std::max(sum, sum / 8);
  }
}

void must_cl(cl_int status) {
  if (status != CL_SUCCESS) fail("OpenCL error " + std::to_string(status));
}

class DenseKernel {
 public:
  explicit DenseKernel(Stream& stream) : queue_(cl_command_queue(stream.native_handle())) {
    cl_context context = nullptr;
    must_cl(clGetCommandQueueInfo(queue_, CL_QUEUE_CONTEXT, sizeof(void*),
                                  static_cast<void*>(&context), nullptr));
    const char* source = dense_source;
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    must_cl(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
    kernel_.reset(clCreateKernel(program, "dense", nullptr));
    must_cl(clReleaseProgram(program));
  }

  // A cl_mem is no pointer, so the kernel takes the arena and two offsets.
  void launch(Region x, Region y) {
    const auto inputs = static_cast<cl_int>(x.bytes / 4);
    const auto rows = static_cast<std::size_t>(y.bytes / 4);
    must_cl(clSetKernelArg(kernel_.get(), 0, sizeof(void*), static_cast<const void*>(&x.handle)));
    must_cl(clSetKernelArg(kernel_.get(), 1, sizeof(cl_long), &x.offset));
    must_cl(clSetKernelArg(kernel_.get(), 2, sizeof(cl_long), &y.offset));
    must_cl(clSetKernelArg(kernel_.get(), 3, sizeof inputs, &inputs));
    must_cl(clEnqueueNDRangeKernel(queue_, kernel_.get(), 1, nullptr, &rows, nullptr, 0, nullptr,
                                   nullptr));
  }

 private:
  cl_command_queue queue_;
  std::unique_ptr<_cl_kernel, decltype(&clReleaseKernel)> kernel_{nullptr, clReleaseKernel};
};

}  // namespace

int main() {
  const Graph graph = network();
  const CheckedPlan proved = must(require_safe(check(graph, must(plan(graph)).plan)));
  const DeviceRegistry devices = must(system_devices());
  const ProgramMemory memory = must(ProgramMemory::create(proved, devices));
  const auto thread = must(HostStream::create());
  const auto queue = must(must(devices.open(accelerator))->create_stream());
  DenseKernel kernel(*queue);

  const auto launch = [&](const Op& op) {
    const Tensor x = must(memory.tensor(0, op.inputs.front()));
    const Tensor other = must(memory.tensor(0, op.inputs.back()));
    const Tensor y = must(memory.tensor(0, op.outputs.front()));
    if (op.name == "upload") return must(queue->copy_in(y.region(), x.host_data()));
    if (op.name == "download") return must(queue->copy_out(y.host_data(), x.region()));
    if (op.stream == "queue") return kernel.launch(x.region(), y.region());
    if (op.name != "add") return must(thread->run([=] { dense_on_host(x, y); }));
    must(thread->run([=] {
      std::transform(floats(x), floats(x) + x.bytes() / 4, floats(other), floats(y), std::plus());
    }));
  };

  for (int run = 0; run < 3; ++run) {
    float* const x = floats(must(memory.tensor("forward", "x")));
    for (int i = 0; i < 64; ++i) x[i] = static_cast<float>((i * 7 + run * 3) % 13 - 6);

    // The plan relies on nothing but this: each op waits for the producers of what it reads.
    std::map<TensorId, std::shared_ptr<Event>> produced;
    for (const OpId id : proved.plan().methods[0].order) {
      const Op& op = graph.methods[0].ops[id];
      Stream& stream = op.stream == "queue" ? *queue : *thread;
      for (const TensorId input : op.inputs) {
        if (produced.contains(input)) must(stream.wait(produced[input]));
      }
      launch(op);
      produced[op.outputs.front()] = must(stream.record());
    }
    must(thread->synchronize());

    const float* const scores = floats(must(memory.tensor("forward", "head")));
    for (int i = 0; i < 10; ++i) std::printf("%.6f%c", scores[i], i < 9 ? ' ' : '\n');
  }
}
