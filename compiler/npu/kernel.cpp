#include "compiler/npu/kernel.h"

#include "compiler/passes/views.h"

namespace systola::npu {

int64_t distinct_bytes(const Operand& operand) {
  return element_count(passes::without_repeats(operand.layout).shape) * size_bytes(operand.type);
}

Nest* Kernel::nest() {
  if (auto* matrix = std::get_if<MatrixKernel>(&work)) return &matrix->nest;
  if (auto* vector = std::get_if<VectorKernel>(&work)) return &vector->nest;
  return nullptr;
}

std::vector<Operand*> Kernel::inputs() {
  if (auto* gather = std::get_if<GatherKernel>(&work)) return {&gather->table, &gather->indices};
  std::vector<Operand*> all;
  if (auto* copy = std::get_if<CopyKernel>(&work)) {
    for (CopyKernel::Piece& piece : copy->pieces) all.push_back(&piece.from);
    return all;
  }
  Nest& own = *nest();
  if (own.source) all.push_back(&*own.source);
  if (own.weights) all.push_back(&*own.weights);
  for (Operand& side : own.sides) all.push_back(&side);
  auto* matrix = std::get_if<MatrixKernel>(&work);
  if (matrix != nullptr && matrix->bias) all.push_back(&*matrix->bias);
  return all;
}

std::vector<Operand*> Kernel::outputs() {
  if (auto* gather = std::get_if<GatherKernel>(&work)) return {&gather->result};
  std::vector<Operand*> all;
  if (auto* copy = std::get_if<CopyKernel>(&work)) {
    for (CopyKernel::Piece& piece : copy->pieces) all.push_back(&piece.to);
    return all;
  }
  for (Result& result : nest()->results) all.push_back(&result.place);
  return all;
}

std::vector<const Operand*> Kernel::inputs() const {
  const std::vector<Operand*> all = const_cast<Kernel*>(this)->inputs();
  return {all.begin(), all.end()};
}

std::vector<const Operand*> Kernel::outputs() const {
  const std::vector<Operand*> all = const_cast<Kernel*>(this)->outputs();
  return {all.begin(), all.end()};
}

}  // namespace systola::npu
