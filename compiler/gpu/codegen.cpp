#include "compiler/gpu/codegen.h"

#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "compiler/gpu/dialects/kernel_emitter.h"
#include "compiler/gpu/dialects/opencl_c.h"
#include "compiler/loops/llvm/machine.h"

namespace systola::gpu {
namespace {

using namespace loops;

constexpr const char* kPtxTriple = "nvptx64-nvidia-cuda";
// Each architecture that we know, and the first version of PTX with all its forms of mma.
constexpr std::array<std::pair<int, int>, 6> kPtxVersions{
    {{75, 65}, {80, 70}, {86, 71}, {87, 74}, {89, 78}, {90, 78}}};

// The newest that is no newer than `arch`.
std::pair<int, int> known_arch(int arch) {
  return *std::prev(std::ranges::upper_bound(kPtxVersions | std::views::drop(1), arch, {},
                                             &std::pair<int, int>::first));
}

std::string ptx_features(const Target& target) {
  return fmt::format("+ptx{}", known_arch(target.arch).second);
}

struct LlvmTarget {
  std::string triple;
  std::string processor;
  std::string features;
  void (*define)(const KernelSite&) = nullptr;
};

// OpenCL C is printed from the IR, which needs only a GPU's layout of memory.
LlvmTarget llvm_target(const Target& target) {
  switch (target.dialect) {
    case Dialect::ptx: return {kPtxTriple, target.name(), ptx_features(target), define_ptx_kernel};
    case Dialect::opencl:
      return {kPtxTriple, Target().name(), ptx_features({}), define_opencl_kernel};
    default: return {"amdgcn-amd-amdhsa", target.name(), "", define_amd_kernel};
  }
}

}  // namespace

int supported_arch(int arch) {
  return known_arch(arch).first;
}

std::string generate_module(
    std::span<const Function> functions, const Target& target,
    const std::function<void(std::string_view, std::string_view, const std::string&)>& observer) {
  const auto [triple, processor, features, define] = llvm_target(target);
  const Machine machine(triple, processor, features);
  // Arithmetic on `half` is an extension of OpenCL's.
  const ScalarTarget scalars{.has_libm = false, .has_float16 = target.dialect != Dialect::opencl};
  llvm::LLVMContext context;
  llvm::Module module("systola", context);
  machine.adopt(module);
  for (const Function& function : functions) define({module, function, scalars, target});
  machine.optimize(module);

  if (observer) observer("gpu", "ll", to_text(module));
  const auto shown = [&](const char* ending, std::string text) {
    if (observer) observer("gpu", ending, text);
    return text;
  };
  if (target.dialect == Dialect::ptx) return shown("ptx", machine.assembly(module));
  if (target.dialect == Dialect::opencl) return shown("cl", to_opencl_c(module));
  if (observer) observer("gpu", "s", machine.assembly(*llvm::CloneModule(module)));
  return shown("hsaco", link_code_object(machine.object_code(module)));
}

}  // namespace systola::gpu
