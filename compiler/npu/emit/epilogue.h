// The end of every tile that computes: loading its sides, the vector instructions of the kernel's
// expression, and storing the results.
#pragma once

#include <optional>
#include <vector>

#include "compiler/npu/emit/emitter.h"
#include "compiler/npu/lower/nest.h"
#include "compiler/npu/select/select_instructions.h"

namespace systola::npu {

// How the anchor's result reaches the lanes.
struct AnchorResult {
  DType type = DType::i32;
  Traced zero_point;
  // If it is in the accumulator, the channels in a row of it. Otherwise it is a temporary.
  std::optional<int64_t> tile_channels;
  // The last of the nest's sides is an int32 bias.
  bool has_bias = false;
};

// Estimates for one tile.
struct EpilogueCost {
  double vector_cycles = 0;
  double latency_cycles = 0;  // of the last vector instruction
  double load_cycles = 0;
  double store_cycles = 0;
  int64_t instructions = 0;
};

class Epilogue {
 public:
  Epilogue(const Target& target, const Nest& nest, std::optional<AnchorResult> anchor);

  // Its rings come first among the kernel's. `slots` is 2 for double buffering.
  // A tile may be computed in parts, and is then still stored as one.
  std::vector<RingRequest> rings(const TileSize& tile, int64_t slots,
                                 const std::optional<TileSize>& part = {}) const;
  EpilogueCost cost(const TileSize& tile, const std::optional<TileSize>& part = {}) const;
  // That any tile takes. A side that tiles share may need no load.
  double least_instructions() const;
  // `anchor_address` is a row of the accumulator, or an address in the scratchpad.
  void emit(Emitter& emitter, const Box& tile, int64_t anchor_address) const;
  // The same in steps. `make_room` gives the address of each result's tile.
  Dims make_room(Emitter& emitter, const Box& tile) const;
  void emit_part(Emitter& emitter, const Box& tile, const Dims& room, const Box& part,
                 int64_t anchor_address) const;
  void store(Emitter& emitter, const Box& tile, const Dims& room) const;

  // What the instruction selector is given.
  const LaneTask& task() const { return task_; }

  // Of the first result.
  static constexpr int kResultRing = 0;

 private:
  // A tile of an operand as it lies on chip.
  struct Place {
    isa::Source source = isa::Source::first;  // `first` stands for either stream
    isa::Stream stream;
    // Two places share banks only if they agree in both of these.
    Pool pool = Pool::side;
    std::optional<int64_t> chip_address;
  };
  struct Side {
    isa::Source source = isa::Source::first;
    Pool pool = Pool::side;
    bool varies_y = true;
    bool varies_x = true;
    bool all_channels = false;  // loaded once, not for each tile
  };
  struct Places {
    std::vector<Place> inputs;
    std::vector<Place> temporaries;
    std::vector<Place> row_temporaries;
    std::vector<Place> results;

    const Place& of(const LaneValue& value) const;
  };

  TileSize held_size(size_t side, const TileSize& tile) const;
  TileSize result_size(size_t result, const TileSize& tile) const;
  Operand result_box(size_t result, const Box& tile) const;
  Cutoffs result_cutoffs(const Box& tile) const;
  Places places(const TileSize& tile) const;
  void tag_immediates(const Numbers& numbers, const LaneStep& step, isa::Instruction& made) const;
  isa::Instruction instruction(const LaneStep& step, const TileSize& tile,
                               const Places& places) const;

  const Target& target_;
  const Nest& nest_;
  std::optional<AnchorResult> anchor_;
  std::vector<Side> sides_;
  LaneTask task_;
  LaneProgram program_;
  mutable std::vector<Expr> parts_;  // of the task, once a tile is emitted
};

int64_t tile_bytes(const TileSize& tile, DType type);
// A tile that lies densely from `address`.
isa::Stream dense_stream(int64_t address, const TileSize& tile, DType type, Traced zero_point);
// A tile of an operand, from address 0: dense, or with its own strides if it stays on chip.
isa::Stream stream_of(const Operand& operand, const TileSize& tile);

}  // namespace systola::npu
