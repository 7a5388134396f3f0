#pragma once

// One way of putting a model to the planner, and what the runtime makes of the answer.

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "arenaplan/planner/planner.h"
#include "engines/tflite_micro/layout.h"

namespace arenaplan::tflite_micro {

enum class Sharing : std::uint8_t {
  none,
  whole,   ///< Overlaps, and views and parts that are as large as their base.
  pieces,  ///< Smaller views and parts too.
};

/// A head for each library, to be reached by one plan.
struct Heads {
  Bytes reference = 0;
  Bytes cmsis_nn = 0;
};

struct Recipe {
  bool reorder = false;
  Sharing sharing = Sharing::none;
  Kernels room = Kernels::reference;  ///< Whose scratch it leaves room for.
  /// Reserves each operator's scratch in one piece. The runtime ignores where we put scratch, and
  /// is sure to find room for all of it only then.
  bool joined_scratch = false;
  /// Keeps free what CMSIS-NN's scratch needs of the reference head, if it lies at the very top.
  std::optional<Heads> aim;
};

struct Candidate {
  OfflinePlan offline;
  Layout layout;  ///< On the target's kernels.
  Bytes reference_head = 0;
  Bytes cmsis_nn_head = 0;  ///< Zero for a target with the reference kernels.

  Bytes head_on(Kernels room) const {
    return room == Kernels::cmsis_nn ? cmsis_nn_head : reference_head;
  }
};

/// A program with the scratch of each library that it may meet. A plan for CMSIS-NN also runs on
/// the reference kernels, and one for `any` on both.
class Trials {
 public:
  /// Borrows both arguments.
  static Result<Trials> create(const Program& program, const std::set<TensorId>& apart);

  /// The libraries whose scratch differs, the target's own first.
  const std::vector<Kernels>& rooms() const { return rooms_; }

  /// Its ops are the program's steps.
  Graph pose(const Recipe& recipe) const;

  /// `plan` is for a graph from pose(), and `order` is of the program's steps.
  Candidate take(std::vector<OpId> order, const Plan& plan) const;

  /// The addresses that the stock planner gives, with that library's scratch.
  Candidate stock_placement(const std::vector<OpId>& order, Kernels room) const;

  /// Whether the checker accepts it with the scratch of each library.
  bool is_safe(const Candidate& candidate) const;

 private:
  Trials(const Program& program, const std::set<TensorId>& apart)
      : program_(&program), apart_(&apart) {}

  const Program& with_scratch_of(Kernels room) const;
  Candidate evaluate(std::vector<OpId> order,
                     const std::vector<std::optional<Bytes>>& offsets) const;

  const Program* program_;
  const std::set<TensorId>* apart_;
  std::optional<Program> other_;  ///< It differs only in its scratch.
  std::vector<Kernels> rooms_;
  std::vector<bool> is_plannable_;  ///< By TensorId: false if it must be left to the runtime.
  Bytes alias_alignment_ = arena_alignment;
};

}  // namespace arenaplan::tflite_micro
