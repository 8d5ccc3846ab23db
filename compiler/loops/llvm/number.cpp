#include "compiler/loops/llvm/number.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>

#include <algorithm>

#include <bit>

#include "compiler/loops/llvm/machine.h"

namespace systola::loops {
namespace {

using Instruction = llvm::Instruction;
using Compare = llvm::CmpInst;

llvm::Type* widened(llvm::Type* element, int width) {
  return width == 1 ? element : llvm::FixedVectorType::get(element, width);
}

llvm::Type* type_at(const Site& site, DType type) {
  if (type == DType::boolean) return widened(site.builder->getInt1Ty(), site.width);
  return llvm_type(site.builder->getContext(), type, site.width);
}

llvm::Module& module_at(const Site& site) {
  return *site.builder->GetInsertBlock()->getModule();
}

// Operands of one type, of which at least one was no literal.
struct Unified {
  const Site& site;
  DType type;
  llvm::SmallVector<llvm::Value*, 3> values;
};

Unified unify(std::initializer_list<Number> operands) {
  const Number* model = std::ranges::find_if_not(operands, &Number::is_literal);
  SYSTOLA_ASSERT(model != operands.end());
  Unified unified{model->site(), model->type(), {}};
  for (const Number& operand : operands) {
    const Number typed = operand.like(*model);
    SYSTOLA_ASSERT(typed.type() == unified.type);
    unified.values.push_back(typed.value());
  }
  return unified;
}

template <class Code>
struct ByType {
  Code unsigned_integer;
  Code signed_integer = unsigned_integer;
  Code real = unsigned_integer;

  Code operator[](DType type) const {
    SYSTOLA_ASSERT(type != DType::f16);
    return is_float(type) ? real : is_signed_integer(type) ? signed_integer : unsigned_integer;
  }
};

Number binary(const Number& a, const Number& b, ByType<Instruction::BinaryOps> code) {
  const auto [site, type, values] = unify({a, b});
  return {site, site.builder->CreateBinOp(code[type], values[0], values[1]), type};
}

Number compare(const Number& a, const Number& b, ByType<Compare::Predicate> code) {
  const auto [site, type, values] = unify({a, b});
  return {site, site.builder->CreateCmp(code[type], values[0], values[1]), DType::boolean};
}

}  // namespace

llvm::Type* llvm_type(llvm::LLVMContext& context, DType type, int width) {
  if (type == DType::f32) return widened(llvm::Type::getFloatTy(context), width);
  if (type == DType::f64) return widened(llvm::Type::getDoubleTy(context), width);
  return widened(llvm::Type::getIntNTy(context, 8 * size_bytes(type)), width);
}

ScalarTarget scalar_target(const std::string& triple, const std::string& cpu,
                           const std::string& features) {
  const auto machine = subtarget(triple, cpu, features);
  const llvm::Triple& family = machine->getTargetTriple();
  return {.is_x86 = family.isX86(),
          .has_float16 = family.isX86()     ? machine->checkFeatures("+f16c")
                         : family.isRISCV() ? machine->checkFeatures("+zfhmin")
                                            : family.isAArch64(),
          .has_maximum = family.isAArch64(),
          .has_wide_permutes = family.isX86() && machine->checkFeatures("+avx512f"),
          .dots_unsigned = family.isX86() ? machine->checkFeatures("+avx512vnni,+avx512vl") ||
                                                machine->checkFeatures("+avxvnni")
                                          : family.isAArch64() && machine->checkFeatures("+i8mm"),
          .dots_signed = family.isAArch64() && machine->checkFeatures("+dotprod")};
}

bool is_signed_integer(DType type) {
  return type == DType::i8 || type == DType::i16 || type == DType::i32 || type == DType::i64;
}

int width_of(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

Number Number::typed(const Site& site, DType type) const {
  if (!is_literal()) return *this;
  llvm::Type* whole = type_at(site, type);
  if (whole->isFPOrFPVectorTy()) {
    const double real = std::visit([](auto x) { return static_cast<double>(x); }, literal_);
    return {site, llvm::ConstantFP::get(whole, real), type};
  }
  const llvm::APInt bits(64, static_cast<uint64_t>(std::get<int64_t>(literal_)));
  return {site, llvm::ConstantInt::get(whole, bits.trunc(whole->getScalarSizeInBits())), type};
}

Number Number::to(DType type) const {
  if (type == type_) return *this;
  if (type == DType::boolean) return *this != 0;
  llvm::IRBuilderBase& builder = *site_->builder;
  const auto arithmetic = [&](DType of) {
    return of == DType::f16 ? widened(builder.getHalfTy(), site_->width) : type_at(*site_, of);
  };
  llvm::Value* source = builder.CreateBitCast(value_, arithmetic(type_));
  const auto code = llvm::CastInst::getCastOpcode(source, is_signed_integer(type_),
                                                  arithmetic(type), is_signed_integer(type));
  return Number(*site_, builder.CreateCast(code, source, arithmetic(type)), type).as(type);
}

Number Number::as(DType type) const {
  return {*site_, site_->builder->CreateBitCast(value_, type_at(*site_, type)), type};
}

Number Number::frozen() const {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(value_);
  const bool is_fixed = constant != nullptr && !llvm::isa<llvm::UndefValue>(constant) &&
                        !constant->containsUndefOrPoisonElement();
  return is_fixed ? *this : Number(*site_, site_->builder->CreateFreeze(value_), type_);
}

Number operator-(const Number& a) {
  if (!is_float(a.type())) return 0 - a;
  return {a.site(), a.site().builder->CreateFNeg(a.value()), a.type()};
}

Number operator+(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::Add, Instruction::Add, Instruction::FAdd});
}

