#include "runtime/npu/tuning.h"

#include <algorithm>

#include "core/text.h"
#include "isa/hardware_state.h"
#include "runtime/npu/compile.h"
#include "runtime/tuned_compile.h"
#include "simulator/systemc/systemc_model.h"

namespace systola::runtime {
namespace {

int64_t cycles_of(const PlacedGraph& model, const isa::Hardware& hardware, const Options& options,
                  const tuning::Guide& guide) {
  npu::CompileOptions compile{.fusion = !options.npu()->no_fusion,
                              .tiles = options.npu()->tiles,
                              .tuning = guide,
                              .progress = options.progress};
  if (model.stages.empty()) {
    return sim::run_systemc(npu::compile(model.graph, hardware, compile), nullptr).cycles;
  }
  std::vector<Stage> stages = model.stages;
  compile_stages(stages, model.graph, hardware, compile, true);
  int64_t cycles = 0;
  for (const Stage& stage : stages) {
    if (stage.program) cycles += sim::run_systemc(*stage.program, nullptr).cycles;
  }
  return cycles;
}

}  // namespace

std::string tuning_key(const isa::Hardware& hardware) {
  const isa::Config& c = hardware.config();
  // Files of the first release, whose queues were 16 deep by default, suit today's default as well.
  const auto& settings = hardware.state().choices.settings;
  const auto queue = settings.find("queue.depth");
  const int64_t queue_depth =
      queue != settings.end() && queue->second.followed ? 16 : c.queue_depth;
  Dims rest{c.scratchpad_banks,    c.line_bytes,        c.accumulator_banks, c.bus_bytes,
            c.burst_bytes,         c.instruction_bytes, c.fetch_depth,       queue_depth,
            c.dma_depth,           c.dram_max_bursts,   c.shadow_weights,    c.fused_residual,
            c.data_alignment_bytes};
  // Hardware that has none of these keeps the key that it had before they came.
  const Dims system{c.cores, static_cast<int64_t>(c.dataflow), c.sparse_factor};
  if (system != Dims{1, 0, 1}) rest.insert(rest.end(), system.begin(), system.end());
  std::vector<std::string> names;
  if (c.dram_device)
    names.push_back(fmt::format("{} x {}", c.dram_channels, dram_device_yaml(*c.dram_device)));
  for (const isa::InstructionSpec& spec : hardware.instructions()) {
    // The first release's files know nothing of these. A kernel that uses one has its own key.
    constexpr std::array<std::string_view, 3> kLater{"matmul4", "largest_size", "depthwise2d"};
    if (std::ranges::count(kLater, spec.name) == 0) names.push_back(spec.name);
  }
  std::ranges::sort(names);
  return fmt::format(
      "npu {}x{}, {} lanes, {} KiB, {} accumulator rows, {} B/cycle, latency {} #{:016x}", c.rows,
      c.cols, c.lanes, c.scratchpad_bytes / 1024, c.accumulator_rows(), c.dram_bytes_per_cycle,
      c.dram_latency_cycles, fingerprint(shape_text(rest) + join(names)));
}

tuning::Choices quicker_choices(const PlacedGraph& model, const isa::Hardware& hardware,
                                const Options& options) {
  const TunedCompile tuned(options, options.npu()->tuning, {}, tuning_key(hardware));
  const tuning::Choices& choices = tuned.guide().choices;
  if (choices.empty()) {
    tuned.announce();
    return {};
  }
  const int64_t usual = cycles_of(model, hardware, options, {});
  int64_t cycles = 0;
  try {
    cycles = cycles_of(model, hardware, options, tuned.guide());
  } catch (const InputError& error) {
    tuned.warn(fmt::format("its schedules are not used, since with them {}", error.what()));
    return {};
  }
  tuned.announce();
  if (cycles <= usual) return choices;
  tuned.warn(
      fmt::format("its schedules are not used: they take {} cycles here, and the defaults {}",
                  with_commas(cycles), with_commas(usual)));
  return {};
}

}  // namespace systola::runtime
