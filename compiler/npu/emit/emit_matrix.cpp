// The loops of a Conv or a MatMul: for each tile of outputs, its chunks and then its epilogue.
#include <algorithm>
#include <map>
#include <utility>

#include "compiler/npu/emit/emit_kernels.h"
#include "compiler/npu/tile/tap_blocks.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// Constant weights are stored block by block, as the tiles use them, so each load is one run.
class PackedWeights {
 public:
  PackedWeights(const Operand& weights, int64_t alignment_bytes)
      : weights_(weights), alignment_bytes_(alignment_bytes) {}

  void add(const Layout& block) {
    if (!offsets_.emplace(block.offset, size_bytes_).second) return;
    step_.copies.push_back({block, {block.shape, dense_strides(block.shape), size_bytes_}});
    size_bytes_ += round_up(element_count(block.shape), alignment_bytes_);
  }

  void finish(DramMap& dram, const std::string& name) {
    step_.shape = {size_bytes_};
    weights_.buffer = dram.add_packed(name, weights_.buffer, std::exchange(step_, {}));
  }

  Operand find(const Layout& block) const {
    return {weights_.buffer,
            weights_.type,
            {{element_count(block.shape)}, {1}, offsets_.at(block.offset)}};
  }

 private:
  Operand weights_;
  int64_t alignment_bytes_;
  isa::PackingStep step_;
  std::map<int64_t, int64_t> offsets_;  // by where a block starts in the unpacked weights
  int64_t size_bytes_ = 0;
};

class MatrixLoops {
 public:
  MatrixLoops(Emitter& emitter, const MatrixProblem& problem, const Epilogue& epilogue,
              const MatrixTiling& tiling)
      : emitter_(emitter),
        problem_(problem),
        nest_(problem.nest),
        epilogue_(epilogue),
        tiling_(tiling) {}

  void run(const std::string& name) {
    emitter_.expect(least_instructions());
    std::vector<RingRequest> rings =
        tiling_.epilogue_rings(emitter_.target.config, epilogue_, tiling_.epilogue_slots);
    data_ring_ = static_cast<int>(rings.size());
    rings.insert(rings.end(), {tiling_.data, tiling_.weights});
    emitter_.scratchpad().allocate(std::move(rings));

    const std::vector<Box> tiles = output_tiles();
    if (problem_.panels) {
      panels_ = add_panels(emitter_.dram, *problem_.panels, *nest_.weights, name + " weights");
    } else if (problem_.constant_weights) {
      packed_.emplace(*nest_.weights, emitter_.target.config.bus_bytes);
      for (const Box& tile : tiles) {
        for (const Box& chunk : chunks_of(tile)) packed_->add(weight_block(tile, chunk));
      }
      packed_->finish(emitter_.dram, name + " weights");
    }
    for (const Box& tile : tiles) emit_tile(tile);
  }

 private:
  // Without the loads of data and weights, which may stay on chip. No tile has fewer chunks than
  // one of the last group.
  double least_instructions() const {
    const int rank = nest_.rank();
    Box last = box_of(Dims(rank, 1));
    last.origin.back() = nest_.shape().back() - 1;
    const double chunks = count_boxes(taps_of(last).extent, tiling_.chunk.dims(rank));
    return count_boxes(nest_.shape(), tiling_.outputs.dims(rank)) *
           (chunks + epilogue_.least_instructions());
  }

  std::vector<Box> output_tiles() const {
    Dims group = nest_.shape();
    std::fill_n(group.begin(), problem_.batch_axes(), 1);
    group.back() = problem_.group_channels;
    const Dims tile = tiling_.outputs.dims(nest_.rank());
    std::vector<Box> tiles;
    for (const Box& whole : cut(box_of(nest_.shape()), group)) {
      Dims outer = tiling_.positions_outer ? tile : group;
      outer.back() = (tiling_.positions_outer ? group : tile).back();
      for (const Box& part : cut(whole, outer)) {
        std::ranges::move(cut(part, tile), std::back_inserter(tiles));
      }
    }
    return tiles;
  }

  // Its last axis is the data channels.
  Box taps_of(const Box& tile) const {
    Box all = tile;
    for (int d = 0; d + 1 < nest_.rank(); ++d) {
      all.origin[d] = 0;
      all.extent[d] = nest_.window[d].size;
    }
    if (!problem_.is_depthwise()) {
      all.origin.back() = tile.origin.back() / problem_.group_channels * problem_.group_depth;
      all.extent.back() =
          std::min(problem_.group_depth, nest_.source->layout.shape.back() - all.origin.back());
    }
    return all;
  }

  std::vector<Box> chunks_of(const Box& tile) const {
    return cut(taps_of(tile), tiling_.chunk.dims(nest_.rank()));
  }

  Box weight_box(const Box& tile, const Box& chunk) const {
    Box box = chunk;
    for (int d = 0; d + 1 < nest_.rank(); ++d) {
      if (varies_weights(nest_, d)) box.origin[d] = tile.origin[d];
    }
    box.origin.back() %= problem_.group_depth;
    if (problem_.is_depthwise()) box.extent.back() = 1;
    box.origin.push_back(tile.origin.back());
    box.extent.push_back(tile.extent.back());
    return box;
  }

  Layout weight_block(const Box& tile, const Box& chunk) const {
    const Box box = weight_box(tile, chunk);
    Layout block = nest_.weights->layout.box(box.origin, box.extent);
    if (problem_.is_transposed()) {
      std::swap(block.shape.back(), block.shape.end()[-2]);
      std::swap(block.strides.back(), block.strides.end()[-2]);
    }
    return block;
  }

