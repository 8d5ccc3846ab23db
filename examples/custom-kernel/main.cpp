// Builds a small network in code, and runs its depthwise convolution with a hand-written kernel.
#include <systola/systola.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace {

systola::Tensor wave(const systola::Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  std::vector<float> values;
  for (int64_t i = 0; i < count; ++i) values.push_back(std::sin(static_cast<float>(i)));
  return {shape, values};
}

systola::Model separable_convolution() {
  return systola::ModelBuilder(21)
      .input("x", systola::ElementType::float32, {1, 8, 16, 16})
      .constant("w1", wave({8, 1, 3, 3}))
      .constant("b1", wave({8}))
      .constant("w2", wave({4, 8, 1, 1}))
      .node({.op = "Conv",
             .inputs = {"x", "w1", "b1"},
             .outputs = {"filtered"},
             .attributes = {{"group", 8}, {"pads", systola::Shape{1, 1, 1, 1}}},
             .name = "depthwise"})
      .node({"Relu", {"filtered"}, {"active"}})
      .node({.op = "Conv", .inputs = {"active", "w2"}, .outputs = {"y"}, .name = "pointwise"})
      .output("y")
      .build();
}

// Channels come last: data [1, H, W, C], weights [KH, KW, 1, C].
void depthwise(const systola::Operation& op, const float* data, const float* weights,
               const float* bias, float* out) {
  const systola::Shape& in = op.operands[0].shape;
  const int64_t channels = in[3];
  const auto& down = op.window[0];
  const auto& across = op.window[1];
  for (int64_t y = 0; y < op.result.shape[1]; ++y) {
    for (int64_t x = 0; x < op.result.shape[2]; ++x, out += channels) {
      std::copy_n(bias, channels, out);
      for (int64_t tap = 0; tap < down.size * across.size; ++tap) {
        const int64_t row = y * down.stride + tap / across.size * down.dilation - down.pad_before;
        const int64_t column =
            x * across.stride + tap % across.size * across.dilation - across.pad_before;
        if (row < 0 || row >= in[1] || column < 0 || column >= in[2]) continue;
        const float* pixel = data + (row * in[2] + column) * channels;
        for (int64_t c = 0; c < channels; ++c) out[c] += pixel[c] * weights[tap * channels + c];
      }
    }
  }
}

// Take only what the kernel handles. Systola generates code for the rest.
systola::Kernel choose_kernel(const systola::Operation& op) {
  if (op.kind != "conv" || op.window.size() != 2 || op.operands.size() != 3 ||
      op.result.type != systola::ElementType::float32 || op.result.shape[0] != 1 ||
      op.groups != op.operands[0].shape[3] || op.groups != op.result.shape[3]) {
    return nullptr;
  }
  return [op](std::span<const void* const> operands, void* result) {
    const auto floats = [&](int i) { return static_cast<const float*>(operands[i]); };
    depthwise(op, floats(0), floats(1), floats(2), static_cast<float*>(result));
  };
}

}  // namespace

int main() {
  const systola::Model model = separable_convolution();
  const systola::Inputs inputs{{"x", wave({1, 8, 16, 16})}};
  const auto ours =
      systola::Session(model, {.device = "cpu", .kernels = choose_kernel}).run(inputs);
  const auto expected = systola::Session(model, {.device = "reference"}).run(inputs);

  for (const systola::Figures::Layer& layer : ours.figures.layers) {
    std::cout << layer.name << " (" << layer.kind
              << "): " << (layer.hand_written ? "hand-written" : "generated") << "\n";
  }
  const bool agree =
      std::ranges::equal(ours.at("y").values<float>(), expected.at("y").values<float>(),
                         [](float a, float b) { return std::abs(a - b) < 1e-4F; });
  std::cout << (agree ? "it agrees" : "it DISAGREES") << " with the reference\n";
  return agree ? 0 : 1;
}
