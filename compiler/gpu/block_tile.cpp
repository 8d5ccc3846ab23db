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

}  // namespace

// Both tiles lie line by line across, so a thread reads four lines at once. Its groups of four are
// spread over the tile, so that a warp's reads are contiguous.
BlockTile multiply_adds(Function& function, const TileShape& shape, Var thread) {
  constexpr int64_t kRun = 4;
  const auto shared = [&](const char* name, int64_t lines) {
    // The spare run spreads a transposing store over the banks.
    const int64_t stride = lines + kRun;
    return SharedTile{
        function.add_buffer({name, DType::f32, kFloatTileDepth * stride, Space::shared}),
        DType::f32, lines, 1, stride};
  };
  BlockTile tile{kFloatTileDepth, shared("data", shape.rows), shared("weights", shape.columns)};
  const int64_t across = shape.columns / shape.part_columns;
  const auto row = [&](const Index& run) {
    return (run * (shape.rows / shape.part_rows) + thread / across) * kRun;
  };
  const auto column = [&](const Index& run) { return (run * across + thread % across) * kRun; };
  const BufferId sums =
      add_sums(function, tile, DType::f32, shape.part_rows * shape.part_columns).buffer;
  const BufferId a = function.add_buffer({"a", DType::f32, shape.part_rows, Space::registers});
  const BufferId b = function.add_buffer({"b", DType::f32, shape.part_columns, Space::registers});

  tile.multiply = {unrolled(function, tile.depth, [&](const Index& k) -> Block {
    const auto take = [&](BufferId to, const SharedTile& from, const auto& line) {
      return unrolled(function, function.buffers[to].count / kRun, [&](const Index& run) -> Block {
        const Var lane = function.add_var("l");
        return {Loop{lane,
                     kRun,
                     LoopKind::vector,
                     {copy({to, run * kRun + lane}, DType::f32, {from.at(line(run) + lane, k)},
                           DType::f32)}}};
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

// Both tiles lie along the depth, so each register of a fragment is one word of shared memory. A
// line of 20 words gives a warp's 32 reads 32 banks.
//
// The instruction knows no zero points. Since (a - p)(b - q) = ab - aq - pb + pq, more of them,
// with one fragment all zero points, sum the other terms in the layout of the first.
BlockTile tensor_cores(Function& function, const TileShape& shape, Var thread,
                       const Matrices& matrices, int arch) {
  const bool is_integer = is_byte(matrices.data.dtype);
  const int64_t per_word = is_integer ? 4 : 2;
  const int64_t depth = kTensorTileBytes / 4 * per_word;
  const auto shared = [&](const char* name, const Operand& operand, int64_t lines) {
    const DType type = is_integer ? operand.dtype : DType::f16;
    const int64_t stride = depth + 4 * per_word;
    return SharedTile{function.add_buffer({name, type, lines * stride, Space::shared}), type, lines,
                      stride, 1};
  };
  BlockTile tile{depth, shared("data", matrices.data, shape.rows),
                 shared("weights", matrices.weights, shape.columns)};
  const MmaShape mma = mma_shape(tile.data.dtype, arch);
  const DType sum_type = is_integer ? DType::i32 : DType::f32;
  const int64_t down = shape.part_rows / (8 * mma.row_groups);
  const int64_t across = shape.part_columns / 8;
  const int64_t each = 2 * mma.row_groups;
  const BufferId sums = add_sums(function, tile, sum_type, down * across * each).buffer;

  const Index warp = thread / kWarpThreads;
  const Index first_row = warp / (shape.columns / shape.part_columns) * shape.part_rows;
  const Index first_column = warp % (shape.columns / shape.part_columns) * shape.part_columns;
  const Index group = thread % kWarpThreads / 4;
  const Index member = thread % 4;
  const auto fragment = [&](const SharedTile& from, const Index& line, int64_t line_groups,
                            const Index& step) {
    std::vector<Access> words;
    for (int64_t k = 0; k < mma.depth_groups; ++k) {
      for (int64_t i = 0; i < line_groups; ++i)
        words.push_back(
            from.at(line + 8 * i + group, ((step * mma.depth_groups + k) * 4 + member) * per_word));
    }
    return words;
  };
  const auto a = [&](int64_t i, const Index& step) {
    return fragment(tile.data, first_row + i * 8 * mma.row_groups, mma.row_groups, step);
  };
  const auto b = [&](int64_t j, const Index& step) {
    return fragment(tile.weights, first_column + j * 8, 1, step);
  };

  const int64_t steps = kTensorTileBytes / 16 / mma.depth_groups;
  tile.multiply = {unrolled(function, steps, [&](const Index& step) {
    Block block;
    for (int64_t i = 0; i < down; ++i) {
      for (int64_t j = 0; j < across; ++j)
        block.emplace_back(
            Collective(Mma{{sums, (i * across + j) * each}, a(i, step), b(j, step)}));
    }
    return block;
  })};

  // Gives the sums of one operand's lines times the other's zero point.
  const auto add_correction = [&](const Operand& other, int64_t count,
                                  const auto& mma_of) -> std::optional<BufferId> {
    if (other.zero_point == 0) return std::nullopt;
    const BufferId word = function.add_buffer({"zero", other.dtype, per_word, Space::registers});
    for (int64_t i = 0; i < per_word; ++i)
      tile.start.emplace_back(fill({word, i}, other.dtype, other.zero_point));
    const BufferId terms = add_sums(function, tile, sum_type, count * each).buffer;
    tile.multiply.push_back(unrolled(function, steps, [&](const Index& step) {
      Block block;
      for (int64_t i = 0; i < count; ++i)
        block.emplace_back(Collective(mma_of(Access{terms, i * each}, i, step, Access{word})));
      return block;
    }));
    return terms;
  };
  const auto by_row =
      add_correction(matrices.weights, down,
                     [&](const Access& sum, int64_t i, const Index& step, const Access& zero) {
                       return Mma{sum, a(i, step), std::vector(mma.depth_groups, zero)};
                     });
  const auto by_column = add_correction(
      matrices.data, across,
      [&](const Access& sum, int64_t j, const Index& step, const Access& zero) {
        return Mma{sum, std::vector(mma.depth_groups * mma.row_groups, zero), b(j, step)};
      });
  const Expr x = Expr::input(0, sum_type);
  if (by_row && by_column) {
    const int64_t both = depth * matrices.data.zero_point * matrices.weights.zero_point;
    tile.multiply.push_back(unrolled(function, down * each, [&](const Index& i) -> Block {
      return {Assign{{*by_row, i}, x - Expr::integer(both, sum_type), {Read{{*by_row, i}}}}};
    }));
  }

  for (int64_t i = 0; i < down; ++i) {
    for (int64_t j = 0; j < across; ++j) {
      for (int64_t e = 0; e < each; ++e) {
        const Access sum{sums, (i * across + j) * each + e};
        for (const auto& [terms, place] : {std::pair(by_row, i), std::pair(by_column, j)}) {
          if (terms)
            tile.end.emplace_back(Assign{
                sum, x - Expr::input(1, sum_type), {Read{sum}, Read{{*terms, place * each + e}}}});
        }
        if (e % 2 == 0)
          tile.sums.push_back({first_row + (i * mma.row_groups + e / 2) * 8 + group,
                               first_column + j * 8 + member * 2, sum, 2});
      }
    }
  }
  return tile;
}

}  // namespace systola::gpu
