// Compiled at run time with the Verilated NPU, to give it the interface of pins.h.
#include <verilated.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "Vnpu.h"
#include "pins.h"

#if VM_TRACE_FST
#include <verilated_fst_c.h>
using WaveFile = VerilatedFstC;
#elif VM_TRACE
#include <verilated_vcd_c.h>
using WaveFile = VerilatedVcdC;
#endif

namespace systola::sim {
namespace {

thread_local std::string printed;
thread_local std::string failure;

// A port is a number or an array of words, with its lowest byte first either way, and has each
// core's signal after that of the core before.
constexpr int kCores = sizeof(std::remove_reference_t<decltype(Vnpu::fetch_araddr_o)>) / 8;
constexpr int kBusBytes = sizeof(std::remove_reference_t<decltype(Vnpu::fetch_rdata_i)>) / kCores;
static_assert(kCores <= kMostPinnedCores && kBusBytes <= kMaxBusBytes);

template <int kBytes, class Port>
auto* bytes_of(Port& port, int core) {
  using Byte = std::conditional_t<std::is_const_v<Port>, const std::byte, std::byte>;
  return reinterpret_cast<Byte*>(&port) + core * kBytes;
}

template <class Value, int kBits = 8 * sizeof(Value), class Port>
Value get(const Port& port, int core) {
  if constexpr (kBits % 8 == 0) {
    Value value{};
    std::memcpy(&value, bytes_of<kBits / 8>(port, core), kBits / 8);
    return value;
  } else {
    return {static_cast<uint8_t>(port >> core * kBits & ((1U << kBits) - 1))};
  }
}

bool bit(uint64_t port, int core) {
  return get<uint8_t, 1>(port, core) != 0;
}

template <int kBits = 1, class Port>
void set(Port& port, int core, unsigned value) {
  // The cores come in order. A port may power up with bits set beyond its width.
  port = (core == 0 ? 0 : port) | value << core * kBits;
}

template <class Words, class Port>
WriteProbe probe(int core, const Words& address, uint32_t first, const Words& size,
                 const Port& data) {
  return {get<uint32_t>(address, core), get<uint32_t>(size, core),
          bytes_of<sizeof data / kCores>(data, core) + first};
}

template <class Addresses, class Lengths>
void sample(AddressChannel& channel, int core, const Addresses& address, const Lengths& length,
            uint64_t size, uint64_t burst, uint64_t valid) {
  channel = {get<uint64_t>(address, core), get<uint8_t>(length, core), get<uint8_t, 3>(size, core),
             get<uint8_t, 2>(burst, core), bit(valid, core),           channel.ready};
}

template <class Data, class Responses, class Bits>
void drive(const ReadChannel& channel, int core, Data& data, Responses& response, Bits& last,
           Bits& valid) {
  std::memcpy(bytes_of<kBusBytes>(data, core), channel.data.data(), kBusBytes);
  set<2>(response, core, channel.response);
  set(last, core, channel.last);
  set(valid, core, channel.valid);
}

void drive_core(Vnpu& npu, int c, const CorePins& pins) {
  set(npu.fetch_arready_i, c, pins.fetch_ar.ready);
  drive(pins.fetch_r, c, npu.fetch_rdata_i, npu.fetch_rresp_i, npu.fetch_rlast_i,
        npu.fetch_rvalid_i);
  set(npu.data_arready_i, c, pins.data_ar.ready);
  drive(pins.data_r, c, npu.data_rdata_i, npu.data_rresp_i, npu.data_rlast_i, npu.data_rvalid_i);
  set(npu.data_awready_i, c, pins.data_aw.ready);
  set(npu.data_wready_i, c, pins.data_w.ready);
  set<2>(npu.data_bresp_i, c, pins.data_b.response);
  set(npu.data_bvalid_i, c, pins.data_b.valid);
}

void drive_inputs(Vnpu& npu, const Pins& pins) {
  npu.rst_ni = !pins.reset;
  npu.control_awaddr_i = npu.control_araddr_i = pins.control.address;
  npu.control_awvalid_i = pins.control.awvalid;
  npu.control_wdata_i = pins.control.write_data;
  npu.control_wvalid_i = pins.control.wvalid;
  npu.control_arvalid_i = pins.control.arvalid;
  for (int c = 0; c < kCores; ++c) drive_core(npu, c, pins.cores[c]);
}

void sample_core(const Vnpu& npu, int c, CorePins& pins) {
  sample(pins.fetch_ar, c, npu.fetch_araddr_o, npu.fetch_arlen_o, npu.fetch_arsize_o,
         npu.fetch_arburst_o, npu.fetch_arvalid_o);
  pins.fetch_r.ready = bit(npu.fetch_rready_o, c);
  sample(pins.data_ar, c, npu.data_araddr_o, npu.data_arlen_o, npu.data_arsize_o,
         npu.data_arburst_o, npu.data_arvalid_o);
  pins.data_r.ready = bit(npu.data_rready_o, c);
  sample(pins.data_aw, c, npu.data_awaddr_o, npu.data_awlen_o, npu.data_awsize_o,
         npu.data_awburst_o, npu.data_awvalid_o);
  WriteChannel& write = pins.data_w;
  std::memcpy(write.data.data(), bytes_of<kBusBytes>(npu.data_wdata_o, c), kBusBytes);
  write.strobes = get<decltype(write.strobes), kBusBytes>(npu.data_wstrb_o, c);
  write.last = bit(npu.data_wlast_o, c);
  write.valid = bit(npu.data_wvalid_o, c);
  pins.data_b.ready = bit(npu.data_bready_o, c);

  pins.trace = {get<uint8_t, 4>(npu.trace_queued_o, c), get<uint8_t, 4>(npu.trace_start_o, c),
                get<uint8_t, 4>(npu.trace_issued_o, c), get<uint8_t, 4>(npu.trace_end_o, c)};
  pins.load_write = probe(c, npu.load_address_o, get<uint32_t>(npu.load_first_o, c),
                          npu.load_size_o, npu.load_data_o);
  pins.matrix_write = probe(c, npu.matrix_address_o, 0, npu.matrix_size_o, npu.matrix_data_o);
  pins.vector_write = probe(c, npu.vector_address_o, get<uint32_t>(npu.vector_first_o, c),
                            npu.vector_size_o, npu.vector_data_o);
}

void sample_outputs(const Vnpu& npu, Pins& pins) {
  pins.irq = npu.irq_o;
  pins.running = npu.trace_running_o;
  pins.control.awready = npu.control_awready_o;
  pins.control.wready = npu.control_wready_o;
  pins.control.bvalid = npu.control_bvalid_o;
  pins.control.arready = npu.control_arready_o;
  pins.control.read_data = npu.control_rdata_o;
  pins.control.rvalid = npu.control_rvalid_o;
  for (int c = 0; c < kCores; ++c) sample_core(npu, c, pins.cores[c]);
}

struct Context : VerilatedContext {
  Context(bool traced, int power_up_seed) {
    Verilated::threadContextp(this);
    threads(1);
    traceEverOn(traced);
    randReset(power_up_seed != 0 ? 2 : 0);
    randSeed(power_up_seed);
  }
};

class Simulation {
 public:
  Simulation(bool traced, int power_up_seed)
      : context_(traced, power_up_seed), npu_(&context_, "TOP") {}

