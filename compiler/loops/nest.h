// A perfect loop nest with an optional reduction: what a kernel computes, apart from the order in
// which it does so. transforms.h changes that order, and `lower` makes statements of it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/loops/ir.h"

namespace systola::loops {

struct NestLoop {
  Var var;
  Index extent;
  bool reduces = false;
  LoopKind kind = LoopKind::serial;
  // Each iteration has accumulators of its own, which are combined at the end.
  bool spread = false;
  Block prologue;  // starts each iteration
};

// The body sees one element. Lowering widens the buffer to the register tile.
struct Accumulator {
  BufferId buffer = 0;
  double identity = 0;
  Expr combine;           // of two partial results
  bool in_lanes = false;  // `combine` computes as the lanes do

  // Combines another partial result into `own`.
  Assign merge(const Access& own, const Access& other) const;
};

// The iterations of a split loop come in two sizes, each with its own copy of the code.
struct Peeling {
  struct Version {
    Index start;
    int64_t size = 0;
  };
  Var outer;
  int64_t boundary = 0;  // the first iteration of `outer` that takes `after`
  Var start;
  Var size;
  Version before;
  Version after;
};

// At each point of the loops that do not reduce: the accumulators start at their identities,
// `update` runs at each point of the others where `term_conditions` hold, and `finish` runs.
struct Nest {
  Function& function;
  std::vector<NestLoop> loops;  // outermost first
  Conditions term_conditions;
  Block update;
  Block finish;
  std::vector<Accumulator> accumulators;
  std::vector<BufferId> temporaries;

  // `update` reads only padded memory, so the points that a guarded split adds need no guard.
  bool update_may_overrun = false;
  // `finish` is long, so its outermost unrolled loop stays a loop.
  bool roll_finish = false;

  // What the transformations have recorded. The body may use any variable, old or new.
  std::map<Var, Index> definitions;
  std::vector<Peeling> peelings;
  Conditions point_guards;

  Var add_loop(std::string name, Index extent, bool reduces = false);
  // A loop for each axis.
  std::vector<Index> add_loops(const std::string& name, const Dims& shape, bool reduces = false);
  Access add_accumulator(DType type, double identity, Expr combine, bool in_lanes = false);
  // Private to a point of the nest.
  Access add_temporary(DType type, int64_t count = 1);

  NestLoop& loop(Var var);
  // The loops that reduce, or those that do not.
  std::vector<Var> vars(bool reduces) const;
  // The product of their extents, which are constant.
  int64_t count(bool reduces) const;
};

// The unrolled and vector loops that end the nest are its register tile. Where a loop that does not
// reduce runs inside one that does, partial results wait in scratch.
Block lower(const Nest& nest);

}  // namespace systola::loops
