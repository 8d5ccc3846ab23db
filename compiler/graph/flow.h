// A model with branches or loops that its data decides: plain graphs, with jumps between them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::graph {

// A jump ahead is taken unless its condition holds, and a jump back as long as it holds.
struct Jump {
  // The open dimension that limits the turns of every loop.
  static constexpr const char* kDimension = "turns";
  static constexpr int64_t kDefaultTurns = 1024;

  std::string node;       // the model's If or Loop
  std::string condition;  // one bool, which its own block gives. Empty for one that never holds
  int64_t target = 0;     // it may be the end
  // Of a jump back, if the model or the user gave it.
  std::optional<int64_t> most_turns;
};

// Blocks are joined by name: an input is the model's, or the latest output that has its name.
struct Block {
  Graph graph;
  bool on_host = false;  // it only keeps the books of a branch or a loop, and is run as it is
  std::optional<Jump> jump;
};

struct Flow {
  Graph graph;  // with blocks, it has only the model's ports
  std::vector<Block> blocks;
};

}  // namespace systola::graph
