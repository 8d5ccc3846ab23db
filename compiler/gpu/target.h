// A GPU, as the schedules and the code generator need to know it. Nothing here needs LLVM, so a
// small launcher can read a program.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>

#include "core/error.h"

namespace systola::gpu {

constexpr int kOldestArch = 75;

enum class Dialect : uint8_t { ptx, opencl, amdgcn };

struct Target {
  Dialect dialect = Dialect::ptx;
  // NVIDIA's, 80 for sm_80, which also says what its tensor cores take. Others have 0, and none.
  int arch = kOldestArch;
  std::string_view processor;  // of the others
  int warp_threads = 32;
  int most_threads = 1024;  // in a block
  int64_t shared_bytes = 48 << 10;
  // Without them a warp is only a group of threads, which swap values through shared memory.
  bool has_shuffles = true;

  bool has_tensor_cores() const { return arch > 0; }
  std::string name() const {
    return arch > 0 ? fmt::format("sm_{}", arch) : std::string(processor);
  }
};

// OpenCL 1.2 promises this much shared memory, and AMD's driver this many threads.
constexpr Target kOpenCl{Dialect::opencl, 0, "opencl", 32, 256, 32 << 10, false};
constexpr std::array kOtherTargets{kOpenCl,
                                   Target{Dialect::amdgcn, 0, "gfx90a", 64, 1024, 64 << 10},
                                   Target{Dialect::amdgcn, 0, "gfx1100", 32, 1024, 64 << 10}};

// "sm_80" or "80", or one of the others. Refuses what is older than `kOldestArch`, or unknown.
inline Target target_named(std::string_view name) {
  const auto* other = std::ranges::find(kOtherTargets, name, &Target::processor);
  if (other != kOtherTargets.end()) return *other;
  const std::string_view digits = name.substr(name.starts_with("sm_") ? 3 : 0);
  Target target;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), target.arch);
  if (error != std::errc() || end != digits.end() || digits.size() > 3) {
    refuse(
        "'{}' is no GPU architecture; one is written like sm_80, or is gfx90a, gfx1100 or opencl",
        name);
  }
  if (target.arch < kOldestArch)
    refuse("'{}' is too old: GPU code needs sm_{} or later", name, kOldestArch);
  return target;
}

}  // namespace systola::gpu
