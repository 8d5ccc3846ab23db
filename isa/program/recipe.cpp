#include "isa/program/recipe.h"

#include "core/arithmetic.h"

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

LazyTensor packed(const LazyTensor& source, const PackingStep& step) {
  const DType dtype = source.type().dtype;
  return {{dtype, step.shape}, [=] {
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
