#include "tests/compiler/graph/support.h"

namespace systola::test {
namespace {

using namespace graph;

struct Operands {
  Tensor data;
  Tensor weights;
  Tensor bias;
  Product product;
};

Operands random_operands(Random& random, const Dims& data, const Dims& weights) {
  const auto type = random.pick<DType>({DType::f32, DType::f32, DType::u8, DType::f64, DType::i64});
  const Dims bias{weights.back()};
  if (type != DType::u8) {
    return {random.tensor(type, data, -9, 9), random.tensor(type, weights, -9, 9),
            random.tensor(type, bias, -99, 99)};
  }
  return {random.tensor(DType::u8, data, 0, 255),
          random.tensor(DType::i8, weights, -128, 127),
          random.tensor(DType::i32, bias, -9999, 9999),
          {static_cast<int32_t>(random.between(0, 255)),
           static_cast<int32_t>(random.between(-128, 127))}};
}

void check_matmul(Random& random, const Dims& data, const Dims& weights, const Dims& result) {
  const Operands in = random_operands(random, data, weights);
  Builder b;
  const NodeId y =
      b.matmul(b.constant(in.data), b.constant(in.weights), b.constant(in.bias), {in.product});
  expect_elements(value_of(b, y), result, [&](const Dims& index) {
    double sum = in.bias.number(index.back());
    Dims left = index;
    Dims right = index;
    for (int64_t k = 0; k < data.back(); ++k) {
      left.back() = right.end()[-2] = k;
      sum += (at(in.data, left) - in.product.data_zero_point) *
             (at(in.weights, right) - in.product.weight_zero_point);
    }
    return sum;
  });
}

TEST(MatMul, MatchesPlainLoopsOnRandomBatches) {
  Random random;
  for (int trial = 0; trial < 200; ++trial) {
    Dims result = random.shape(random.between(0, 2), 1, 3);
    Dims data = result;
    Dims weights = result;
    for (size_t axis = 0; axis < result.size(); ++axis) {
      if (random.one_in(2)) (random.one_in(2) ? data : weights)[axis] = 1;
    }
    const Dims mkn = random.shape(3, 0, 19);
    data.insert(data.end(), {mkn[0], mkn[1]});
    weights.insert(weights.end(), {mkn[1], mkn[2]});
    result.insert(result.end(), {mkn[0], mkn[2]});
    check_matmul(random, data, weights, result);
  }
}

TEST(MatMul, CrossesEveryBlockBoundary) {
  Random random;
  for (int trial = 0; trial < 4; ++trial) {
    check_matmul(random, {101, 530}, {530, 18}, {101, 18});
    check_matmul(random, {2, 260}, {260, 1045}, {2, 1045});
  }
}

TEST(MatMul, ExtremeCodesAreExactAndTheSumWraps) {
  constexpr int64_t kDepth = 40001;
  Builder b;
  const NodeId y = b.matmul(b.constant(Tensor::filled(DType::u8, {1, kDepth}, 255)),
                            b.constant(Tensor::filled(DType::i8, {kDepth, 1}, 127)), {},
                            {{.weight_zero_point = -128}});
  EXPECT_EQ(value_of(b, y).integers(), Dims{kDepth * 255 * 255 - (int64_t{1} << 32)});
}

TEST(Conv, MatchesPlainLoopsOnRandomGeometry) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t spatial = random.between(1, 3);
    Conv op;
    op.groups = random.between(1, 3);
    const auto inputs = random.pick<int64_t>({0, 1, 1, 2, 5, spatial == 1 ? 150 : 3});
    const int64_t outputs = random.between(1, spatial == 1 ? 20 : 3);
    const Dims kernel = random.shape(spatial, 1, 3);
    for (int64_t size : kernel) {
      op.window.push_back({size, random.between(1, 3), random.between(1, 2), random.between(0, 3)});
    }
    Dims data = random.shape(spatial + 1, 1, 5);
    data.push_back(inputs * op.groups);
    Dims weights = kernel;
    weights.insert(weights.end(), {inputs, outputs * op.groups});
    const Dims output_spatial = random.shape(spatial, 1, 4);
    Dims result = output_spatial;
    result.insert(result.begin(), data.front());
    result.push_back(weights.back());

    const Operands in = random_operands(random, data, weights);
    static_cast<Product&>(op) = in.product;
    Builder b;
    const NodeId y = b.conv(b.constant(in.data), b.constant(in.weights), b.constant(in.bias), op,
                            output_spatial);
    expect_elements(value_of(b, y), result, [&](const Dims& index) {
      double sum = in.bias.number(index.back());
      for_each_index(Dims(weights.begin(), weights.end() - 1), [&](Dims tap) {
        Dims source = index;
        source.back() = index.back() / outputs * inputs + tap.back();
        for (int64_t axis = 0; axis < spatial; ++axis) {
          const WindowAxis& w = op.window[axis];
          source[axis + 1] = index[axis + 1] * w.stride + tap[axis] * w.dilation - w.pad_before;
          if (source[axis + 1] < 0 || source[axis + 1] >= data[axis + 1]) return;
        }
        tap.push_back(index.back());
        sum += (at(in.data, source) - op.data_zero_point) *
               (at(in.weights, tap) - op.weight_zero_point);
      });
      return sum;
    });
  }
}

}  // namespace
}  // namespace systola::test
