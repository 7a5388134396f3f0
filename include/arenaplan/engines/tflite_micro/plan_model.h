#pragma once

// Plans TensorFlow Lite Micro models. Link arenaplan::tflite_micro.

#include <string>
#include <string_view>
#include <vector>

#include "arenaplan/check/check.h"
#include "arenaplan/core/bytes.h"
#include "arenaplan/core/result.h"
#include "arenaplan/planner/planner.h"

namespace arenaplan::tflite_micro {

/// Sizes are of the arena's head, as the stock runtime reports it with its reference kernels.
struct PlannedModel {
  /// For read_graph() of the input. It has one arena, on the cpu, of `head_bytes`.
  CheckedPlan plan;
  /// The content of the new .tflite file, which has been read back and proved again.
  std::string file;
  Bytes head_bytes = 0;
  Bytes lower_bound = 0;     ///< No plan with this order of operators has a smaller head.
  Bytes baseline_bytes = 0;  ///< The input's head, with its own plan if it has one.
  bool reordered = false;    ///< Whether `file` runs its operators in a new order.
  /// As in ModelVerdict. If there is any, `file` is the input unchanged, and `plan` places only
  /// the tensors that could be judged.
  std::vector<std::string> unproved;
  /// What the user should know, a sentence each: that the input's own plan was unsafe, or that an
  /// operator's scratch is unknown and so is missing from the sizes.
  std::vector<std::string> notes;
};

/// Plans the content of a .tflite file, assuming of its kernels only that copying bytes onto
/// themselves is harmless. A safe input never comes back needing a larger arena. The capacity, if
/// any, is the head's. Errors name the place in the model and the cause, but not the file; the code
/// is ErrorCode::unsafe if the input is refuted and, being partly unproved, cannot be replanned.
/// Any thread may call it.
Result<PlannedModel> plan_model(std::string_view file, const PlanOptions& options = {});

}  // namespace arenaplan::tflite_micro