  // Not in the constructor, whose failure would destroy the file, and so write to it again.
  void open(const char* waves) {
#if VM_TRACE
    npu_.trace(&waves_, 99);
    waves_.open(waves);
    if (!waves_.isOpen()) throw std::runtime_error("cannot open the file of waves");
#endif
  }

  // Verilator finds its context through the thread, which may have served another NPU since.
  void enter() { Verilated::threadContextp(&context_); }

  void tick(Pins& pins) {
    enter();
    drive_inputs(npu_, pins);
    set_clock(false);
    set_clock(true);
    if (context_.gotError()) throw std::runtime_error(printed);
    sample_outputs(npu_, pins);
  }

  void close() {
    enter();
#if VM_COVERAGE
    const std::string name = "/" + std::to_string(std::random_device()()) + ".dat";
    context_.coveragep()->write((std::getenv(kCoverageVariable) + name).c_str());
#endif
#if VM_TRACE
    if (waves_.isOpen()) waves_.close();
#endif
  }

 private:
  void set_clock(bool level) {
    npu_.clk_i = level;
    npu_.eval();
#if VM_TRACE
    if (waves_.isOpen()) waves_.dump(context_.time());
#endif
    context_.timeInc(1);
  }

  Context context_;
  Vnpu npu_;
#if VM_TRACE
  WaveFile waves_;
#endif
};

template <class Body>
const char* guarded(Body body) {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    printed.clear();
    return failure.c_str();
  }
}

const char* create(void** npu, const char* waves, int power_up_seed) {
  return guarded([&] {
    auto* simulation = new Simulation(waves != nullptr, power_up_seed);
    *npu = simulation;
    if (waves != nullptr) simulation->open(waves);
  });
}

const char* tick(void* npu, Pins* pins) {
  return guarded([&] { static_cast<Simulation*>(npu)->tick(*pins); });
}

void destroy(void* npu) {
  auto* simulation = static_cast<Simulation*>(npu);
  // A file that has failed to close would fail again, in a destructor.
  if (guarded([&] { simulation->close(); }) == nullptr) delete simulation;
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const RtlFunctions systola_rtl_functions{sizeof(Pins), create, tick, destroy};

}  // namespace systola::sim

int systola_rtl_print(const char* format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  const int size = std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  systola::sim::printed += text;
  return size;
}

void vl_stop(const char* /*file*/, int /*line*/, const char* /*scope*/) {
  Verilated::threadContextp()->gotError(true);
}

void vl_fatal(const char* /*file*/, int /*line*/, const char* /*scope*/, const char* message) {
  throw std::runtime_error(systola::sim::printed + message);
}

int systola_rtl_abort() {
  throw std::runtime_error("the writer of waves failed");
}
