// Conv and MatMul, as one blocked matrix product whose rows are gathered a few at a time. A MatMul
// is a Conv without spatial axes.
#include <algorithm>
#include <utility>

#include "compiler/graph/kernels/kernels.h"
#include "compiler/graph/kernels/panel.h"
#include "core/arithmetic.h"

namespace systola::graph::kernels {
namespace {

constexpr int64_t kBlockRows = 16 * kRowGroup;
constexpr int64_t kBlockColumns = 64 * kPanelWidth;

// The types of the operands, of the sum over one panel's depth, and of the whole sum.
template <class OperandType, class PartialType, class TotalType>
struct Arithmetic {
  using Operand = OperandType;
  using Partial = PartialType;
  using Total = TotalType;

  static Total add(Total total, Partial partial) {
    if constexpr (std::is_same_v<Total, int32_t>) {
      return static_cast<int32_t>(static_cast<uint32_t>(total) +
                                  static_cast<uint32_t>(static_cast<int32_t>(partial)));
    } else {
      return total + partial;
    }
  }
};

// Codes less their zero points are within +-255, so a panel's sum is an integer that a float holds
// exactly, and the float kernel serves 8-bit products too.
using ByteArithmetic = Arithmetic<int16_t, float, int32_t>;
static_assert(kPanelDepth * 255 * 255 < (1 << 24));

// Which input pixel each tap of each output pixel's window reads.
class Windows {
 public:
  static constexpr int64_t kOutside = -1;

  // The shapes are [N, spatial...].
  Windows(std::vector<WindowAxis> window, Dims input, Dims output)
      : window_(std::move(window)),
        input_(std::move(input)),
        output_(std::move(output)),
        starts_(window_.size()) {
    Dims sizes;
    for (const WindowAxis& axis : window_) sizes.push_back(axis.size);
    tap_count_ = element_count(sizes);
    Dims tap(sizes.size());
    for (int64_t i = 0; i < tap_count_; ++i, advance(tap, sizes)) {
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        shifts_.push_back(tap[axis] * window_[axis].dilation);
      }
    }
  }

  int64_t pixel_count() const { return element_count(output_); }
  int64_t tap_count() const { return tap_count_; }

  void move_to(int64_t pixel) {
    for (auto axis = std::ssize(window_) - 1; axis >= 0; --axis) {
      starts_[axis] = pixel % output_[axis + 1] * window_[axis].stride - window_[axis].pad_before;
      pixel /= output_[axis + 1];
    }
    image_ = pixel;
  }

  int64_t input_pixel(int64_t tap) const {
    int64_t pixel = image_;
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      const int64_t position = starts_[axis] + shifts_[tap * window_.size() + axis];
      if (position < 0 || position >= input_[axis + 1]) return kOutside;
      pixel = pixel * input_[axis + 1] + position;
    }
    return pixel;
  }

 private:
  std::vector<WindowAxis> window_;
  Dims input_;
  Dims output_;
  int64_t tap_count_ = 0;
  Dims shifts_;  // [tap][axis]
  Dims starts_;
  int64_t image_ = 0;
};

struct Channels {
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
};

// Adds convolutions of one geometry to sums that already hold the bias.
template <class A>
class Convolver {
 public:
  using Operand = typename A::Operand;
  using Partial = typename A::Partial;
  using Total = typename A::Total;

  Convolver(Windows windows, Channels channels)
      : windows_(std::move(windows)),
        all_(channels),
        group_{channels.inputs / channels.groups, channels.outputs / channels.groups},
        rows_(kBlockRows * kRowPitch),
        sums_(kBlockRows * kPanelWidth) {}

  void run(const Operand* data, const Operand* weights, Total* result) {
    if (group_.inputs == 1 && all_.groups > 1) return run_depthwise(data, weights, result);
    for (int64_t group = 0; group < all_.groups; ++group) {
      const int64_t first = group * group_.outputs;
      for (int64_t column = 0; column < group_.outputs; column += kBlockColumns) {
        run_columns(data + group * group_.inputs, weights + first + column, result + first + column,
                    std::min(kBlockColumns, group_.outputs - column));
      }
    }
  }

 private:
  void run_depthwise(const Operand* data, const Operand* weights, Total* result) {
    const int64_t pixels = windows_.pixel_count();
    const int64_t width = all_.outputs;
    std::vector<Operand> repeated(width);
    for (int64_t pixel = 0; pixel < pixels; ++pixel, result += width) {
      windows_.move_to(pixel);
      for (int64_t tap = 0; tap < windows_.tap_count(); ++tap) {
        const int64_t source = windows_.input_pixel(tap);
        if (source == Windows::kOutside) continue;
        const Operand* x = data + source * all_.inputs;
        if (group_.outputs > 1) {
          for (int64_t i = 0; i < width; ++i) repeated[i] = x[i / group_.outputs];
          x = repeated.data();
        }
        const Operand* w = weights + tap * width;
        for (int64_t i = 0; i < width; ++i) {
          result[i] = A::add(result[i], static_cast<Partial>(x[i] * w[i]));
        }
      }
    }
  }

