#include "compiler/gpu/block_tile.h"

namespace systola::gpu {
namespace {

using namespace loops;

Statement unrolled(Function& function, int64_t extent, const std::function<Block(Index)>& body) {
  const Var var = function.add_var("u");
  return Loop{var, extent, LoopKind::unrolled, body(var)};
}

Access add_sums(Function& function, BlockTile& tile, DType type, int64_t count) {
  const BufferId sums = function.add_buffer({"sum", type, count, Space::registers});
  tile.start.push_back(unrolled(
      function, count, [&](const Index& i) -> Block { return {fill({sums, i}, type, 0)}; }));
  return {sums};
}

// Of one mma.sync, in units of 8 lines and of 16 bytes along the depth.
struct MmaShape {
  int64_t row_groups = 2;
  int64_t depth_groups = 2;
};

MmaShape mma_shape(DType type, int arch) {
  if (arch >= 80) return {2, 2};
  return {type == DType::f16 ? 2 : 1, 1};
}

// Both tiles lie along the depth, so each register of a fragment is one word of shared memory. A
// line of 20 words gives a warp's 32 reads 32 banks.
class TensorCores {
 public:
  TensorCores(Function& function, const TileShape& shape, Var thread, const Matrices& matrices,
              int arch)
      : function_(function),
        matrices_(matrices),
        is_integer_(is_byte(matrices.data.dtype)),
        per_word_(is_integer_ ? 4 : 2),
        sum_type_(is_integer_ ? DType::i32 : DType::f32),
        group_(thread % kTensorThreads / 4),
        member_(thread % 4) {
    tile_.depth = kTensorTileBytes / 4 * per_word_;
    tile_.data = add_shared("data", matrices.data, shape.rows);
    tile_.weights = add_shared("weights", matrices.weights, shape.columns);
    mma_ = mma_shape(tile_.data.dtype, arch);
    down_ = shape.part_rows / (8 * mma_.row_groups);
    across_ = shape.part_columns / 8;
    each_ = 2 * mma_.row_groups;
    const Index warp = thread / kTensorThreads;
    first_row_ = warp / (shape.columns / shape.part_columns) * shape.part_rows;
    first_column_ = warp % (shape.columns / shape.part_columns) * shape.part_columns;
  }

  BlockTile finish() {
    const BufferId sums = add_products(down_ * across_, [&](int64_t n, const Index& step) {
      return Mma{{}, data_fragment(n / across_, step), weight_fragment(n % across_, step)};
    });
    const auto [by_row, by_column] = add_corrections();
    for (int64_t i = 0; i < down_; ++i) {
      for (int64_t j = 0; j < across_; ++j) {
        for (int64_t e = 0; e < each_; ++e) {
          const Access sum{sums, (i * across_ + j) * each_ + e};
          if (by_row) subtract_at_end(sum, {*by_row, i * each_ + e});
          if (by_column) subtract_at_end(sum, {*by_column, j * each_ + e});
          if (e % 2 != 0) continue;
          tile_.sums.push_back({first_row_ + (i * mma_.row_groups + e / 2) * 8 + group_,
                                first_column_ + j * 8 + member_ * 2, sum, 2});
        }
      }
    }
    return std::move(tile_);
  }

 private:
  SharedTile add_shared(const char* name, const Operand& operand, int64_t lines) {
    const DType type = is_integer_ ? operand.dtype : DType::f16;
    const int64_t stride = tile_.depth + 4 * per_word_;
    return {function_.add_buffer({name, type, lines * stride, Space::shared}), type, lines, stride,
            1};
  }

  std::vector<Access> fragment(const SharedTile& from, const Index& line, int64_t line_groups,
                               const Index& step) const {
    std::vector<Access> words;
    for (int64_t k = 0; k < mma_.depth_groups; ++k) {
      const Index word = (step * mma_.depth_groups + k) * 4 + member_;
      for (int64_t i = 0; i < line_groups; ++i)
        words.push_back(from.at(line + 8 * i + group_, word * per_word_));
    }
    return words;
  }
  std::vector<Access> data_fragment(int64_t i, const Index& step) const {
    return fragment(tile_.data, first_row_ + i * 8 * mma_.row_groups, mma_.row_groups, step);
  }
  std::vector<Access> weight_fragment(int64_t j, const Index& step) const {
    return fragment(tile_.weights, first_column_ + j * 8, 1, step);
  }
  std::vector<Access> zero_point_fragment(const Operand& operand, int64_t line_groups) {
    const BufferId word =
        function_.add_buffer({"zero", operand.dtype, per_word_, Space::registers});
    for (int64_t i = 0; i < per_word_; ++i)
      tile_.start.emplace_back(fill({word, i}, operand.dtype, operand.zero_point));
    return std::vector(mma_.depth_groups * line_groups, Access{word});
  }

  // Issues `count` instructions at each step through the tiles, and gives the buffer of their sums.
  BufferId add_products(int64_t count, const std::function<Mma(int64_t, const Index&)>& fragments) {
    const BufferId sums = add_sums(function_, tile_, sum_type_, count * each_).buffer;
    const int64_t steps = kTensorTileBytes / 16 / mma_.depth_groups;
    tile_.multiply.push_back(unrolled(function_, steps, [&](const Index& step) {
      Block block;
      for (int64_t n = 0; n < count; ++n) {
        Mma mma = fragments(n, step);
        mma.sum = {sums, n * each_};
        block.emplace_back(Collective(std::move(mma)));
      }
      return block;
    }));
    return sums;
  }

