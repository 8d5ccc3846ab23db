// The Emitter's multiply-adds, by the instructions that take several integer products at once.
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include "compiler/loops/llvm/emitter.h"

namespace systola::loops {
namespace {

// By the number of 32-bit lanes.
using IntrinsicsByWidth = std::map<int, llvm::Intrinsic::ID>;

// Releases of LLVM differ in the element types that they declare for the operands.
llvm::Value* call_by_width(llvm::IRBuilder<>& builder, const IntrinsicsByWidth& all, int width,
                           std::vector<llvm::Value*> operands) {
  const auto found = all.find(width);
  if (found == all.end()) return nullptr;
  const llvm::FunctionType* type = llvm::Intrinsic::getType(builder.getContext(), found->second);
  for (unsigned i = 0; i < operands.size(); ++i)
    operands[i] = builder.CreateBitCast(operands[i], type->getParamType(i));
  return builder.CreateIntrinsic(type->getReturnType(), found->second, operands);
}

}  // namespace

// Each lane's consecutive elements as this type, of which so many fill the lane.
llvm::Value* Emitter::load_groups(const Access& at, int group, DType type) {
  const int count = varies(at.index) ? group * width_ : group;
  llvm::Value* value =
      builder_.CreateAlignedLoad(llvm_type(module_.getContext(), dtype_of(at), count),
                                 address_of(at_lane(at, 0)), alignment_of(at_lane(at, 0)));
  value = emit_cast(builder_, target_, value, dtype_of(at), type);
  if (count > group) return value;
  return builder_.CreateBitCast(widen(builder_.CreateBitCast(value, builder_.getInt32Ty())),
                                llvm_type(module_.getContext(), type, group * width_));
}

// Of 16-bit numbers, on x86. With VNNI, LLVM joins the addition that follows.
llvm::Value* Emitter::multiply_pairs(llvm::Value* a, llvm::Value* b) {
  if (!target_.is_x86) return nullptr;
  return call_by_width(builder_,
                       {{4, llvm::Intrinsic::x86_sse2_pmadd_wd},
                        {8, llvm::Intrinsic::x86_avx2_pmadd_wd},
                        {16, llvm::Intrinsic::x86_avx512_pmaddw_d_512}},
                       width_, {a, b});
}

// Null if no instruction takes the group.
llvm::Value* Emitter::add_dots(const MultiplyAdd& step, llvm::Value* sum) {
  const auto fits = [&](const Access& at) {
    const auto stride = fold(at.index).stride(*lane_);
    return (dtype_of(at) == DType::i16 || is_byte(dtype_of(at))) &&
           (stride == 0 || stride == step.group);
  };
  if (step.group == 1 || !lane_ || mask_ != nullptr || dtype_of(step.sum) != DType::i32 ||
      !fits(step.a) || !fits(step.b))
    return nullptr;
  if (step.group == 2) {
    llvm::Value* pairs =
        multiply_pairs(load_groups(step.a, 2, DType::i16), load_groups(step.b, 2, DType::i16));
    return pairs != nullptr ? builder_.CreateAdd(sum, pairs) : nullptr;
  }
  const DType data = dtype_of(step.a);
  if (step.group != 4 || dtype_of(step.b) != DType::i8 ||
      !(data == DType::u8 ? target_.dots_unsigned : data == DType::i8 && target_.dots_signed))
    return nullptr;
  const std::vector operands{sum, load_groups(step.a, 4, data), load_groups(step.b, 4, DType::i8)};
  if (target_.is_x86) {
    return call_by_width(builder_,
                         {{4, llvm::Intrinsic::x86_avx512_vpdpbusd_128},
                          {8, llvm::Intrinsic::x86_avx512_vpdpbusd_256},
                          {16, llvm::Intrinsic::x86_avx512_vpdpbusd_512}},
                         width_, operands);
  }
  if (width_ != 4) return nullptr;
  return builder_.CreateIntrinsic(
      sum->getType(),
      data == DType::u8 ? llvm::Intrinsic::aarch64_neon_usdot : llvm::Intrinsic::aarch64_neon_sdot,
      operands);
}

// The sign of `a` lies in its upper half, where it meets a 0.
llvm::Value* Emitter::add_halves(const MultiplyAdd& step, llvm::Value* sum) {
  llvm::Value* a = emit_cast(builder_, target_, load({step.a}), dtype_of(step.a), DType::i32);
  llvm::Value* b = load({step.b});
  llvm::Value* products = multiply_pairs(a, b);
  if (products == nullptr)
    products = builder_.CreateMul(a, builder_.CreateAShr(builder_.CreateShl(b, 16), 16));
  return builder_.CreateAdd(sum, products);
}

void Emitter::operator()(const MultiplyAdd& step) {
  const DType type = dtype_of(step.sum);
  llvm::Value* sum = load({step.sum});
  if (llvm::Value* total = step.halves ? add_halves(step, sum) : add_dots(step, sum))
    return store(step.sum, total);
  for (int i = 0; i < step.group; ++i) {
    const auto factor = [&](const Access& at) {
      return emit_cast(builder_, target_, load({{at.buffer, at.index + i}}), dtype_of(at), type);
    };
    llvm::Value* a = factor(step.a);
    llvm::Value* b = factor(step.b);
    sum = is_float(type)
              ? builder_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {sum->getType()}, {a, b, sum})
              : builder_.CreateAdd(sum, builder_.CreateMul(a, b));
  }
  store(step.sum, sum);
}

}  // namespace systola::loops
