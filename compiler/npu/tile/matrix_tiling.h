// Chooses a product's tiles, its loop order and what stays on chip: by the least estimate, unless
// a user or a tuner has chosen.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "compiler/npu/compile.h"
#include "compiler/npu/steering.h"
#include "compiler/npu/tile/matrix_estimate.h"

namespace systola::npu {

// The tilings with the least estimates, the least first, each for other outputs.
struct Shortlist {
  std::vector<MatrixTiling> tilings;
  size_t chosen = 0;
};

// Remembers its answers, since networks repeat their shapes.
class MatrixTiler {
 public:
  // No tile that it chooses itself has more than `most_positions` pixels or rows.
  MatrixTiler(const std::map<std::string, TileChoice>& choices, int64_t most_positions)
      : choices_(choices), most_positions_(most_positions) {}

  MatrixTiling choose(const MatrixEstimator& estimator, const std::string& layer,
                      Steering& steering);
  // That of the product just tiled, unless a user has chosen for it.
  Shortlist* take_shortlist() { return std::exchange(last_, nullptr); }

 private:
  const std::map<std::string, TileChoice>& choices_;
  int64_t most_positions_;
  std::map<Dims, Shortlist> known_;
  Shortlist* last_ = nullptr;
};

// The sizes that a search tries. With `fine`, more of them.
struct MatrixSizes {
  int64_t most_positions = 1;
  bool cramped = false;  // also parts of an array tile
  bool fine = false;
  bool wide = false;  // also tiles beyond an accumulator bank, or short of the array
};
std::vector<TileSize> output_sizes(const MatrixEstimator& estimator, const MatrixSizes& sizes);
std::vector<int64_t> depth_sizes(const MatrixEstimator& estimator, const MatrixSizes& sizes);

// Each loop order with each choice of what is kept, double-buffered.
constexpr std::array<Buffering, 8> kBufferings{{{true, false, false},
                                                {true, false, true},
                                                {true, true, false},
                                                {true, true, true},
                                                {false, false, false},
                                                {false, true, false},
                                                {false, false, true},
                                                {false, true, true}}};

}  // namespace systola::npu