  int64_t fetch_weights(const Box& tile, const Box& chunk, Cutoffs cutoffs,
                        const std::optional<Cutoff>& depth) {
    const int ring = data_ring_ + 1;
    if (panels_) {
      const Panels& panels = *problem_.panels;
      const int64_t first = tile.origin.back();
      auto [origin, extent] = weight_box(tile, chunk);
      origin.insert(origin.begin(), std::exchange(origin.back(), 0) / panels.cols);
      extent.insert(extent.begin(),
                    ceil_div(std::exchange(extent.back(), panels.line_bytes), panels.cols));
      for (Dims* depth_of : {&origin, &extent})
        depth_of->end()[-2] = panels.lines(depth_of->end()[-2]);
      return emitter_.fetch(ring, panels_->box(origin, extent)) + first % panels.cols;
    }
    Operand weights = *nest_.weights;
    weights.layout = weight_block(tile, chunk);
    if (packed_) return emitter_.fetch(ring, packed_->find(weights.layout));
    if (!cutoffs.empty()) cutoffs.insert(cutoffs.end() - (problem_.is_transposed() ? 0 : 1), depth);
    return emitter_.fetch(ring, weights, cutoffs);
  }

  void emit_tile(const Box& tile) {
    std::optional<Dims> room;
    for (const Box& part : cut(tile, tiling_.part.value_or(tiling_.outputs).dims(nest_.rank()))) {
      const int64_t accumulator_row = emit_products(tile, part);
      if (!room) room = epilogue_.make_room(emitter_, tile);
      epilogue_.emit_part(emitter_, tile, *room, part, accumulator_row);
    }
    epilogue_.store(emitter_, tile, *room);
  }

  // From a whole tile's instruction.
  void keep_part(isa::Matrix& matrix, const Box& tile, const Box& part) const {
    const auto offset = [&](int from_end) {
      return part.origin.end()[-from_end] - tile.origin.end()[-from_end];
    };
    matrix.data.y_origin += offset(3) * matrix.data.y_step;
    matrix.data.x_origin +=
        offset(2) * matrix.data.x_step + (problem_.is_depthwise() ? offset(1) : 0);
    matrix.data.out_height = part.size().y;
    matrix.data.out_width = part.size().x;
    matrix.channels = part.size().channels;
    matrix.weight_address += offset(1) * (problem_.is_transposed() ? matrix.weight_stride : 1);
  }

  // Gives the first row of the part's sums.
  int64_t emit_products(const Box& tile, const Box& part) {
    const int64_t accumulator_row = emitter_.next_accumulator_banks(tiling_.accumulator_banks);
    bool accumulate = false;
    for (const Box& chunk : chunks_of(tile)) {
      const Patch patch = patch_for(nest_, tile, chunk);
      Cutoffs cutoffs = cutoffs_of(nest_.arguments, tile.origin);
      std::optional<Cutoff> depth;
      if (nest_.depth_argument) depth = {*nest_.depth_argument, chunk.origin.back()};
      isa::Instruction instruction = matrix_instruction(emitter_.target, problem_, patch.window,
                                                        chunk.extent.back(), tile.extent.back());
      auto& matrix = std::get<isa::Matrix>(instruction.fields);
      // Weights go first: unlike the data, they never wait for the layer before.
      matrix.weight_address = fetch_weights(tile, chunk, weight_cutoffs(nest_, cutoffs), depth);
      cut_tile(instruction, cutoffs);
      if (depth) add_affine(instruction, isa::AffineField::depth, *depth);
      if (!cutoffs.empty()) cutoffs.back() = depth;
      matrix.data.address =
          emitter_.fetch(data_ring_, patch.source, source_cutoffs(nest_, cutoffs, chunk),
                         nest_.pixel_alignment_bytes);
      matrix.accumulator_row = accumulator_row;
      matrix.accumulate = std::exchange(accumulate, true);
      if (tiling_.part) keep_part(matrix, tile, part);
      if (problem_.slides()) {
        for (const auto& block : tap_blocks(emitter_.target, nest_, instruction))
          emitter_.emit(block);
      } else {
        emitter_.emit(instruction);
      }
    }
    return accumulator_row;
  }

  Emitter& emitter_;
  const MatrixProblem& problem_;
  const Nest& nest_;
  const Epilogue& epilogue_;
  const MatrixTiling& tiling_;
  int data_ring_ = 0;
  std::optional<PackedWeights> packed_;
  std::optional<Operand> panels_;
};

}  // namespace

std::string emit_matrix(Emitter& emitter, MatrixTiler& tiler, Steering& steering,
                        const MatrixKernel& kernel, const std::string& name) {
  const MatrixProblem problem = pose_problem(emitter.target, kernel, emitter.dram);
  const Epilogue epilogue(emitter.target, problem.nest, problem.anchor);
  const MatrixTiling tiling = tiler.choose(
      {emitter.target, problem, epilogue, emitter.scratchpad().free_banks()}, name, steering);
  MatrixLoops(emitter, problem, epilogue, tiling).run(name);
  std::string outputs = shape_text(tiling.outputs.dims(3));
  if (tiling.part) outputs += " summed as " + shape_text(tiling.part->dims(3));
  return fmt::format("{} in tiles of {}, chunks of {}, {} outermost, {} data and {} weight slots",
                     shape_text(problem.nest.shape()), outputs, shape_text(tiling.chunk.dims(3)),
                     tiling.positions_outer ? "positions" : "channels", tiling.data.slots,
                     tiling.weights.slots);
}

}  // namespace systola::npu
