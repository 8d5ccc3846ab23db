// LLVM's operations on single values, as expressions of OpenCL C. Integers are unsigned there, and
// an i1 is a uchar of 0 or 1.
#pragma once

#include <span>
#include <string>

namespace llvm {
class Constant;
class Instruction;
class Type;
}  // namespace llvm

namespace systola::gpu {

// Of its elements, if it is a vector.
std::string opencl_type(const llvm::Type* type);
std::string opencl_constant(const llvm::Constant& value);
// An integer of this type, with its sign.
std::string opencl_signed(const llvm::Type* type, const std::string& value);
// For one element of an instruction that neither touches memory nor moves elements.
std::string opencl_operation(const llvm::Instruction& instruction,
                             std::span<const std::string> operands);

}  // namespace systola::gpu