Number operator-(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::Sub, Instruction::Sub, Instruction::FSub});
}

Number operator*(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::Mul, Instruction::Mul, Instruction::FMul});
}

Number operator/(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::UDiv, Instruction::SDiv, Instruction::FDiv});
}

Number operator%(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::URem, Instruction::SRem, Instruction::FRem});
}

Number operator&(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::And});
}

Number operator|(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::Or});
}

Number operator^(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::Xor});
}

Number operator<<(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::Shl});
}

Number operator>>(const Number& a, const Number& b) {
  return binary(a, b, {Instruction::LShr, Instruction::AShr});
}

Number operator!(const Number& mask) {
  return mask ^ 1;
}

Number operator<(const Number& a, const Number& b) {
  return compare(a, b, {Compare::ICMP_ULT, Compare::ICMP_SLT, Compare::FCMP_OLT});
}

Number operator<=(const Number& a, const Number& b) {
  return compare(a, b, {Compare::ICMP_ULE, Compare::ICMP_SLE, Compare::FCMP_OLE});
}

Number operator>(const Number& a, const Number& b) {
  return compare(a, b, {Compare::ICMP_UGT, Compare::ICMP_SGT, Compare::FCMP_OGT});
}

Number operator>=(const Number& a, const Number& b) {
  return compare(a, b, {Compare::ICMP_UGE, Compare::ICMP_SGE, Compare::FCMP_OGE});
}

Number operator==(const Number& a, const Number& b) {
  return compare(a, b, {Compare::ICMP_EQ, Compare::ICMP_EQ, Compare::FCMP_OEQ});
}

Number operator!=(const Number& a, const Number& b) {
  return compare(a, b, {Compare::ICMP_NE, Compare::ICMP_NE, Compare::FCMP_UNE});
}

Number choose(const Number& mask, const Number& if_true, const Number& if_false) {
  const auto [site, type, values] = unify({if_true, if_false});
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(mask.value())) {
    if (known->isAllOnesValue()) return {site, values[0], type};
    if (known->isNullValue()) return {site, values[1], type};
  }
  return {site, site.builder->CreateSelect(mask.value(), values[0], values[1]), type};
}

