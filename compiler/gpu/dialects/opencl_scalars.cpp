#include "compiler/gpu/dialects/opencl_scalars.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <map>

#include "core/error.h"
#include "core/text.h"

namespace systola::gpu {
namespace {

using llvm::Instruction;

[[noreturn]] void lacks(std::string_view what) {
  throw InternalError(fmt::format("OpenCL C has no form here for {}", what));
}

// C would widen a narrow one to an int, which may overflow.
std::string at_least_uint(const llvm::Type* type, const std::string& value) {
  return type->getScalarSizeInBits() < 32 ? "(uint)" + value : value;
}

std::string in_width(const llvm::Type* type, const std::string& value) {
  return type->getScalarSizeInBits() == 1 ? fmt::format("({}) & 1", value) : value;
}

std::string binary(const Instruction& op, std::string a, std::string b) {
  static const std::map<unsigned, const char*> kSigns{
      {Instruction::Add, "+"},   {Instruction::FAdd, "+"},  {Instruction::Sub, "-"},
      {Instruction::FSub, "-"},  {Instruction::Mul, "*"},   {Instruction::FMul, "*"},
      {Instruction::UDiv, "/"},  {Instruction::SDiv, "/"},  {Instruction::FDiv, "/"},
      {Instruction::URem, "%"},  {Instruction::SRem, "%"},  {Instruction::Shl, "<<"},
      {Instruction::LShr, ">>"}, {Instruction::AShr, ">>"}, {Instruction::And, "&"},
      {Instruction::Or, "|"},    {Instruction::Xor, "^"}};
  const unsigned code = op.getOpcode();
  const llvm::Type* type = op.getType();
  if (!kSigns.contains(code)) lacks(op.getOpcodeName());
  if (code == Instruction::SDiv || code == Instruction::SRem) b = opencl_signed(type, b);
  if (code == Instruction::SDiv || code == Instruction::SRem || code == Instruction::AShr) {
    a = opencl_signed(type, a);
  } else if (type->isIntOrIntVectorTy()) {
    a = at_least_uint(type, a);
  }
  return in_width(type, fmt::format("{} {} {}", a, kSigns.at(code), b));
}

std::string comparison(const llvm::CmpInst& op, std::string a, std::string b) {
  using llvm::CmpInst;
  static const std::map<CmpInst::Predicate, const char*> kForms{
      {CmpInst::ICMP_EQ, "{} == {}"},           {CmpInst::ICMP_NE, "{} != {}"},
      {CmpInst::ICMP_ULT, "{} < {}"},           {CmpInst::ICMP_ULE, "{} <= {}"},
      {CmpInst::ICMP_UGT, "{} > {}"},           {CmpInst::ICMP_UGE, "{} >= {}"},
      {CmpInst::FCMP_OEQ, "{} == {}"},          {CmpInst::FCMP_ONE, "islessgreater({}, {})"},
      {CmpInst::FCMP_OLT, "{} < {}"},           {CmpInst::FCMP_OLE, "{} <= {}"},
      {CmpInst::FCMP_OGT, "{} > {}"},           {CmpInst::FCMP_OGE, "{} >= {}"},
      {CmpInst::FCMP_ORD, "isordered({}, {})"}, {CmpInst::FCMP_FALSE, "0"}};
  CmpInst::Predicate predicate = op.getPredicate();
  if (op.isSigned()) {
    a = opencl_signed(op.getOperand(0)->getType(), a);
    b = opencl_signed(op.getOperand(0)->getType(), b);
    predicate = llvm::ICmpInst::getUnsignedPredicate(predicate);
  }
  if (kForms.contains(predicate)) return fmt::format(fmt::runtime(kForms.at(predicate)), a, b);
  return fmt::format("!({})", fmt::format(fmt::runtime(kForms.at(op.getInversePredicate())), a, b));
}

std::string conversion(const Instruction& op, const std::string& x) {
  const llvm::Type* from = op.getOperand(0)->getType();
  const std::string to = opencl_type(op.getType());
  switch (op.getOpcode()) {
    case Instruction::BitCast:
      if (from->getScalarSizeInBits() != op.getType()->getScalarSizeInBits())
        lacks("a cast between vectors");
      return fmt::format("as_{}({})", to, x);
    case Instruction::SExt: return opencl_signed(from, x);
    case Instruction::SIToFP: return fmt::format("convert_{}({})", to, opencl_signed(from, x));
    case Instruction::FPToSI: return fmt::format("({}){}", to.substr(1), x);
    default: return in_width(op.getType(), fmt::format("({}){}", to, x));
  }
}

// The emitter's intrinsics have OpenCL's names, but for one.
std::string function_call(const llvm::CallInst& call, std::span<const std::string> operands) {
  llvm::StringRef name = call.getCalledFunction()->getName();
  if (name.consume_front("llvm.")) name = name.split('.').first;
  return fmt::format("{}({})", name == "fmuladd" ? "fma" : name.str(), join(operands));
}

}  // namespace

std::string opencl_type(const llvm::Type* type) {
  type = type->getScalarType();
  if (type->isFloatTy()) return "float";
  if (type->isDoubleTy()) return "double";
  if (type->isPointerTy()) return "long";
  switch (type->isIntegerTy() ? type->getIntegerBitWidth() : 0) {
    case 1:
    case 8: return "uchar";
    case 16: return "ushort";
    case 32: return "uint";
    case 64: return "ulong";
    default: lacks("a type");
  }
}

std::string opencl_constant(const llvm::Constant& value) {
  const std::string type = opencl_type(value.getType());
  if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&value)) {
    return fmt::format("as_{}({:#x}{})", type, real->getValueAPF().bitcastToAPInt().getZExtValue(),
                       type == "double" ? "ul" : "u");
  }
  const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(&value);
  if (integer == nullptr && !llvm::isa<llvm::UndefValue>(value)) lacks("a constant");
  const uint64_t bits = integer != nullptr ? integer->getZExtValue() : 0;
  return type == "uint" ? fmt::format("{}u", bits) : fmt::format("({}){}ul", type, bits);
}

std::string opencl_signed(const llvm::Type* type, const std::string& value) {
  if (type->getScalarSizeInBits() == 1) return fmt::format("(-(int){})", value);
  return fmt::format("as_{}({})", opencl_type(type).substr(1), value);
}

std::string opencl_operation(const Instruction& instruction,
                             std::span<const std::string> operands) {
  if (instruction.isBinaryOp()) return binary(instruction, operands[0], operands[1]);
  if (instruction.isCast()) return conversion(instruction, operands[0]);
  if (const auto* compare = llvm::dyn_cast<llvm::CmpInst>(&instruction))
    return comparison(*compare, operands[0], operands[1]);
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction))
    return function_call(*call, operands);
  switch (instruction.getOpcode()) {
    case Instruction::FNeg: return "-" + operands[0];
    case Instruction::Freeze: return operands[0];
    case Instruction::Select:
      return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
    default: lacks(instruction.getOpcodeName());
  }
}

}  // namespace systola::gpu