  void run_columns(const Operand* data, const Operand* weights, Total* result, int64_t columns) {
    const int64_t pixels = windows_.pixel_count();
    const int64_t full_depth = windows_.tap_count() * group_.inputs;
    for (int64_t k = 0; k < full_depth; k += kPanelDepth) {
      const int64_t depth = std::min(kPanelDepth, full_depth - k);
      pack_panels(weights + k * all_.outputs, depth, columns);
      for (int64_t pixel = 0; pixel < pixels; pixel += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, pixels - pixel);
        for (int64_t row = 0; row < rows; ++row) {
          pack_row(data, pixel + row, k, depth, &rows_[row * kRowPitch]);
        }
        for (int64_t column = 0; column < columns; column += kPanelWidth) {
          const Partial* panel = &panels_[column * depth];
          multiply_panel(std::as_const(rows_).data(), round_up(rows, kRowGroup), panel, depth,
                         sums_.data());
          add_sums(rows, std::min(kPanelWidth, columns - column),
                   result + pixel * all_.outputs + column);
        }
      }
    }
  }

  // What lies beyond the last column or row is stale, and so are its sums, which nobody reads.
  void pack_panels(const Operand* weights, int64_t depth, int64_t columns) {
    panels_.resize(std::max<size_t>(panels_.size(), round_up(columns, kPanelWidth) * depth));
    for (int64_t k = 0; k < depth; ++k, weights += all_.outputs) {
      for (int64_t column = 0; column < columns; column += kPanelWidth) {
        std::copy_n(weights + column, std::min(kPanelWidth, columns - column),
                    &panels_[column * depth + k * kPanelWidth]);
      }
    }
  }

  void pack_row(const Operand* data, int64_t pixel, int64_t k, int64_t depth, Partial* row) {
    windows_.move_to(pixel);
    int64_t channel = k % group_.inputs;
    for (int64_t tap = k / group_.inputs; depth > 0; ++tap, channel = 0) {
      const int64_t count = std::min(depth, group_.inputs - channel);
      const int64_t source = windows_.input_pixel(tap);
      row = source == Windows::kOutside
                ? std::fill_n(row, count, Partial{})
                : std::copy_n(data + source * all_.inputs + channel, count, row);
      depth -= count;
    }
  }

  void add_sums(int64_t rows, int64_t columns, Total* result) const {
    for (int64_t row = 0; row < rows; ++row, result += all_.outputs) {
      const Partial* sums = &sums_[row * kPanelWidth];
      for (int64_t i = 0; i < columns; ++i) result[i] = A::add(result[i], sums[i]);
    }
  }

  Windows windows_;
  Channels all_;
  Channels group_;
  std::vector<Partial> rows_;
  std::vector<Partial> panels_;
  std::vector<Partial> sums_;
};

Tensor widen(const Tensor& operand, DType to, int32_t zero_point) {
  Tensor wide = operand.cast(to);
  if (zero_point != 0) {
    for (int16_t& code : wide.values<int16_t>()) code = static_cast<int16_t>(code - zero_point);
  }
  return wide;
}

// Calls `multiply(A{}, data, weights, result)` in the arithmetic that suits the operands.
template <class Multiply>
Tensor run_product(const Product& op, const TensorType& type, Operands inputs, Multiply multiply) {
  const auto run_in = [&]<class A>(A arithmetic) {
    using Operand = typename A::Operand;
    using Total = typename A::Total;
    const Tensor data = widen(inputs[0], dtype_of<Operand>(), op.data_zero_point);
    const Tensor weights = widen(inputs[1], dtype_of<Operand>(), op.weight_zero_point);
    const int64_t width = type.shape.back();
    const Tensor bias =
        inputs.size() > 2 ? inputs[2].cast(dtype_of<Total>()) : Tensor(dtype_of<Total>(), {width});
    Tensor result = Tensor::uninitialized(bias.dtype(), type.shape);
    Total* totals = result.values<Total>().data();
    for (int64_t i = 0; i < result.count(); i += width) {
      std::ranges::copy(bias.values<Total>(), totals + i);
    }
    if (data.count() > 0 && weights.count() > 0) {
      multiply(arithmetic, data.values<Operand>().data(), weights.values<Operand>().data(), totals);
    }
    return result.cast(type.dtype);
  };
  if (is_byte(inputs[0].dtype())) return run_in(ByteArithmetic{});
  if (type.dtype == DType::f64) return run_in(Arithmetic<double, double, double>{});
  if (is_float(type.dtype)) return run_in(Arithmetic<float, float, float>{});
  return run_in(Arithmetic<uint64_t, uint64_t, uint64_t>{});
}

Dims without_last(const Dims& shape, int axes) {
  return {shape.begin(), shape.end() - axes};
}

}  // namespace

Tensor run(const Conv& op, const Node& node, Operands inputs) {
  const Dims& input = inputs[0].shape();
  const Dims& output = node.type.shape;
  return run_product(op, node.type, inputs, [&]<class A>(A, auto data, auto weights, auto result) {
    Convolver<A>(Windows(op.window, without_last(input, 1), without_last(output, 1)),
                 {input.back(), output.back(), op.groups})
        .run(data, weights, result);
  });
}

Tensor run(const MatMul& op, const Node& node, Operands inputs) {
  const Dims batch = without_last(node.type.shape, 2);
  const Layout left = Layout::dense(without_last(inputs[0].shape(), 2)).broadcast(batch);
  const Layout right = Layout::dense(without_last(inputs[1].shape(), 2)).broadcast(batch);
  const int64_t rows = node.type.shape[batch.size()];
  const int64_t depth = inputs[0].shape().back();
  const int64_t columns = node.type.shape.back();
  return run_product(op, node.type, inputs, [&]<class A>(A, auto data, auto weights, auto result) {
    Convolver<A> convolver(Windows({}, {rows}, {rows}), {depth, columns});
    Dims index(batch.size());
    do {
      convolver.run(data + left.position(index) * rows * depth,
                    weights + right.position(index) * depth * columns, result);
      result += rows * columns;
    } while (advance(index, batch));
  });
}

}  // namespace systola::graph::kernels