Number is_nan(const Number& x) {
  return compare(x, x, {Compare::FCMP_UNO});
}

Number intrinsic(const std::string& name, std::initializer_list<Number> operands) {
  const auto [site, type, values] = unify(operands);
  // The name gives LLVM the intrinsic, and with it the attributes.
  const std::string vector = site.width == 1 ? "" : fmt::format("v{}", site.width);
  const std::string full = fmt::format("llvm.{}.{}f{}", name, vector, 8 * size_bytes(type));
  const llvm::SmallVector<llvm::Type*, 3> types(values.size(), type_at(site, type));
  const llvm::FunctionCallee callee =
      module_at(site).getOrInsertFunction(full, llvm::FunctionType::get(types[0], types, false));
  return {site, site.builder->CreateCall(callee, values), type};
}

Number call_libm(const std::string& name, std::initializer_list<Number> operands) {
  const auto [site, type, values] = unify(operands);
  SYSTOLA_ASSERT(site.target.has_libm);
  llvm::IRBuilderBase& builder = *site.builder;
  const llvm::SmallVector<llvm::Type*, 2> types(values.size(),
                                                llvm_type(builder.getContext(), type, 1));
  const llvm::FunctionCallee callee = module_at(site).getOrInsertFunction(
      type == DType::f32 ? name + "f" : name, llvm::FunctionType::get(types[0], types, false));
  const auto call = [&](llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::CallInst* result = builder.CreateCall(callee, arguments);
    result->setDoesNotAccessMemory();
    result->setDoesNotThrow();
    return result;
  };
  if (site.width == 1) return {site, call(values), type};
  llvm::Value* result = llvm::PoisonValue::get(type_at(site, type));
  for (int lane = 0; lane < site.width; ++lane) {
    llvm::SmallVector<llvm::Value*, 2> elements;
    for (llvm::Value* value : values) elements.push_back(builder.CreateExtractElement(value, lane));
    result = builder.CreateInsertElement(result, call(elements), lane);
  }
  return {site, result, type};
}

Number look_up(const std::string& name, std::span<const int32_t> table, const Number& index) {
  const Site& site = index.site();
  llvm::IRBuilderBase& builder = *site.builder;
  // A few permutations are far quicker than a gather.
  constexpr size_t kLanes = 16;
  if (site.target.has_wide_permutes && site.width == kLanes && std::has_single_bit(table.size()) &&
      table.size() >= 2 * kLanes && table.size() <= 8 * kLanes) {
    const size_t half = table.size() / 2;
    if (half > kLanes) {
      return choose((index & half) != 0, look_up(name, table.subspan(half), index),
                    look_up(name, table.first(half), index));
    }
    const auto vector = [&](size_t first) {
      return llvm::ConstantDataVector::get(
          builder.getContext(),
          llvm::ArrayRef(reinterpret_cast<const uint32_t*>(&table[first]), kLanes));
    };
    return {site,
            builder.CreateIntrinsic(type_at(site, DType::i32),
                                    llvm::Intrinsic::x86_avx512_vpermi2var_d_512,
                                    {vector(0), index.value(), vector(half)}),
            DType::i32};
  }
  llvm::GlobalVariable* global = module_at(site).getNamedGlobal(name);
  if (global == nullptr) {
    llvm::Constant* words = llvm::ConstantDataArray::get(
        builder.getContext(), llvm::ArrayRef<int32_t>(table.data(), table.size()));
    global = new llvm::GlobalVariable(module_at(site), words->getType(), true,
                                      llvm::GlobalValue::PrivateLinkage, words, name);
  }
  llvm::Type* type = type_at(site, DType::i32);
  llvm::Value* address = builder.CreateGEP(builder.getInt32Ty(), global, index.value());
  if (site.width == 1) return {site, builder.CreateLoad(type, address), DType::i32};
  return {site, builder.CreateMaskedGather(type, address, llvm::Align(4)), DType::i32};
}

}  // namespace systola::loops
