// Scalar expressions as LLVM IR, on single values or on vectors of them.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/graph/graph.h"

namespace llvm {
class IRBuilderBase;
class LLVMContext;
class Type;
class Value;
}  // namespace llvm

namespace systola::loops {

// How `width` elements lie in memory; a width of 1 is no vector. A bool is an i8 of 0 or 1.
// A float16 is an i16, since some targets cannot even move a `half` without a helper library.
llvm::Type* llvm_type(llvm::LLVMContext& context, DType type, int width);

// What the machine has, where that changes the code.
struct ScalarTarget {
  bool has_libm = true;
  bool is_x86 = false;
  bool has_float16 = false;        // conversions to and from float32
  bool has_maximum = false;        // a float maximum and minimum that pass NaN on
  bool has_wide_permutes = false;  // among 32 words, as AVX-512 has
  // Sums of four products of bytes, by signed weights.
  bool dots_unsigned = false;
  bool dots_signed = false;
};
// The arguments of Linux's arch_prctl that ask for AMX's registers.
constexpr int64_t kRequestState = 0x1023;
constexpr int64_t kTileState = 18;

ScalarTarget scalar_target(const std::string& triple, const std::string& cpu,
                           const std::string& features);

// Whether `emit_expr` needs no C library for it.
bool is_self_contained(const Expr& expr);

// The value of an `Assign`: `inputs[i]` is of `input_types[i]`, the result is of `result_type`, and
// all are `width` wide. It adds no basic block. Tables become constants of the builder's module.
// Without `lanes`, the `min` or `max` of two zeros may be either, and elementary.h bounds the
// errors of the float32 functions. `stops` gets the mask of the results that stop the run, if any
// can.
struct ExprOperands {
  std::span<llvm::Value* const> inputs;
  std::span<const DType> input_types;
  DType result_type = DType::f32;
  int width = 1;
};
llvm::Value* emit_expr(llvm::IRBuilderBase& builder, const ScalarTarget& target, const Expr& expr,
                       const std::optional<graph::LaneConversion>& lanes,
                       const ExprOperands& operands, llvm::Value** stops = nullptr);

// As `cast_elements`, for a value of any width.
llvm::Value* emit_cast(llvm::IRBuilderBase& builder, const ScalarTarget& target, llvm::Value* value,
                       DType from, DType to);

}  // namespace systola::loops
