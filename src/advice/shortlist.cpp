#include "advice/shortlist.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

namespace arenaplan::advice {
namespace {

using report::Advice;

constexpr std::size_t handful = 6;

/// Flags cost nothing to try, and which of them will do depends on the firmware.
int most_of(Advice::Kind kind) { return kind == Advice::Kind::flag ? 4 : 2; }

}  // namespace

std::vector<Advice> shortlist(std::vector<Advice> found, bool must_fit) {
  std::ranges::stable_sort(found, {}, &Advice::kind);
  std::vector<std::size_t> ranked(found.size());
  std::iota(ranked.begin(), ranked.end(), std::size_t{0});
  std::ranges::stable_sort(ranked, std::greater(), [&](std::size_t index) {
    return std::tuple(found[index].is_new_export(), found[index].fits, found[index].saved_bytes);
  });

  std::set<std::size_t> kept;
  std::map<Advice::Kind, int> count;
  const auto keep = [&](std::size_t index, int most) {
    int& so_far = count[found[index].kind];
    if (kept.size() < handful && so_far < most && kept.insert(index).second) ++so_far;
  };
  // The mildest fit of a kind saves least, and is what the user came for.
  for (std::size_t index = 0; must_fit && index < found.size(); ++index) {
    if (found[index].fits != true) continue;
    found[index].is_cheapest = kept.empty();
    keep(index, 1);
  }
  for (const std::size_t index : ranked) keep(index, 1);
  for (const std::size_t index : ranked) keep(index, most_of(found[index].kind));

  std::vector<Advice> best;
  for (const std::size_t index : ranked) {
    if (kept.contains(index)) best.push_back(std::move(found[index]));
  }
  return best;
}

}  // namespace arenaplan::advice
