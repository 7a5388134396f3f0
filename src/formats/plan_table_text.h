#pragma once

#include <string_view>

namespace arenaplan {

/// The guarded part of core/plan_table.h, for a written header to repeat. A test keeps them equal.
inline constexpr std::string_view plan_table_declarations =
    R"(#ifndef ARENAPLAN_PLAN_TABLE_V1
#define ARENAPLAN_PLAN_TABLE_V1

#include <stdint.h>

typedef struct arenaplan_table_arena {
  const char* device_type; /* "cpu", "cuda", "sram" */
  int32_t device_index;
  int64_t bytes;
  int64_t alignment; /* Of its first byte. */
} arenaplan_table_arena;

typedef struct arenaplan_table_tensor {
  const char* name;
  int32_t arena; /* An index into the arenas, or -1 if it is not placed. */
  int64_t offset;
  int64_t bytes;
  uint8_t is_state;   /* Zeros at first, and kept between runs. */
  uint8_t dtype_code; /* DLPack's. */
  uint8_t dtype_bits; /* 0 if the type and the shape are unknown. */
  uint32_t rank;
  const int64_t* shape;
} arenaplan_table_tensor;

typedef struct arenaplan_table_op {
  const char* name;
  const char* stream;
  int32_t scratch_arena; /* -1 if it has no scratch. */
  int64_t scratch_offset;
  int64_t scratch_bytes;
} arenaplan_table_op;

typedef struct arenaplan_table_method {
  const char* name;
  uint32_t tensor_count;
  const arenaplan_table_tensor* tensors;
  uint32_t op_count;
  const arenaplan_table_op* ops; /* In the graph's order. */
  const uint32_t* order;         /* Indices into ops: each stream runs its own in this order. */
} arenaplan_table_method;

typedef struct arenaplan_table {
  uint32_t arena_count;
  const arenaplan_table_arena* arenas;
  uint32_t method_count;
  const arenaplan_table_method* methods;
} arenaplan_table;

#endif
)";

}  // namespace arenaplan
