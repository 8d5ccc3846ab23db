// Changing the indices of statements.
#pragma once

#include <functional>

#include "compiler/loops/ir.h"

namespace systola::loops {

struct Rewrite {
  // Sees each index that is not an access's.
  std::function<Index(const Index&)> index;
  std::function<Access(const Access&)> access;
  // May drop the conditions that always hold.
  std::function<Conditions(const Conditions&)> conditions;
};

Block rewrite(Block block, const Rewrite& rules);

}  // namespace systola::loops
