#include "pack/tighten.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "pack/heights.h"
#include "pack/valleys/search.h"

namespace arenaplan::packing {
namespace {

constexpr std::size_t max_exact_buffers = 5'000;
constexpr Work first_work_per_buffer = 20'000;
constexpr Work allowance_per_buffer = 2'000'000;
constexpr Work max_allowance = 1'000'000'000;
/// Fixed, so that the result does not depend on the number of threads.
constexpr std::size_t questions_per_round = 2;

/// Asks for several capacities in each round, and gives the searches more work whenever a round
/// has settled nothing.
class Tightener {
 public:
  Tightener(const Problem& problem, const Puzzle& puzzle, Bracket& bracket, Bytes enough)
      : puzzle_(puzzle),
        heights_(problem),
        bracket_(bracket),
        enough_(enough),
        work_(first_work_per_buffer * static_cast<Work>(problem.buffers.size())),
        allowance_(std::min(max_allowance,
                            allowance_per_buffer * static_cast<Work>(problem.buffers.size()))),
        stride_((bracket.layout.bytes - bracket.bound) / 2) {
    raise_bound(bracket.bound);
  }

  void run(Deadline& deadline) {
    const std::size_t width =
        std::max(questions_per_round, deadline.is_timed() ? deadline.threads() : 0);
    while (bracket_.layout.bytes > goal() && (allowance_ > 0 || deadline.is_timed()) &&
           !deadline.passed()) {
      const std::vector<Question> questions = next_questions(width);
      std::vector<Answer> answers(width);
      answers.resize(deadline.run_tasks(width, [&](std::size_t index, Deadline& own) {
        answers[index] = search_valleys(puzzle_, questions[index], own);
        return answers[index].layout.bytes <= goal();
      }));
      take(questions, answers);
      deadline.report(bracket_.layout.bytes, bracket_.bound);
    }
  }

 private:
  Bytes goal() const { return std::max(bracket_.bound, enough_); }

  void raise_bound(Bytes bytes) {
    bracket_.bound =
        std::min(std::max(bracket_.bound, heights_.at_least(bytes)), bracket_.layout.bytes);
  }

  /// The first aims at the goal every other round; the rest step down from the best layout.
  std::vector<Question> next_questions(std::size_t count) {
    std::vector<Question> questions;
    Bytes stride = stride_;
    for (std::size_t index = 0; index < count; ++index) {
      Bytes capacity = goal();
      if (index > 0 || rounds_ % 2 == 1) {
        const Bytes below_best = bracket_.layout.bytes - std::max<Bytes>(stride, 1);
        capacity = std::max(goal(), heights_.at_most(std::max(goal(), below_best)));
        stride /= 2;
      }
      questions.push_back({capacity, work_, seeds_++});
    }
    ++rounds_;
    return questions;
  }

  void take(const std::vector<Question>& questions, std::vector<Answer>& answers) {
    bool is_lower = false;
    for (std::size_t index = 0; index < answers.size(); ++index) {
      is_lower |= bracket_.layout.keep_better(std::move(answers[index].layout));
      if (answers[index].impossible) raise_bound(questions[index].capacity + 1);
      // A question that is answered at once must cost something, or there could be no end of them.
      allowance_ -= std::max(answers[index].work, work_ / 16);
    }
    if (!is_lower) {
      stride_ /= 4;
      work_ = std::min(work_ + work_ / 4, 1000 * max_allowance);
    } else {
      stride_ += stride_ / 2 + 1;
    }
    stride_ = std::min(stride_, (bracket_.layout.bytes - goal()) / 2);
  }

  const Puzzle& puzzle_;
  Heights heights_;
  Bracket& bracket_;
  Bytes enough_;
  Work work_;  ///< For each question.
  Work allowance_;
  Bytes stride_;  ///< How far below the best layout to ask.
  std::uint64_t rounds_ = 0;
  std::uint64_t seeds_ = 1;
};

}  // namespace

void tighten(const Problem& problem, Bracket& bracket, Bytes enough, Deadline& deadline) {
  if (bracket.layout.bytes <= std::max(bracket.bound, enough)) return;
  if (problem.buffers.size() > max_exact_buffers || deadline.passed()) return;
  if (const std::optional<Puzzle> puzzle = Puzzle::pose(problem)) {
    Tightener(problem, *puzzle, bracket, enough).run(deadline);
  }
}

}  // namespace arenaplan::packing
