// Chooses a product's tiles, its loop order and what stays on chip, by an analytical estimate.
#pragma once

#include <map>

#include "compiler/npu/compile.h"
#include "compiler/npu/matrix_problem.h"

namespace systola::npu {

struct MatrixTiling {
  TileSize outputs;  // what an accumulator bank holds
  TileSize chunk;    // the taps and data channels of one instruction
  // Positions are the outer loop and output channels the inner, or the other way round.
  bool positions_outer = true;
  // An operand is reused for as long as its ring holds it.
  RingRequest data{Pool::data};
  RingRequest weights{Pool::weights};
  int64_t epilogue_slots = 2;
};

// Remembers its answers, since networks repeat their shapes.
class MatrixTiler {
 public:
  // No tile that it chooses has more than `most_positions` pixels or rows.
  MatrixTiler(const Target& target, const std::map<std::string, TileChoice>& choices,
              int64_t most_positions)
      : target_(target), choices_(choices), most_positions_(most_positions) {}

  // `banks` of the scratchpad are free for its rings.
  MatrixTiling choose(const MatrixProblem& problem, const Epilogue& epilogue,
                      const std::string& layer, int64_t banks);

 private:
  const Target& target_;
  const std::map<std::string, TileChoice>& choices_;
  int64_t most_positions_;
  std::map<Dims, MatrixTiling> known_;
};

}  // namespace systola::npu
