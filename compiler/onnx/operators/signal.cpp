// Window functions, and Fourier transforms as matrix products.
#include <numbers>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

int64_t length_value(Context& c, int i) {
  const int64_t length = c.integer_value(c.arg(i));
  if (length < 1) refuse("input '{}' is {}, but must be positive", c.node().inputs[i], length);
  return table_size(length);
}

// a0 - a1 cos(x) + a2 cos(2x), over one turn.
NodeId cosine_window(Context& c, double a0, double a1, double a2) {
  const int64_t size = length_value(c, 0);
  const auto period = static_cast<double>(c.flag("periodic", true) ? size : size - 1);
  const auto formula = [&](const Expr& i) {
    const Expr x = i.cast(DType::f64) * (kTurn / period);
    const Expr y = a0 - call(ScalarOp::cos, x) * a1 + call(ScalarOp::cos, x * 2) * a2;
    return y.cast(computed_type(element_type(c.integer("output_datatype", 1))));
  };
  return c.apply(formula, c.iota(size));
}

NodeId hann_window(Context& c) {
  return cosine_window(c, 0.5, 0.5, 0);
}

NodeId hamming_window(Context& c) {
  if (c.opset() < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(c, c.real("alpha", 0.54f), c.real("beta", 0.46f), 0);
}

NodeId blackman_window(Context& c) {
  return cosine_window(c, 0.42, 0.5, 0.08);
}

// The last axis holds a real part, and perhaps an imaginary one.
NodeId signal_arg(const Context& c) {
  const NodeId x = c.arg_of_rank(0, 2);
  c.require_float(x);
  const int64_t parts = c.shape(x).back();
  if (parts != 1 && parts != 2) refuse("the signal's last axis has size {}, not 1 or 2", parts);
  return x;
}

// From [..., samples, 1 or 2] to [..., bins, 2].
NodeId fourier_transform(Context& c, NodeId x, bool onesided, bool inverse) {
  const Dims outer = sizes(c.shape(x), 0, c.rank(x) - 2);
  const int64_t length = table_size(c.dim(x, c.rank(x) - 2));
  const int64_t parts = c.shape(x).back();
  const int64_t bins = onesided ? length / 2 + 1 : length;
  const auto n = static_cast<double>(length);
  // An imaginary input leads by a quarter turn, and an imaginary output lags by one.
  const auto formula = [&](const Expr& sample, const Expr& from, const Expr& bin, const Expr& to) {
    const Expr phase = call(ScalarOp::mod, sample * bin, like(bin, n)).cast(DType::f64);
    const Expr turns = phase / (inverse ? n : -n) + (from - to).cast(DType::f64) / 4;
    return (call(ScalarOp::cos, turns * kTurn) / (inverse ? n : 1)).cast(c.dtype(x));
  };
  const NodeId factors =
      c.apply(formula, c.along(c.iota(length), 0, 4), c.along(c.iota(parts), 1, 4),
              c.along(c.iota(bins), 2, 4), c.iota(2));
  const NodeId rows = c.reshape(x, {element_count(outer), length * parts});
  return c.reshape(c.matmul(rows, c.reshape(factors, {length * parts, bins * 2})),
                   joined({outer, {bins, 2}}));
}

NodeId dft(Context& c) {
  NodeId x = signal_arg(c);
  const int samples = c.rank(x) - 2;
  const int axis = c.has_arg(2) ? normal_axis(c.integer_value(c.arg(2)), c.rank(x))
                                : c.axis(x, c.opset() < 20 ? 1 : -2);
  if (axis > samples)
    refuse("the last axis holds the parts of a number, and cannot be transformed");
  if (c.flag("onesided") && c.flag("inverse")) unsupported("a onesided inverse is not supported");
  if (c.has_arg(1)) x = pad_axis(c, x, axis, 0, length_value(c, 1) - c.dim(x, axis));
  x = fourier_transform(c, move_axis(c, x, axis, samples), c.flag("onesided"), c.flag("inverse"));
  return move_axis(c, x, samples, axis);
}

NodeId stft(Context& c) {
  const NodeId x = signal_arg(c);
  const Dims shape = c.shape(c.arg_of_rank(0, 3, 3));
  const int64_t step = length_value(c, 1);
  const int64_t length = c.has_arg(3) ? length_value(c, 3) : c.count(c.arg(2));
  if (length > shape[1]) refuse("a frame of {} is longer than the signal, {}", length, shape[1]);
  NodeId frames = c.view(x, {{shape[0], (shape[1] - length) / step + 1, length, shape[2]},
                             {shape[1] * shape[2], step * shape[2], shape[2], 1}});
  if (c.has_arg(2)) {
    frames = c.binary(ScalarOp::mul, frames, c.along(c.arg_of_shape(2, {length}), 0, 2));
  }
  return fourier_transform(c, frames, c.flag("onesided", true), false);
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", blackman_window, 1, "output_datatype periodic"},
      {"DFT", dft, 3, "axis inverse onesided"},
      {"HammingWindow", hamming_window, 1, "alpha beta output_datatype periodic"},
      {"HannWindow", hann_window, 1, "output_datatype periodic"},
      {"STFT", stft, 4, "onesided"},
  };
}

}  // namespace systola::onnx_import
