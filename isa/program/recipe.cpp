#include "isa/program/recipe.h"

#include "core/arithmetic.h"
#include "isa/config/config.h"

namespace systola::isa {
namespace {

void add_high_nibbles(const Tensor& source, const PackingCopy& copy, Tensor& result) {
  const Tensor high = source.view(copy.from);
  Tensor both = result.view(copy.to);
  const std::byte* from = high.data();
  std::byte* to = both.data();
  for (int64_t i = 0, count = both.count(); i < count; ++i) to[i] |= from[i] << 4;
  copy_elements(both.data(), Layout::dense(both.shape()), result.data(), copy.to, 1);
}

Tensor sparse_lines(const Tensor& dense, const PackingStep& step) {
  const int64_t cols = dense.shape().back();
  const int64_t line_bytes = step.shape.back();
  const auto zero = static_cast<std::byte>(step.fill);
  Tensor result(dense.dtype(), step.shape);
  for (int64_t group = 0; group < dense.count() / cols / kSparseGroup; ++group) {
    const std::byte* from = dense.data() + group * kSparseGroup * cols;
    std::byte* lines = result.data() + group * step.kept * line_bytes;
    for (int64_t c = 0; c < cols; ++c) {
      int64_t used = 0;
      for (int64_t place = 0; place < kSparseGroup; ++place) {
        if (from[place * cols + c] == zero) continue;
        if (used == step.kept) refuse("the weights are not {}:{} sparse", step.kept, kSparseGroup);
        std::byte* line = lines + used++ * line_bytes;
        line[c] = from[place * cols + c];
        line[cols + c / 4] |= static_cast<std::byte>(place << (c % 4 * 2));
      }
      for (; used < step.kept; ++used) lines[used * line_bytes + c] = zero;
    }
  }
  return result;
}

void check_sparse(const PackingStep& step, const TensorType& source) {
  if ((step.kept != 1 && step.kept != 2) || !is_byte(source.dtype) || source.rank() < 2 ||
      source.count() == 0 || source.shape.end()[-2] % kSparseGroup != 0 ||
      step != sparse_step(source.shape, step.fill, step.kept)) {
    refuse("a step cannot keep {} of each {} of {}", step.kept, kSparseGroup, source.text());
  }
}

void check_inside(const Layout& layout, const Dims& shape) {
  if (layout.strides.size() != layout.shape.size()) refuse("a copy lacks a stride for each axis");
  int64_t first = layout.offset;
  int64_t last = layout.offset;
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.shape[d] < 1) refuse("a copy has an empty axis");
    int64_t& bound = layout.strides[d] < 0 ? first : last;
    bound = checked_add(bound, checked_mul(layout.shape[d] - 1, layout.strides[d]));
  }
  if (first < 0 || last >= element_count(shape)) {
    refuse("a copy leaves a tensor of {}", shape_text(shape));
  }
}

}  // namespace

PackingStep sparse_step(Dims shape, int32_t zero, int32_t kept) {
  shape.end()[-2] = shape.end()[-2] / kSparseGroup * kept;
  shape.back() += ceil_div(shape.back(), 4);
  return {.shape = std::move(shape), .fill = zero, .kept = kept};
}

LazyTensor packed(const LazyTensor& source, const PackingStep& step) {
  const DType dtype = source.type().dtype;
  return {{dtype, step.shape}, [=] {
            if (step.kept > 0) return sparse_lines(source.get(), step);
            Tensor result = step.fill == 0 ? Tensor(dtype, step.shape)
                                           : Tensor::filled(dtype, step.shape, step.fill);
            for (const PackingCopy& copy : step.copies) {
              if (copy.to_high_nibble) {
                add_high_nibbles(source.get(), copy, result);
              } else {
                copy_elements(source.get().data(), copy.from, result.data(), copy.to,
                              size_bytes(dtype));
              }
            }
            return result;
          }};
}

void check_recipe(const Recipe& recipe, const TensorType& result) {
  TensorType type = recipe.source_type;
  for (const PackingStep& step : recipe.steps) {
    if (step.kept != 0) check_sparse(step, type);
    for (const PackingCopy& copy : step.copies) {
      if (copy.from.shape != copy.to.shape) refuse("a copy has two shapes");
      if (copy.to_high_nibble && !is_byte(type.dtype)) refuse("only bytes have nibbles");
      check_inside(copy.from, type.shape);
      check_inside(copy.to, step.shape);
    }
    type.shape = step.shape;
  }
  if (type != result) refuse("it gives {}, and not {}", type.text(), result.text());
}

}  // namespace systola::isa
