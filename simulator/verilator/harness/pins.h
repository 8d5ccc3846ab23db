// What passes between Systola and a Verilated NPU, which is a shared library that is built at run
// time: the NPU's pins, and three functions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace systola::sim {

constexpr size_t kMaxBusBytes = 128;  // AXI's limit
constexpr size_t kMostPinnedCores = 16;

struct AddressChannel {
  uint64_t address = 0;
  uint8_t length = 0;  // beats, less one
  uint8_t size = 0;
  uint8_t burst = 0;
  bool valid = false;
  bool ready = false;
};

struct ReadChannel {
  std::array<std::byte, kMaxBusBytes> data{};
  uint8_t response = 0;
  bool last = false;
  bool valid = false;
  bool ready = false;
};

struct WriteChannel {
  std::array<std::byte, kMaxBusBytes> data{};
  std::array<uint8_t, kMaxBusBytes / 8> strobes{};
  bool last = false;
  bool valid = false;
  bool ready = false;
};

struct ResponseChannel {
  uint8_t response = 0;
  bool valid = false;
  bool ready = false;
};

// The host writes whole words, and is always ready for an answer.
struct ControlPort {
  uint8_t address = 0;
  uint32_t write_data = 0;
  uint32_t read_data = 0;
  bool awvalid = false;
  bool awready = false;
  bool wvalid = false;
  bool wready = false;
  bool bvalid = false;
  bool arvalid = false;
  bool arready = false;
  bool rvalid = false;
};

// A bit for each engine.
struct TracePort {
  uint8_t queued = 0;
  uint8_t start = 0;
  uint8_t issued = 0;
  uint8_t end = 0;
};

// An engine's port to an on-chip memory: `size_bytes` from `data` are written in this cycle.
struct WriteProbe {
  int64_t address = 0;  // in bytes, for the accumulator too
  int64_t size_bytes = 0;
  const std::byte* data = nullptr;
};

struct CorePins {
  AddressChannel fetch_ar;
  ReadChannel fetch_r;
  AddressChannel data_ar;
  ReadChannel data_r;
  AddressChannel data_aw;
  WriteChannel data_w;
  ResponseChannel data_b;
  TracePort trace;
  WriteProbe load_write;
  WriteProbe matrix_write;
  WriteProbe vector_write;
};

struct Pins {
  bool reset = true;
  bool irq = false;
  bool running = false;
  ControlPort control;
  std::array<CorePins, kMostPinnedCores> cores;
};

// A function that fails returns a message, which lasts until the next call, and otherwise null.
struct RtlFunctions {
  size_t pins_bytes;
  // `waves` names a file, or is null. All state starts as zeros, unless there is a seed.
  const char* (*create)(void** npu, const char* waves, int power_up_seed);
  // Applies the inputs, ends the cycle, and fills in the outputs of the next. No output depends on
  // an input of its own cycle.
  const char* (*tick)(void* npu, Pins* pins);
  void (*destroy)(void* npu);
};

// If it names a folder, each NPU leaves a file of its line coverage there.
constexpr const char* kCoverageVariable = "SYSTOLA_RTL_COVERAGE";
constexpr const char* kRtlFunctionsSymbol = "systola_rtl_functions";

}  // namespace systola::sim
