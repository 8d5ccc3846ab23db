#include "compiler/npu/target.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/arithmetic.h"

namespace systola::npu {
namespace {

const isa::InstructionSpec& last_suiting(const isa::Hardware& hardware, isa::Engine engine,
                                         const auto& suits) {
  for (const isa::KnownSemantics& known : isa::kSemantics | std::views::reverse) {
    if (known.engine != engine || !suits(known)) continue;
    if (const isa::InstructionSpec* spec = hardware.find(known.semantics)) return *spec;
  }
  refuse("the ISA lacks a mandatory instruction of the {} engine", name_of(engine));
}

}  // namespace

Target::Target(const isa::Hardware& hardware, std::optional<int64_t> used_cores)
    : hardware(hardware),
      config(hardware.config()),
      cores(used_cores.value_or(config.cores)),
      selections(hardware) {
  const auto least = [&](std::initializer_list<const char*> fields) {
    int64_t limit = INT64_MAX;
    for (const char* field : fields) {
      limit = std::min(limit, hardware.field_max(isa::Engine::matrix, field));
    }
    return limit;
  };
  limits = {.count = least({"out_height", "out_width", "depth", "channels"}),
            .taps = least({"taps_y", "taps_x"}),
            .lines = least({"height", "y_origin", "y_step", "ky_step"}),
            .line_bytes = least({"width", "pitch", "x_origin", "x_step", "kx_step"})};
  if (hardware.has_arguments()) limits.argument_scale = least({"scale0"});
  bytes_per_cycle_ = config.peak_bytes_per_cycle() / static_cast<double>(cores);
  fetch_cycles_ = run_cycles(1, config.instruction_bytes, true);
  can_stop = hardware.can_stop();
  const isa::Timing load = hardware.timing(
      {.opcode = hardware.find(isa::Semantics::load)->opcode, .fields = isa::Dma{}});
  dma_latency_cycles =
      static_cast<double>(load.issue_cycles + config.dram_latency_cycles + load.latency_cycles + 1);
}

const isa::InstructionSpec& Target::select(const isa::ProductFacts& product) const {
  return last_suiting(hardware, isa::Engine::matrix,
                      [&](auto& known) { return known.matrix->suits(product); });
}

isa::Instruction Target::select(isa::Engine engine, const isa::Dma& dma) const {
  const auto suits = [&](const isa::KnownSemantics& known) { return known.dma->suits(dma); };
  return {.opcode = last_suiting(hardware, engine, suits).opcode, .fields = dma};
}

// A run takes whole accesses. Rows open in different banks at once, unless the stride skips those.
double Target::device_cycles(int64_t run_bytes, bool aligned, int64_t stride_bytes) const {
  const isa::DramDevice& device = *config.dram_device;
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const int64_t access = device.access_bytes;
  const int64_t stride = stride_bytes == 0 ? run_bytes : stride_bytes;
  const int64_t step = aligned ? std::gcd(std::max(stride, config.bus_bytes), access) : 1;
  const double accesses =
      real(std::min(round_up(run_bytes, step) + access - step, std::max(stride, run_bytes))) /
      real(access);
  const double rows = std::min(real(stride) / real(device.row_bytes), 1.0);
  const int64_t banks = device.bank_groups * device.banks_per_group;
  const int64_t span = banks * device.row_bytes;
  const int64_t reached = std::min(banks, span / std::gcd(stride, span));
  const double row_clocks = std::max(
      {real(device.rrd_s), real(device.faw) / 4, real(device.ras + device.rp) / real(reached)});
  const double clocks = std::max(accesses * real(device.burst), rows * row_clocks) /
                        (1 - real(device.rfc + device.rp + device.rcd) / real(device.refi));
  return clocks / real(device.burst) * real(access) / bytes_per_cycle_;
}

double Target::run_cycles(int64_t runs, int64_t run_bytes, bool aligned,
                          int64_t stride_bytes) const {
  const auto bus = static_cast<double>(config.bus_bytes);
  const double beats = aligned ? static_cast<double>(ceil_div(run_bytes, config.bus_bytes))
                               : (static_cast<double>(run_bytes) + bus - 1) / bus;
  const double on_bus =
      config.dram_device
          ? std::max(beats, device_cycles(run_bytes, aligned, std::abs(stride_bytes)))
          : beats * std::max(1.0, bus / bytes_per_cycle_);
  // Short bursts run into the limit on bursts in flight before they fill the bus.
  const double in_flight = static_cast<double>(ceil_div(run_bytes, config.burst_bytes)) *
                           static_cast<double>(config.dram_latency_cycles + 2) /
                           static_cast<double>(config.dram_max_bursts);
  return static_cast<double>(runs) * std::max(on_bus, in_flight);
}

double Target::box_cycles(std::initializer_list<int64_t> extent, const Dims& strides,
                          DType type) const {
  int64_t run = 1;
  int64_t runs = 1;
  int64_t apart = 0;
  auto stride = strides.rbegin();
  for (auto size = std::rbegin(extent); size != std::rend(extent); ++size, ++stride) {
    if (runs == 1 && *stride != run && *size > 1) apart = *stride;
    (runs == 1 && *stride == run ? run : runs) *= *size;
  }
  const int64_t run_bytes = run * size_bytes(type);
  return run_cycles(runs, run_bytes,
                    run_bytes % config.bus_bytes == 0 || config.bus_bytes % run_bytes == 0,
                    apart * size_bytes(type));
}

std::vector<int64_t> tile_sizes(int64_t size, const SizeSearch& search) {
  const int64_t granule = std::min(search.granule, search.limit);
  std::vector<int64_t> sizes;
  int64_t parts = size <= search.limit ? 1 : ceil_div(size, search.limit / granule * granule);
  while (sizes.empty() || sizes.back() > granule) {
    const int64_t tile = std::min(size, round_up(ceil_div(size, parts), granule));
    if (sizes.empty() || tile < sizes.back()) sizes.push_back(tile);
    parts = std::max(parts + 1, static_cast<int64_t>(static_cast<double>(parts) * search.growth));
  }
  while (search.below_granule && sizes.back() > 1) sizes.push_back(ceil_div(sizes.back(), 2));
  return sizes;
}

}  // namespace systola::npu
