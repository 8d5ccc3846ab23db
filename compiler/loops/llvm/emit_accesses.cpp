// The Emitter's indices, loads and stores.
#include <llvm/IR/Module.h>

#include <algorithm>
#include <numeric>

#include "compiler/loops/llvm/emitter.h"

namespace systola::loops {
namespace {

// How many lanes a constant mask keeps, if they are the first ones. A narrower access is then
// quicker than a masked one.
std::optional<int> prefix_of(llvm::Value* mask, int width) {
  if (mask == nullptr) return width;
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  if (known == nullptr) return std::nullopt;
  int count = 0;
  for (int lane = 0; lane < width; ++lane) {
    if (known->getAggregateElement(lane)->isOneValue() && count++ != lane) return std::nullopt;
  }
  return count;
}

// Picks the first `count` lanes, and leaves the others of `width` undefined.
std::vector<int> first_lanes(int count, int width) {
  std::vector<int> picks(width, -1);
  std::iota(picks.begin(), picks.begin() + count, 0);
  return picks;
}

}  // namespace

Index Emitter::fold(const Index& index) const {
  if (constants_.empty()) return index;
  return index.substitute([&](Var var) {
    const auto constant = constants_.find(var);
    return constant == constants_.end() ? Index(var) : Index(constant->second);
  });
}

Access Emitter::at_lane(const Access& at, int64_t lane) const {
  return lane_ ? Access{at.buffer, at.index.substitute(*lane_, lane)} : at;
}

int Emitter::depth_of(const Index::Term& term) const {
  if (!term.operation) return term.var == lane_ ? depth_ + 1 : bindings_.at(term.var).depth;
  int depth = 0;
  for (const Index* side : {&term.operation->a, &term.operation->b}) {
    for (const Index::Term& part : side->terms()) depth = std::max(depth, depth_of(part));
  }
  return depth;
}

// In this order, each partial sum can leave the loops that it does not depend on.
std::vector<Index::Term> Emitter::outermost_first(const Index& index) const {
  std::vector<Index::Term> terms = index.terms();
  std::ranges::stable_sort(terms, {}, [&](const Index::Term& term) { return depth_of(term); });
  return terms;
}

llvm::Value* Emitter::widen(llvm::Value* value) {
  return width_ == 1 || value->getType()->isVectorTy() ? value
                                                       : builder_.CreateVectorSplat(width_, value);
}

llvm::Value* Emitter::value_of(const Index::Term& term) {
  llvm::Value* value = nullptr;
  if (term.operation) {
    llvm::Value* a = value_of(term.operation->a);
    llvm::Value* b = value_of(term.operation->b);
    if (a->getType() != b->getType()) a = widen(a), b = widen(b);
    switch (term.operation->kind) {
      case Index::Operation::quotient: value = builder_.CreateUDiv(a, b); break;
      case Index::Operation::remainder: value = builder_.CreateURem(a, b); break;
      default: value = builder_.CreateSelect(builder_.CreateICmpSLT(a, b), a, b);
    }
  } else if (term.var == lane_) {
    value = builder_.CreateStepVector(llvm::FixedVectorType::get(index_type_, width_));
  } else {
    value = bindings_.at(term.var).value;
  }
  if (term.factor == 1) return value;
  return builder_.CreateMul(value, llvm::ConstantInt::getSigned(value->getType(), term.factor));
}

llvm::Value* Emitter::value_of(const Index& index) {
  const Index folded = fold(index);
  llvm::Value* sum = nullptr;
  const auto add = [&](llvm::Value* part) {
    if (sum != nullptr && sum->getType() != part->getType()) sum = widen(sum), part = widen(part);
    sum = sum == nullptr ? part : builder_.CreateAdd(sum, part);
  };
  for (const Index::Term& term : outermost_first(folded)) add(value_of(term));
  if (sum == nullptr || folded.constant() != 0)
    add(llvm::ConstantInt::getSigned(index_type_, folded.constant()));
  return sum;
}

llvm::Value* Emitter::address_of(const Access& at) {
  llvm::Type* element = llvm_type(module_.getContext(), dtype_of(at), 1);
  const Index folded = fold(at.index);
  llvm::Value* address = buffers_[at.buffer];
  for (const Index::Term& term : outermost_first(folded)) {
    address = builder_.CreateGEP(element, address, value_of(term));
  }
  if (folded.constant() == 0) return address;
  return builder_.CreateGEP(element, address, builder_.getInt64(folded.constant()));
}

llvm::Value* Emitter::both(llvm::Value* a, llvm::Value* b) {
  if (a == nullptr || b == nullptr) return a == nullptr ? b : a;
  return builder_.CreateAnd(a, b);
}

llvm::Value* Emitter::in_any_lane(llvm::Value* condition) {
  // Not an `and`, which would pass on what is undefined in an inactive lane.
  if (mask_ != nullptr) condition = builder_.CreateLogicalAnd(mask_, condition);
  return width_ == 1 ? condition : builder_.CreateOrReduce(condition);
}

llvm::Value* Emitter::test(const Conditions& conditions, bool varying) {
  llvm::Value* all = nullptr;
  for (const Index& condition : conditions) {
    if (varies(condition) != varying) continue;
    if (const auto known = fold(condition).as_constant()) {
      if (*known < 0) return builder_.getFalse();
      continue;
    }
    all = both(all, builder_.CreateIsNotNeg(value_of(condition)));
  }
  const auto* known = llvm::dyn_cast_or_null<llvm::Constant>(all);
  return known != nullptr && known->isAllOnesValue() ? nullptr : all;
}

llvm::Align Emitter::alignment_of(const Access& at) const {
  const int64_t element_bytes = size_bytes(dtype_of(at));
  int64_t bytes = base_alignment_bytes(function_.buffers[at.buffer]);
  if (bytes == element_bytes) return llvm::Align(bytes);
  const Index index = fold(at.index);
  bytes = std::gcd(bytes, index.constant() * element_bytes);
  for (const Index::Term& term : index.terms())
    bytes = std::gcd(bytes, term.factor * element_bytes);
  return llvm::Align(bytes);
}

llvm::Value* Emitter::load_scalar(const Access& at) {
  return builder_.CreateAlignedLoad(llvm_type(module_.getContext(), dtype_of(at), 1),
                                    address_of(at), alignment_of(at));
}

// Where all lanes read within one or two whole vectors of the buffer. Null if they do not.
llvm::Value* Emitter::load_shuffled(const Access& at) {
  const Index first = fold(at_lane(at, 0).index);
  const auto is_whole = [&](const Index::Term& term) { return term.factor % width_ == 0; };
  if (!std::ranges::all_of(first.terms(), is_whole)) return nullptr;
  const Index start = first - (first.constant() % width_ + width_) % width_;
  std::vector<int> picks;
  for (int lane = 0; lane < width_; ++lane) {
    const std::optional<int64_t> pick = (fold(at_lane(at, lane).index) - start).as_constant();
    if (!pick || *pick < 0 || *pick >= 2 * width_) return nullptr;
    picks.push_back(static_cast<int>(*pick));
  }
  const int count = std::ranges::max(picks) < width_ ? width_ : 2 * width_;
  if (function_.buffers[at.buffer].count % width_ != 0) return nullptr;
  const Access all{at.buffer, start};
  llvm::Type* type = llvm_type(module_.getContext(), dtype_of(at), count);
  return builder_.CreateShuffleVector(
      builder_.CreateAlignedLoad(type, address_of(all), alignment_of(all)), picks);
}

// Lanes outside the mask get `fill` or, without one, any value.
llvm::Value* Emitter::load_lanes(const Access& at, llvm::Value* mask, llvm::Value* fill) {
  llvm::Type* type = llvm_type(module_.getContext(), dtype_of(at), width_);
  const auto stride = lane_ ? fold(at.index).stride(*lane_) : 0;
  if (function_.buffers[at.buffer].space == Space::registers && fill == nullptr) mask = nullptr;
  const std::optional<int> prefix = prefix_of(mask, width_);
  llvm::Value* rest = fill != nullptr ? fill : llvm::Constant::getNullValue(type);
  if (!prefix) {
    return stride == 1 ? builder_.CreateMaskedLoad(type, address_of(at_lane(at, 0)),
                                                   alignment_of(at_lane(at, 0)), mask, rest)
                       : builder_.CreateMaskedGather(type, widen(address_of(at)), alignment_of(at),
                                                     mask, rest);
  }
  if (*prefix == 0) return rest;
  llvm::Value* value = rest;
  if (stride == 0) {
    value = widen(load_scalar(at));
  } else if (stride == 1) {
    value = builder_.CreateAlignedLoad(llvm::FixedVectorType::get(type->getScalarType(), *prefix),
                                       address_of(at_lane(at, 0)), alignment_of(at_lane(at, 0)));
    if (*prefix < width_) value = builder_.CreateShuffleVector(value, first_lanes(*prefix, width_));
  } else if (llvm::Value* shuffled = *prefix == width_ ? load_shuffled(at) : nullptr) {
    value = shuffled;
  } else {
    for (int lane = 0; lane < *prefix; ++lane) {
      value = builder_.CreateInsertElement(value, load_scalar(at_lane(at, lane)), lane);
    }
  }
  return *prefix < width_ ? builder_.CreateSelect(mask, value, rest) : value;
}

llvm::Value* Emitter::load(const Read& read) {
  if (read.guards.empty()) return load_lanes(read.at, mask_, nullptr);
  llvm::Value* fill =
      emit_expr(builder_, target_, Expr::constant(read.fill, DType::f64).cast(dtype_of(read.at)),
                {}, {{}, {}, dtype_of(read.at), width_});
  std::vector<std::pair<llvm::Value*, llvm::BasicBlock*>> arms;
  const auto arm = [&](llvm::Value* value) { arms.emplace_back(value, builder_.GetInsertBlock()); };
  emit_branch(
      test(read.guards, false),
      [&] { arm(load_lanes(read.at, both(mask_, test(read.guards, true)), fill)); },
      [&] { arm(fill); });
  if (arms.size() == 1) return arms.front().first;
  llvm::PHINode* value = builder_.CreatePHI(fill->getType(), 2);
  for (const auto& [part, block] : arms) value->addIncoming(part, block);
  return value;
}

void Emitter::store(const Access& at, llvm::Value* value) {
  const llvm::Align alignment = alignment_of(at);
  if (!lane_) {
    builder_.CreateAlignedStore(value, address_of(at), alignment);
    return;
  }
  llvm::Value* mask = mask_;
  if (mask != nullptr && function_.buffers[at.buffer].space == Space::registers) {
    value = builder_.CreateSelect(mask, value, load_lanes(at, nullptr, nullptr));
    mask = nullptr;
  }
  const bool dense = fold(at.index).stride(*lane_) == 1;
  const std::optional<int> prefix = prefix_of(mask, width_);
  if (!prefix && dense) {
    builder_.CreateMaskedStore(value, address_of(at_lane(at, 0)), alignment, mask);
  } else if (!prefix) {
    builder_.CreateMaskedScatter(value, address_of(at), alignment, mask);
  } else if (dense) {
    if (*prefix < width_)
      value = builder_.CreateShuffleVector(value, first_lanes(*prefix, *prefix));
    builder_.CreateAlignedStore(value, address_of(at_lane(at, 0)), alignment_of(at_lane(at, 0)));
  } else {
    for (int lane = 0; lane < *prefix; ++lane) {
      builder_.CreateAlignedStore(builder_.CreateExtractElement(value, lane),
                                  address_of(at_lane(at, lane)), alignment);
    }
  }
}

}  // namespace systola::loops
