#include "isa/program/program.h"

#include <algorithm>

namespace systola::isa {

LazyTensor contents_of(const TensorType& type, std::string_view bytes) {
  SYSTOLA_ASSERT(std::ssize(bytes) == type.size_bytes());
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  std::ranges::copy(bytes, reinterpret_cast<char*>(tensor.data()));
  return tensor;
}

void append_code(Program& program, const Program& other) {
  for (const int32_t layer : other.instruction_layers) {
    program.instruction_layers.push_back(layer + static_cast<int32_t>(program.layers.size()));
  }
  std::ranges::copy(other.instructions, std::back_inserter(program.instructions));
  std::ranges::copy(other.layers, std::back_inserter(program.layers));
}

LazyTensor absent_contents(const TensorType& type) {
  return {type, []() -> Tensor { refuse("the program is for timing only, and has no weights"); }};
}

}  // namespace systola::isa
