#include "compiler/cpu/target.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "compiler/loops/llvm/machine.h"
#include "compiler/loops/llvm/scalar.h"
#include "core/error.h"
#include "core/text.h"

namespace systola::cpu {
namespace {

// A sandbox or an old kernel may refuse.
bool may_use_tiles() {
#ifdef SYS_arch_prctl
  return syscall(SYS_arch_prctl, loops::kRequestState, loops::kTileState) == 0;
#else
  return false;
#endif
}

std::vector<std::string> host_features() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    const bool has = feature.second && (!feature.first().starts_with("amx-") || may_use_tiles());
    features.push_back((has ? "+" : "-") + feature.first().str());
  }
  std::ranges::sort(features);
  return features;
}

Target host_target() {
  Target target{.triple = llvm::sys::getProcessTriple(),
                .cpu = llvm::sys::getHostCPUName().str(),
                .features = join(host_features(), ",")};
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
#endif
  return target;
}

Target baseline_target(const std::string& name) {
  const llvm::Triple triple(llvm::Triple::normalize(name));
  const auto on_linux = [&](const char* cpu, const char* features) {
    if (!triple.isOSLinux()) refuse("the triple '{}' is not one of Linux", name);
    return Target{triple.str(), cpu, features};
  };
  switch (triple.getArch()) {
    case llvm::Triple::x86_64: return on_linux("x86-64", "");
    case llvm::Triple::aarch64: return on_linux("generic", "+neon");
    case llvm::Triple::riscv64: return on_linux("generic-rv64", "+m,+a,+f,+d,+c");
    default:
      refuse(
          "there is no code for the triple '{}', only for x86_64-linux-gnu, aarch64-linux-gnu and "
          "riscv64-linux-gnu",
          name);
  }
}

void size_registers(Target& target) {
  const auto has = [&](const char* feature) {
    return loops::subtarget(target.triple, target.cpu, target.features)->checkFeatures(feature);
  };
  switch (llvm::Triple(target.triple).getArch()) {
    case llvm::Triple::x86_64:
      target.vector_bytes = has("+avx512bw") ? 64 : has("+avx") ? 32 : 16;
      target.registers = has("+avx512bw") ? 32 : 16;
      target.multiplies_pairs = has("+avx2") || !has("+avx");
      target.has_tiles = has("+amx-int8,+amx-tile,+avx512vnni");
      break;
    case llvm::Triple::riscv64:
      target.vector_bytes = has("+v") ? 16 : 4;
      target.registers = 32;
      break;
    default: target.vector_bytes = 16, target.registers = 32;
  }
  const loops::ScalarTarget scalar =
      loops::scalar_target(target.triple, target.cpu, target.features);
  target.dots_unsigned = scalar.dots_unsigned;
  target.dots_signed = scalar.dots_signed;
}

}  // namespace

Target find_target(const std::optional<std::string>& triple,
                   const std::optional<std::string>& cpu) {
  if (cpu == "native" && !triple) return find_target();
  Target target = triple || cpu ? baseline_target(triple.value_or(llvm::sys::getProcessTriple()))
                                : host_target();
  if (cpu) {
    // Asked before it is used, since LLVM ends the process on some names.
    const auto baseline = loops::subtarget(target.triple, target.cpu, "");
    if (!baseline->isCPUStringValid(*cpu)) {
      std::vector<std::string> known;
      for (const auto& entry : baseline->getAllProcessorDescriptions())
        known.emplace_back(entry.Key);
      refuse("LLVM has no processor '{}' for {}{}", *cpu, target.triple, suggestion(*cpu, known));
    }
    if (!llvm::Triple(target.triple).isAArch64() &&
        !loops::subtarget(target.triple, *cpu, "")->checkFeatures("+64bit")) {
      refuse("the processor '{}' does not run 64-bit code", *cpu);
    }
    target.cpu = *cpu;
  }
  size_registers(target);
  return target;
}

std::optional<std::string> why_not_runnable(const Target& target) {
  const llvm::Triple here(llvm::sys::getProcessTriple());
  if (llvm::Triple(target.triple).getArch() != here.getArch()) {
    return fmt::format("it is compiled for {}, and this machine is {}", target.triple, here.str());
  }
  // A newer LLVM's processor name would stand for features that this one cannot list.
  if (!loops::subtarget(here.str(), "", "")->isCPUStringValid(target.cpu)) {
    return fmt::format("it is compiled for the processor '{}', which this LLVM does not know",
                       target.cpu);
  }
  const auto needed = loops::subtarget(here.str(), target.cpu, target.features);
  std::vector<std::string> missing;
  for (const std::string& feature : host_features()) {
    const std::string name = feature.substr(1);
    if (feature.front() == '-' && needed->checkFeatures("+" + name)) missing.push_back(name);
  }
  if (missing.empty()) return std::nullopt;
  return fmt::format("it is compiled for {}, and this processor lacks {}", target.cpu,
                     join(missing));
}

}  // namespace systola::cpu
