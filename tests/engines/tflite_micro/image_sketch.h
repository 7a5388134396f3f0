#pragma once

// Sketches of convolutions, and a way to look into written files by field number.

#include <flatbuffers/flatbuffers.h>

#include <array>
#include <string>
#include <string_view>

#include "engines/tflite_micro/sketch.h"

namespace arenaplan::test {

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), sizeof(T) * values.size()};
}

/// Pairs are down, then across.
struct PaddedConvolution {
  std::array<int, 2> image{8, 8};
  std::array<int, 2> before{1, 1};
  std::array<int, 2> after{1, 1};
  std::array<int, 2> size{3, 3};
  std::array<int, 2> stride{1, 1};
  std::array<int, 2> dilation{1, 1};
};

/// The ids of its tensors.
namespace padded {
inline constexpr int image = 0, amounts = 1, border = 2, filter = 3, result = 4;
}

/// PAD, then a VALID CONV_2D with RELU6 from two channels to two. No weight is zero.
inline ModelSketch sketch_of(const PaddedConvolution& layer) {
  const auto& [image, before, after, size, stride, dilation] = layer;
  std::vector<std::int32_t> border = {1, 0, 0, 2};
  std::vector<std::int32_t> result = border;
  for (const int axis : {0, 1}) {
    border[1 + axis] = before[axis] + image[axis] + after[axis];
    result[1 + axis] =
        (border[1 + axis] - (size[axis] - 1) * dilation[axis] - 1) / stride[axis] + 1;
  }
  std::vector<std::int8_t> weights(std::size_t{4} * size[0] * size[1]);
  for (std::size_t index = 0; index < weights.size(); ++index) {
    weights[index] = static_cast<std::int8_t>(1 + index % 127);
  }
  const std::vector<std::int32_t> amounts = {0, 0, before[0], after[0], before[1], after[1], 0, 0};
  return {{{
      .tensors = {{.shape = {1, image[0], image[1], 2}, .name = "image", .zero_points = {-3}},
                  {.shape = {4, 2}, .name = "amounts", .type = 2, .data = bytes_of(amounts)},
                  {.shape = border, .name = "border", .zero_points = {-3}},
                  {.shape = {2, size[0], size[1], 2},
                   .name = "filter",
                   .data = bytes_of(weights),
                   .zero_points = {0, 0}},
                  {.shape = result, .name = "result", .zero_points = {5}}},
      .inputs = {padded::image},
      .outputs = {padded::result},
      .operators = {{opcode::pad, {padded::image, padded::amounts}, {padded::border}},
                    {opcode::conv_2d,
                     {padded::border, padded::filter, -1},
                     {padded::result},
                     {1, stride[1], stride[0], 3, dilation[1], dilation[0]}}},
  }}};
}

/// A table of a file, which it borrows.
class TableView {
 public:
  explicit TableView(const std::string& file)
      : table_(flatbuffers::GetRoot<flatbuffers::Table>(file.data())) {}

  TableView table(int field) const { return TableView(pointer<flatbuffers::Table>(field)); }
  TableView item(int field, std::uint32_t index) const {
    return TableView(pointer<Tables>(field)->Get(index));
  }
  std::uint32_t items(int field) const {
    return pointer<Tables>(field) == nullptr ? 0 : pointer<Tables>(field)->size();
  }
  template <class T = std::int32_t>
  T number(int field, T otherwise = 0) const {
    return table_->GetField<T>(flatbuffers::FieldIndexToOffset(field), otherwise);
  }
  std::string_view bytes(int field) const {
    return pointer<flatbuffers::String>(field)->string_view();
  }
  const char* address() const { return reinterpret_cast<const char*>(table_); }

  // Of the root.
  TableView tensor(std::uint32_t index) const { return item(2, 0).item(0, index); }
  TableView op(std::uint32_t index) const { return item(2, 0).item(3, index); }
  TableView kind_of(std::uint32_t index) const { return item(1, op(index).number(0)); }
  std::string_view data_of(std::uint32_t index) const {
    return item(4, tensor(index).number(2)).bytes(0);
  }

 private:
  using Tables = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::Table>>;

  explicit TableView(const flatbuffers::Table* table) : table_(table) {}

  template <class T>
  const T* pointer(int field) const {
    return table_->GetPointer<const T*>(flatbuffers::FieldIndexToOffset(field));
  }

  const flatbuffers::Table* table_;
};

}  // namespace arenaplan::test
