#pragma once

#include "fuzz/mutate.h"

namespace arenaplan::fuzz {

/// Changes a number, a list or a string where `schema`, the content of a .bfbs file, says that one
/// lies. Blind changes would mostly end at the verifier, or in weights that nobody reads.
void mutate_flatbuffer(std::string& file, Dice& dice, const std::string& schema, Words strings);

}  // namespace arenaplan::fuzz
