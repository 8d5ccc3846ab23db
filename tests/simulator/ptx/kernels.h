// Wraps a few lines of hand-written PTX in a kernel, and runs it.
#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <string>
#include <vector>

#include "core/error.h"
#include "simulator/ptx/ptx.h"

namespace systola::sim::ptx {

struct Sample {
  std::string body;
  int threads = 1;
  std::vector<uint32_t> words = std::vector<uint32_t>(1024);
  int blocks = 1;
  std::string declarations;
  int sm = 90;

  // The body starts on line 7. It finds the words' address in %base, its thread's number in %t, and
  // the address of that word in %mine and of that word of the shared array in %slot.
  std::string text() const {
    return fmt::format(R"(.version 8.0
      .target sm_{}
      .address_size 64 {} .visible .entry k(.param .u64 words) .maxntid 256, 1, 1 {{
      .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %t, %slot; .reg .b64 %d<4>, %base, %mine;
      .shared .align 16 .b8 tile[1024]; ld.param.u64 %base, [words]; mov.u32 %t, %tid.x;
      mad.wide.u32 %mine, %t, 4, %base; mov.u32 %slot, tile; mad.lo.u32 %slot, %t, 4, %slot;
      {}
      ret; }})",
                       sm, declarations, body);
  }
};

struct Outcome {
  std::vector<uint32_t> words;
  Counts counts;
};

inline Outcome run_text(const std::string& text, const Sample& sample) {
  Machine machine(text, 100'000);
  Outcome outcome = {sample.words};
  const int64_t size_bytes = 4 * std::ssize(sample.words);
  const uint64_t address = machine.allocate(size_bytes);
  machine.allocate(size_bytes);
  std::memcpy(machine.memory(address, size_bytes).data(), sample.words.data(), size_bytes);
  outcome.counts = machine.launch("k", sample.blocks, sample.threads, {&address, 1});
  std::memcpy(outcome.words.data(), machine.memory(address, size_bytes).data(), size_bytes);
  return outcome;
}

inline Outcome run(const Sample& sample) {
  return run_text(sample.text(), sample);
}

template <class Error>
void expect_error(const Sample& sample, const std::string& message) {
  EXPECT_THAT([&] { run(sample); }, testing::ThrowsMessage<Error>(testing::HasSubstr(message)))
      << sample.body;
}

}  // namespace systola::sim::ptx
