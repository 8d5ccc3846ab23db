#include "compiler/onnx/operators/windows.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace systola::onnx_import {
namespace {

void check_values(const char* name, const Dims& values, int64_t least) {
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) {
      refuse("'{}' holds {}, but its values must be from {} to {}", name, value, least, INT32_MAX);
    }
  }
}

void apply_auto_pad(std::string_view mode, int64_t input, graph::WindowAxis& axis, int64_t& after) {
  const int64_t covered = (ceil_div(input, axis.stride) - 1) * axis.stride + extent(axis);
  const int64_t total = mode == "VALID" ? 0 : std::max<int64_t>(covered - input, 0);
  const int64_t before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  // Old exporters write both, with pads that are zero or that agree.
  if (axis.pad_before + after != 0 && (axis.pad_before != before || after != total - before)) {
    refuse("'pads' contradicts auto_pad {}", mode);
  }
  axis.pad_before = before;
  after = total - before;
}

int64_t output_size(const graph::WindowAxis& axis, int64_t input, int64_t after, bool ceil_mode) {
  const int64_t padded = axis.pad_before + input + after;
  const int64_t room = padded - extent(axis) + (ceil_mode ? axis.stride - 1 : 0);
  if (room < 0) refuse("a window of {} does not fit in a padded axis of {}", extent(axis), padded);
  const int64_t last = room / axis.stride;
  // Rounding up never adds a window that would start after the input.
  return ceil_mode && last * axis.stride >= axis.pad_before + input ? last : last + 1;
}

}  // namespace

int64_t extent(const graph::WindowAxis& axis) {
  return (axis.size - 1) * axis.dilation + 1;
}

Dims spatial_sizes(const Dims& shape) {
  return sizes(shape, 2, static_cast<int>(shape.size()));
}

Dims window_attribute(const Context& c, const char* name, size_t count, int64_t least) {
  Dims values = c.integers(name, Dims{});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) refuse("'{}' has {} values, not {}", name, values.size(), count);
  check_values(name, values, least);
  return values;
}

std::string_view auto_pad(const Context& c) {
  return c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Windows declared_windows(const Context& c, const Dims& kernel) {
  if (c.integers("kernel_shape", kernel) != kernel) {
    refuse("kernel_shape is {}, but the weights' kernel is {}",
           shape_text(c.integers("kernel_shape")), shape_text(kernel));
  }
  check_values("kernel_shape", kernel, 1);
  const size_t count = kernel.size();
  const Dims strides = window_attribute(c, "strides", count, 1);
  const Dims dilations = window_attribute(c, "dilations", count, 1);
  const Dims pads = window_attribute(c, "pads", 2 * count, 0);
  Windows windows;
  for (size_t d = 0; d < count; ++d) {
    windows.axes.push_back({kernel[d], strides[d], dilations[d], pads[d]});
    windows.pads_after.push_back(pads[count + d]);
  }
  return windows;
}

Windows sliding_windows(const Context& c, const Dims& input, const Dims& kernel) {
  if (kernel.size() != input.size()) {
    refuse("the kernel has {} spatial axes, but the input has {}", kernel.size(), input.size());
  }
  Windows windows = declared_windows(c, kernel);
  const std::string_view mode = auto_pad(c);
  for (size_t d = 0; d < input.size(); ++d) {
    if (mode != "NOTSET") apply_auto_pad(mode, input[d], windows.axes[d], windows.pads_after[d]);
    windows.output.push_back(
        output_size(windows.axes[d], input[d], windows.pads_after[d], c.flag("ceil_mode")));
  }
  return windows;
}

graph::WindowAxis without_idle_taps(graph::WindowAxis axis, int64_t input, int64_t output) {
  const int64_t last_start = std::max<int64_t>(output - 1, 0) * axis.stride - axis.pad_before;
  const int64_t first = std::clamp<int64_t>(-last_start / axis.dilation, 0, axis.size - 1);
  const int64_t end = ceil_div(input + axis.pad_before, axis.dilation);
  axis.size = std::clamp(end, first + 1, axis.size) - first;
  axis.pad_before -= first * axis.dilation;
  return axis;
}

}  // namespace systola::onnx_import
