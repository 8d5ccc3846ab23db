#include "compiler/loops/ir.h"

#include "core/arithmetic.h"

namespace systola::loops {

Var Function::add_var(std::string name) {
  var_names.push_back(std::move(name));
  return {static_cast<int32_t>(var_names.size() - 1)};
}

BufferId Function::add_buffer(Buffer buffer) {
  buffers.push_back(std::move(buffer));
  return static_cast<BufferId>(buffers.size() - 1);
}

int64_t Function::tasks() const {
  const Loop* loop = body.size() == 1 ? body.front().as<Loop>() : nullptr;
  return loop != nullptr && loop->kind == LoopKind::parallel ? loop->extent.constant() : 1;
}

Assign copy(Access target, DType to, Read source, DType from) {
  return {std::move(target), Expr::input(0, from).cast(to), {std::move(source)}};
}

Assign fill(Access target, DType type, double value) {
  return {std::move(target), Expr::constant(value, DType::f64).cast(type)};
}

void append(Block& block, Block more) {
  std::ranges::move(more, std::back_inserter(block));
}

ScratchLayout lay_out_scratch(const Function& function) {
  ScratchLayout layout{.size_bytes = kAlignmentBytes};
  for (const Buffer& buffer : function.buffers) {
    layout.offsets.push_back(layout.size_bytes);
    if (buffer.space != Space::scratch) continue;
    layout.size_bytes += round_up(buffer.count * size_bytes(buffer.dtype), kAlignmentBytes);
  }
  return layout;
}

}  // namespace systola::loops
