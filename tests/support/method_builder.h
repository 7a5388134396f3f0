#pragma once

#include <cstdlib>
#include <iostream>
#include <string>
#include <unordered_map>
#include <vector>

#include "arenaplan/model/graph.h"

namespace arenaplan::test {

/// Writes a method by names. A returned reference lasts until the next tensor or op is added.
class MethodBuilder {
 public:
  using Names = std::vector<std::string>;

  explicit MethodBuilder(const std::string& name = "forward") { method.name = name; }

  TensorSpec& tensor(const std::string& name, Bytes bytes, Role role = Role::temporary) {
    tensors_[name] = static_cast<TensorId>(method.tensors.size());
    return method.tensors.emplace_back(TensorSpec{.name = name, .bytes = bytes, .role = role});
  }

  TensorSpec& view(const std::string& name, Bytes bytes, const std::string& base, Bytes at = 0) {
    return alias(name, bytes, {Alias::Kind::view, id(base), at});
  }

  TensorSpec& reuse(const std::string& name, Bytes bytes, const std::string& base) {
    return alias(name, bytes, {Alias::Kind::reuse, id(base), 0});
  }

  TensorSpec& part(const std::string& name, Bytes bytes, const std::string& base, Bytes at) {
    return alias(name, bytes, {Alias::Kind::part, id(base), at});
  }

  Op& op(const std::string& name, const Names& inputs, const Names& outputs,
         const std::string& stream = "default") {
    ops_[name] = static_cast<OpId>(method.ops.size());
    return method.ops.emplace_back(
        Op{.name = name, .stream = stream, .inputs = ids(inputs), .outputs = ids(outputs)});
  }

  TensorId id(const std::string& name) const { return look_up(tensors_, name); }
  OpId op_id(const std::string& name) const { return look_up(ops_, name); }

  std::vector<TensorId> ids(const Names& names) const {
    std::vector<TensorId> result;
    result.reserve(names.size());
    for (const std::string& name : names) result.push_back(id(name));
    return result;
  }

  Graph graph() const { return Graph{{method}}; }

  Method method;

 private:
  using Index = std::unordered_map<std::string, std::uint32_t>;

  static std::uint32_t look_up(const Index& index, const std::string& name) {
    const auto found = index.find(name);
    if (found != index.end()) return found->second;
    std::cerr << "the test has not declared " << name << '\n';
    std::abort();
  }

  TensorSpec& alias(const std::string& name, Bytes bytes, const Alias& link) {
    TensorSpec& added = tensor(name, bytes);
    added.alias = link;
    return added;
  }

  Index tensors_;
  Index ops_;
};

/// A host buffer that a GPU op reads through a reuse and two views, while an op on the CPU stream
/// that nothing orders after that read writes a tensor of the same size.
inline MethodBuilder cross_stream_method() {
  const Device gpu{"cuda", 0};
  MethodBuilder m;
  m.tensor("x", 4096, Role::input).device = gpu;
  m.tensor("w", 256, Role::constant).device = gpu;
  m.tensor("shape", 32);
  m.tensor("y", 4096).device = gpu;
  m.reuse("shape2", 32, "shape");
  m.view("squeezed", 32, "shape2");
  m.view("dims", 32, "squeezed");
  m.tensor("indices", 32, Role::output);
  m.tensor("z", 4096, Role::output).device = gpu;
  m.op("Shape_1", {"x"}, {"shape"}, "gpu");
  m.op("Expand_1", {"w", "shape"}, {"y"}, "gpu");
  m.op("Shape_2", {"y"}, {"shape2"}, "gpu");
  m.op("Squeeze", {"shape2"}, {"squeezed"}, "cpu");
  m.op("Reshape", {"squeezed"}, {"dims"}, "cpu");
  m.op("Expand_2", {"w", "dims"}, {"z"}, "gpu");
  m.op("Concat_7", {}, {"indices"}, "cpu");
  return m;
}

}  // namespace arenaplan::test
