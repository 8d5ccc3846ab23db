#include "compiler/scalesim/model.h"

#include <bit>
#include <cmath>

#include "compiler/onnx/file/file.h"

namespace systola::scalesim {
namespace {

using onnx_import::OnnxModel;
using onnx_import::OnnxNode;

constexpr int64_t kOpset = 13;
// In TensorProto.DataType.
constexpr int64_t kOnnxFloat = 1;
constexpr int64_t kOnnxInt8 = 3;

struct Product {
  OnnxNode node;
  Dims input;
  Dims weights;
  Dims output;
};

bool is_matrix_product(const Layer& layer) {
  return !layer.depthwise && layer.height.filter == 1 && layer.height.stride == 1 &&
         layer.width.filter == layer.width.input;
}

Product matrix_product(const Layer& layer) {
  const int64_t m = layer.batch * layer.height.input;
  const int64_t k = layer.width.input * layer.channels;
  return {{.op = "QLinearMatMul"}, {m, k}, {k, layer.filters}, {m, layer.filters}};
}

Product convolution(const Layer& layer) {
  const auto& [name, height, width, channels, filters, depthwise, batch, kept] = layer;
  const int64_t groups = depthwise ? channels : 1;
  return {{.op = "QLinearConv",
           .attributes = {{"group", groups},
                          {"strides", Dims{height.stride, width.stride}},
                          {"pads", Dims{0, 0, height.overhang(), width.overhang()}}}},
          {batch, channels, height.input, width.input},
          {groups * filters, channels / groups, height.filter, width.filter},
          {batch, groups * filters, height.output(), width.output()}};
}

// A power of two, so that scaling is exact, under which sums of random codes seldom saturate.
double output_scale(const Layer& layer) {
  const int64_t terms =
      layer.height.filter * layer.width.filter * (layer.depthwise ? 1 : layer.channels);
  return static_cast<double>(std::bit_ceil(static_cast<uint64_t>(128 * std::sqrt(terms))));
}

void add_scale(OnnxModel::File& file, const std::string& name, double value) {
  file.initializers[name] = {name, kOnnxFloat, {}, Tensor::filled(DType::f32, {}, value)};
}

void add_layer(OnnxModel::File& file, const Layer& layer) {
  Product product = is_matrix_product(layer) ? matrix_product(layer) : convolution(layer);
  const std::string input = layer.name + ".input";
  const std::string weights = layer.name + ".weights";
  const std::string scale = layer.name + ".scale";
  const std::string output = layer.name + ".output";
  file.inputs.push_back(onnx_import::ValueInfo::of(input, {DType::i8, product.input}));
  file.outputs.push_back(onnx_import::ValueInfo::of(output, {DType::i8, product.output}));
  file.initializers[weights] = {
      weights, kOnnxInt8, product.weights,
      onnx_import::SeededData{layer.kept, is_matrix_product(layer) ? 0 : 1}};
  add_scale(file, scale, output_scale(layer));
  product.node.name = layer.name;
  product.node.inputs = {input, "one", "zero", weights, "one", "zero", scale, "zero"};
  product.node.outputs = {output};
  file.nodes.push_back(std::move(product.node));
}

}  // namespace

OnnxModel model_of(std::span<const Layer> layers, const std::string& file_name) {
  OnnxModel::File file{.path = file_name, .opset = kOpset};
  add_scale(file, "one", 1);
  file.initializers["zero"] = {"zero", kOnnxInt8, {}, Tensor::filled(DType::i8, {}, 0)};
  for (const Layer& layer : layers) add_layer(file, layer);
  return OnnxModel::of(std::move(file));
}

}  // namespace systola::scalesim
