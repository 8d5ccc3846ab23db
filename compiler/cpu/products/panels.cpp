#include "compiler/cpu/products/panels.h"

#include <algorithm>
#include <cstring>

#include "compiler/loops/lower/movement.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

// The weights are [batches, lines, line, columns], where a line is the last depth axis.
struct Packing {
  int64_t batches = 1;
  int64_t lines = 1;
  int64_t line = 1;
  int64_t columns = 1;
  int64_t panel_columns = 1;
  int64_t group = 1;
  int32_t zero_point = 0;

  int64_t panels() const { return ceil_div(columns, panel_columns); }
  int64_t line_steps() const { return ceil_div(line, group); }
};

// A few rows at a time go to all the panels, so that the source is read in order.
template <class T>
void pack_known(const Packing& shape, const T* source, T* target) {
  constexpr int64_t kRowsAtOnce = 16;
  const int64_t steps = shape.lines * shape.line_steps();
  const int64_t step_size = shape.panel_columns * shape.group;
  for (int64_t batch = 0; batch < shape.batches; ++batch) {
    for (int64_t first = 0; first < steps; first += kRowsAtOnce) {
      for (int64_t panel = 0; panel < shape.panels(); ++panel) {
        const int64_t column = panel * shape.panel_columns;
        const int64_t count = std::min(shape.panel_columns, shape.columns - column);
        for (int64_t step = first; step < std::min(first + kRowsAtOnce, steps); ++step) {
          const int64_t within = step % shape.line_steps() * shape.group;
          const int64_t row =
              (batch * shape.lines + step / shape.line_steps()) * shape.line + within;
          const T* from = source + row * shape.columns + column;
          T* to = target + ((batch * shape.panels() + panel) * steps + step) * step_size;
          if (shape.group == 1 && shape.zero_point == 0) {
            std::fill(std::copy_n(from, count, to), to + step_size, T{});
            continue;
          }
          std::fill_n(to, step_size, T{});
          for (int64_t k = 0; k < std::min(shape.group, shape.line - within); ++k) {
            for (int64_t j = 0; j < count; ++j)
              to[j * shape.group + k] =
                  static_cast<T>(from[k * shape.columns + j] - shape.zero_point);
          }
        }
      }
    }
  }
}

// Only integers of up to 16 bits have a zero point, so the others move as bits.
void pack_known(const Packing& shape, const Tensor& source, std::byte* target) {
  const auto as = [&]<class T>(T) {
    pack_known(shape, reinterpret_cast<const T*>(source.data()), reinterpret_cast<T*>(target));
  };
  switch (size_bytes(source.dtype())) {
    case 1: return as(int8_t{});
    case 2: return as(int16_t{});
    case 4: return as(int32_t{});
    default: return as(int64_t{});
  }
}

void add_packing_kernel(Schedules& schedules, const Gemm& gemm, const Packing& shape,
                        const Value& weights, const Value& panels) {
  KernelBuilder kernel(gemm.product.node, "pack");
  Nest nest{kernel.function};
  const Dims& dims = weights.shape();
  std::vector<Index> from = nest.add_loops("b", {dims.begin(), dims.begin() + gemm.batch_axes});
  std::vector<Index> to = from;
  // A group of bytes is written as one word.
  const int64_t joined = shape.group == kByteGroup ? shape.group : 1;
  const auto rest = nest.add_loops("i", {shape.panels(), shape.lines, shape.line_steps(),
                                         shape.group / joined, shape.panel_columns});
  const Index& panel = rest[0];
  const Index within = rest[2] * shape.group + rest[3];
  const Index column = panel * shape.panel_columns + rest[4];
  for (const Index& line : unflatten(rest[1], {dims.begin() + gemm.batch_axes, dims.end() - 2}))
    from.push_back(line);
  from.insert(from.end(), {within, column});
  to.insert(to.end(), {panel, rest[1] * shape.line_steps() + rest[2], rest[4], rest[3]});

  Value target = panels;
  Expr expr = Expr::input(0, weights.dtype).cast(panels.dtype);
  if (joined > 1) {
    Dims words = panels.shape();
    words.back() = 1;
    target = {panels.storage, DType::u32, Layout::dense(words)};
    expr = Expr::integer(0, DType::u32);
    for (int k = 0; k < joined; ++k) {
      const Expr code = Expr::input(k, weights.dtype).cast(DType::u8) -
                        Expr::integer(shape.zero_point, DType::u8);
      expr = expr + code.cast(DType::u32) * Expr::integer(int64_t{1} << 8 * k, DType::u32);
    }
  } else if (shape.zero_point != 0) {
    expr = expr - Expr::integer(shape.zero_point, panels.dtype);
  }
  const auto move = [&](Conditions guards) -> Block {
    Assign assign{kernel.at(target, to), expr};
    guards.emplace_back();
    for (int64_t k = 0; k < joined; ++k) {
      from.end()[-2] = within + k;
      guards.back() = shape.line - 1 - from.end()[-2];
      assign.operands.emplace_back(
          Read{kernel.at(weights, from), guards, static_cast<double>(shape.zero_point)});
    }
    return {assign};
  };
  nest.finish = {If{{shape.columns / shape.panel_columns - 1 - panel},
                    move({}),
                    move({shape.columns - 1 - column})}};
  schedules.launch(kernel, nest, last_point_loop(nest));
}

}  // namespace

DType panel_type(const Gemm& gemm) {
  const DType type = gemm.product.weights.dtype;
  if (gemm.group == kByteGroup) return DType::i8;
  return is_byte(type) && packed_zero_point(gemm) != 0 ? DType::i16 : type;
}

int32_t packed_zero_point(const Gemm& gemm) {
  if (gemm.group == kByteGroup) return gemm.product.weights.dtype == DType::u8 ? 128 : 0;
  return gemm.product.node.product()->weight_zero_point;
}

Value pack_panels(Schedules& schedules, const Gemm& gemm, int64_t panel_columns) {
  const Product& product = gemm.product;
  const Value& weights = product.weights;
  const Dims& dims = weights.shape();
  Dims packed_dims(dims.begin(), dims.begin() + gemm.batch_axes);
  const Packing shape{.batches = element_count(packed_dims),
                      .lines = element_count({dims.begin() + gemm.batch_axes, dims.end() - 2}),
                      .line = dims[dims.size() - 2],
                      .columns = dims.back(),
                      .panel_columns = panel_columns,
                      .group = gemm.group,
                      .zero_point = packed_zero_point(gemm)};
  packed_dims.insert(packed_dims.end(), {shape.panels(), shape.lines * shape.line_steps(),
                                         panel_columns, shape.group});
  const TensorType type{panel_type(gemm), packed_dims};

  Planner& planner = schedules.planner;
  return planner.derived(weights, fmt::format("{} less {}", type.text(), shape.zero_point), [&] {
    if (const auto known = planner.constant_of(weights)) {
      return planner.packed(type, [shape, known, type](std::byte* target) {
        pack_known(shape, known->get().cast(type.dtype), target);
      });
    }
    Value panels = planner.temporary(type);
    add_packing_kernel(schedules, gemm, shape, weights, panels);
    return panels;
  });
}

}  // namespace systola::cpu
