// Compiles many expressions into one object, and runs each over tensors.
#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "compiler/cpu/codegen.h"
#include "runtime/cpu/jit.h"

namespace systola::loops {

struct ExprCase {
  Expr expr;
  std::vector<DType> inputs;
  DType result = expr.type();
  std::optional<graph::LaneConversion> lanes;

  std::string text() const {
    std::string types;
    for (const DType type : inputs) types += fmt::format("{} ", name_of(type));
    return fmt::format("{} of {}to {}", to_text(expr), types, name_of(result));
  }
};

struct CodeShape {
  int width = 1;
  std::optional<std::string> triple;  // with neither, this machine
  std::optional<std::string> cpu;

  // The least processor of this machine's architecture.
  static CodeShape baseline(int width) { return {width, cpu::find_target().triple}; }
};

inline std::ostream& operator<<(std::ostream& stream, const CodeShape& shape) {
  return stream << shape.triple.value_or("host") << "_" << shape.width;
}

inline std::string compile_cases(std::span<const ExprCase> cases, const CodeShape& shape) {
  using namespace loops;
  constexpr int64_t kAnyCount = 1 << 24;
  std::vector<Function> functions(cases.size());
  std::vector<const Function*> pointers;
  for (size_t i = 0; i < cases.size(); ++i) {
    Function& function = functions[i];
    function.name = fmt::format("case{}", i);
    const Var task = function.add_var("task");
    const Var lane = function.add_var("lane");
    const auto element = [&](DType type) {
      return Access{function.add_buffer({"x", type, kAnyCount * shape.width}),
                    Index(task) * shape.width + lane};
    };
    Assign assign{element(cases[i].result), cases[i].expr, {}, cases[i].lanes};
    for (const DType type : cases[i].inputs) assign.operands.emplace_back(Read{element(type)});
    const Loop lanes{lane, shape.width, LoopKind::vector, {assign}};
    function.body = {Loop{task, kAnyCount, LoopKind::parallel, {lanes}}};
    pointers.push_back(&function);
  }
  return cpu::generate_object(pointers, cpu::find_target(shape.triple, shape.cpu));
}

class ExprKernels {
 public:
  ExprKernels(std::span<const ExprCase> cases, const CodeShape& shape)
      : cases_(cases), width_(shape.width), jit_(std::array{compile_cases(cases, shape)}) {}

  Tensor run(size_t index, std::span<const Tensor> inputs) const {
    const int64_t count = inputs[0].shape()[0];
    SYSTOLA_ASSERT(count % width_ == 0);
    Tensor result = Tensor::uninitialized(cases_[index].result, {count});
    std::vector<void*> arguments{result.data()};
    for (const Tensor& input : inputs) arguments.push_back(const_cast<std::byte*>(input.data()));
    jit_.find(fmt::format("case{}", index))(arguments.data(), 0, count / width_, nullptr);
    return result;
  }

 private:
  std::span<const ExprCase> cases_;
  int width_;
  runtime::Jit jit_;
};

inline uint64_t bits_at(const Tensor& tensor, int64_t i) {
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.data() + i * size_bytes(tensor.dtype()), size_bytes(tensor.dtype()));
  return bits;
}

inline double value_at(const Tensor& tensor, int64_t i) {
  double value = 0;
  const uint64_t bits = bits_at(tensor, i);
  cast_elements(tensor.dtype(), &bits, DType::f64, &value, 1);
  return value;
}

// Every pair of special values, in the first two operands, and then seeded ones.
inline std::vector<Tensor> awkward_operands(std::span<const DType> types, int64_t count = 12000) {
  std::vector<double> special{std::numeric_limits<double>::quiet_NaN()};
  for (const double x :
       {0.0,     0x1p-149, 0x1.8p-127, 0x1p-126, 0x1.4p-126, 1e-30,  0x1p-25, 0x1.8p-24,
        0x1p-14, 0.25,     0.5,        1.0,      1.5,        2.0,    2.5,     3.0,
        7.0,     8.0,      31.0,       32.0,     64.0,       88.0,   127.5,   128.0,
        255.5,   32768.0,  65519.0,    65520.0,  0x1p23,     0x1p31, 0x1p32,  0x1p63,
        0x1p64,  3e38,     1e300,      HUGE_VAL}) {
    special.insert(special.end(), {x, -x});
  }
  special.push_back(-special.front());
  const auto kinds = std::ssize(special);
  std::mt19937_64 random(1);
  std::vector<Tensor> operands;
  for (const DType type : types) {
    Tensor tensor = Tensor::uninitialized(type, {count});
    for (int64_t i = 0; i < count; ++i) {
      std::byte* element = tensor.data() + i * size_bytes(type);
      const uint64_t bits = random();
      const int64_t pick = operands.empty()       ? i
                           : operands.size() == 1 ? i / kinds
                                                  : int64_t(bits >> 1);
      const double value = i < kinds * kinds ? special[pick % kinds]
                                             : std::ldexp(static_cast<int32_t>(bits),
                                                          -static_cast<int>(random() % 40));
      cast_elements(DType::f64, &value, type, element, 1);
      if (i >= kinds * kinds && i % 3 == 0 && type != DType::boolean) {
        std::memcpy(element, &bits, size_bytes(type));
      }
    }
    operands.push_back(tensor);
  }
  return operands;
}

// Reports the first element at which `agree(i)` is false.
template <class Agree>
void expect_agreement(const ExprCase& c, std::span<const Tensor> inputs, const Tensor& actual,
                      const Tensor& expected, Agree agree) {
  for (int64_t i = 0; i < actual.shape()[0]; ++i) {
    if (bits_at(actual, i) == bits_at(expected, i) || agree(i)) continue;
    std::string operands;
    for (const Tensor& input : inputs) operands += fmt::format(" {}", value_at(input, i));
    ADD_FAILURE() << fmt::format("{} at{}: {} ({:x}), not {} ({:x})", c.text(), operands,
                                 value_at(actual, i), bits_at(actual, i), value_at(expected, i),
                                 bits_at(expected, i));
    return;
  }
}

}  // namespace systola::loops