  // The instruction knows no zero points. Since (a - p)(b - q) = ab - aq - pb + pq, more of them,
  // with one fragment all zero points, sum the other terms in the layout of the first.
  struct Corrections {
    std::optional<BufferId> by_row;     // aq - pq
    std::optional<BufferId> by_column;  // pb
  };

  Corrections add_corrections() {
    Corrections terms;
    if (matrices_.weights.zero_point != 0) {
      const std::vector<Access> q = zero_point_fragment(matrices_.weights, 1);
      terms.by_row = add_products(
          down_, [&](int64_t i, const Index& step) { return Mma{{}, data_fragment(i, step), q}; });
    }
    if (matrices_.data.zero_point != 0) {
      const std::vector<Access> p = zero_point_fragment(matrices_.data, mma_.row_groups);
      terms.by_column = add_products(across_, [&](int64_t j, const Index& step) {
        return Mma{{}, p, weight_fragment(j, step)};
      });
    }
    if (terms.by_row && terms.by_column) {
      const int64_t pq = tile_.depth * matrices_.data.zero_point * matrices_.weights.zero_point;
      const Expr less = Expr::input(0, sum_type_) - Expr::integer(pq, sum_type_);
      tile_.multiply.push_back(unrolled(function_, down_ * each_, [&](const Index& i) -> Block {
        const Access term{*terms.by_row, i};
        return {Assign{term, less, {Read{term}}}};
      }));
    }
    return terms;
  }

  void subtract_at_end(const Access& sum, const Access& term) {
    tile_.end.emplace_back(Assign{
        sum, Expr::input(0, sum_type_) - Expr::input(1, sum_type_), {Read{sum}, Read{term}}});
  }

  Function& function_;
  const Matrices& matrices_;
  bool is_integer_;
  int64_t per_word_;  // elements
  DType sum_type_;
  Index group_;   // of four threads, which share a line
  Index member_;  // of the group
  BlockTile tile_;
  MmaShape mma_;
  int64_t down_ = 0;  // instructions, in the warp's part of the tile
  int64_t across_ = 0;
  int64_t each_ = 0;  // a thread's sums in one instruction
  Index first_row_;   // of the warp's part
  Index first_column_;
};

}  // namespace

// Both tiles lie line by line across, so a thread reads four lines at once. Its groups of four are
// spread over the tile, so that a warp's reads are contiguous.
BlockTile multiply_adds(Function& function, const TileShape& shape, Var thread,
                        const Matrices& matrices) {
  constexpr int64_t kRun = 4;
  const DType type = is_byte(matrices.data.dtype) ? DType::i32 : DType::f32;
  const auto shared = [&](const char* name, int64_t lines, const Operand& operand) {
    // The spare run spreads a transposing store over the banks.
    const int64_t stride = lines + kRun;
    return SharedTile{function.add_buffer({name, type, kFloatTileDepth * stride, Space::shared}),
                      type,
                      lines,
                      1,
                      stride,
                      operand.zero_point};
  };
  BlockTile tile{kFloatTileDepth, shared("data", shape.rows, matrices.data),
                 shared("weights", shape.columns, matrices.weights)};
  const int64_t across = shape.columns / shape.part_columns;
  const auto row = [&](const Index& run) {
    return (run * (shape.rows / shape.part_rows) + thread / across) * kRun;
  };
  const auto column = [&](const Index& run) { return (run * across + thread % across) * kRun; };
  const BufferId sums = add_sums(function, tile, type, shape.part_rows * shape.part_columns).buffer;
  const BufferId a = function.add_buffer({"a", type, shape.part_rows, Space::registers});
  const BufferId b = function.add_buffer({"b", type, shape.part_columns, Space::registers});

  tile.multiply = {unrolled(function, tile.depth, [&](const Index& k) -> Block {
    const auto take = [&](BufferId to, const SharedTile& from, const auto& line) {
      return unrolled(function, function.buffers[to].count / kRun, [&](const Index& run) -> Block {
        const Var lane = function.add_var("l");
        return {Loop{lane,
                     kRun,
                     LoopKind::vector,
                     {copy({to, run * kRun + lane}, type, {from.at(line(run) + lane, k)}, type)}}};
      });
    };
    return {take(a, tile.data, row), take(b, tile.weights, column),
            unrolled(function, shape.part_rows, [&](const Index& i) -> Block {
              return {unrolled(function, shape.part_columns, [&](const Index& j) -> Block {
                return {MultiplyAdd{{sums, i * shape.part_columns + j}, {a, i}, {b, j}}};
              })};
            })};
  })};
  for (int64_t i = 0; i < shape.part_rows; ++i) {
    for (int64_t j = 0; j < shape.part_columns; j += kRun)
      tile.sums.push_back(
          {row(i / kRun) + i % kRun, column(j / kRun), {sums, i * shape.part_columns + j}, kRun});
  }
  return tile;
}

BlockTile tensor_cores(Function& function, const TileShape& shape, Var thread,
                       const Matrices& matrices, int arch) {
  return TensorCores(function, shape, thread, matrices, arch).finish();
}

}  // namespace systola::gpu
