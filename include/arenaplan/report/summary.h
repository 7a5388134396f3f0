#pragma once

// What planning or checking one input came to, for a terminal or a script.

#include <optional>
#include <string>
#include <vector>

#include "arenaplan/check/violation.h"
#include "arenaplan/core/bytes.h"
#include "arenaplan/core/device.h"

namespace arenaplan {

struct ArenaSummary {
  Device device;
  Bytes bytes = 0;
  std::optional<Bytes> lower_bound;     ///< Empty for a plan that was only checked.
  std::optional<Bytes> baseline_bytes;  ///< What the input needed before, if there was a before.
  std::optional<Bytes> capacity;

  bool optimal() const { return lower_bound == bytes; }
  bool fits() const { return bytes <= capacity.value_or(bytes); }
};

struct Summary {
  std::string title;  ///< The input, in a few words.
  std::vector<ArenaSummary> arenas;
  bool reordered = false;
  std::vector<Violation> violations;
  std::vector<std::string> unproved;  ///< What the input says too little about, a sentence each.
  std::vector<std::string> notes;
  std::vector<std::string> written;  ///< The paths of the files that were saved.

  /// True if proved, false if refuted, and empty if neither.
  std::optional<bool> safe() const;
  bool fits() const;
};

/// The sizes and the verdict, in lines that each end in a newline.
std::string to_text(const Summary& summary);

/// For an arena that is past its capacity: by how much, and whether any placement could fit.
std::string describe_misfit(const ArenaSummary& arena);

/// Why the plan is refused or does not fit, as lines of "error: …". Empty if all is well.
std::string errors_to_text(const Summary& summary);

/// One object on one line, with the keys of docs/command.md.
std::string to_json(const Summary& summary);
std::string to_json(const Error& error);

}  // namespace arenaplan
