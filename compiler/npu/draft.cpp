#include "compiler/npu/draft.h"

#include <algorithm>

#include "compiler/npu/emit/dependencies.h"
#include "compiler/npu/emit/emit_kernels.h"
#include "compiler/npu/link/relink.h"
#include "core/arithmetic.h"
#include "core/text.h"
#include "isa/check/checker.h"

namespace systola::npu {
namespace {

std::string emit_kernel(Emitter& emitter, MatrixTiler& tiler, Steering& steering,
                        const Kernel& kernel, const std::string& name) {
  if (const auto* matrix = std::get_if<MatrixKernel>(&kernel.work)) {
    return emit_matrix(emitter, tiler, steering, *matrix, name);
  }
  if (const auto* vector = std::get_if<VectorKernel>(&kernel.work)) {
    return emit_vector(emitter, steering, *vector, name);
  }
  if (const auto* gather = std::get_if<GatherKernel>(&kernel.work))
    return emit_gather(emitter, *gather);
  return emit_copy(emitter, std::get<CopyKernel>(kernel.work));
}

std::vector<isa::Binding> bindings(const std::vector<PortPlace>& ports, DramMap& dram) {
  std::vector<isa::Binding> all;
  for (const PortPlace& port : ports) {
    all.push_back(port.binding);
    all.back().address += dram.address(port.buffer);
  }
  return all;
}

struct LayerTiling {
  std::string first;  // its first product's, or else its first kernel's
  int kernels = 0;
  bool has_product = false;
};

std::string tilings_text(const KernelList& list, const std::vector<LayerTiling>& tilings) {
  std::string text;
  for (size_t l = 0; l < tilings.size(); ++l) {
    const auto& [first, kernels, has_product] = tilings[l];
    text +=
        fmt::format("{}: {} [{}]\n    {}{}\n", l, list.layers[l].kind, join(list.layers[l].nodes),
                    kernels > 1 ? fmt::format("{} parts, one of them ", kernels) : "", first);
  }
  return text;
}

}  // namespace

void place_code(isa::Program& program, int64_t data_end) {
  const isa::Config& config = program.hardware.config();
  program.code_address = round_up(data_end, config.instruction_bytes);
  program.dram_bytes =
      program.code_address + std::ssize(program.instructions) * config.instruction_bytes;
  if (program.dram_bytes > config.dram_bytes) {
    refuse("the program needs {} MiB of DRAM, and dram.mib is {}",
           with_commas(ceil_div(program.dram_bytes, 1 << 20)),
           with_commas(config.dram_bytes >> 20));
  }
}

void show(const Draft& draft, const CompileOptions& options) {
  for (const std::optional<tuning::Use>& use : draft.uses) {
    if (use && options.tuning.report) options.tuning.report(*use);
  }
  if (options.observer) {
    options.observer("kernels", draft.tilings);
    options.observer("memory", draft.memory_map);
  }
}

void check_compiled(const isa::Program& program) {
  try {
    isa::check(program);
  } catch (const ProgramFault& fault) {
    throw InternalError(std::string("the compiler emitted a faulty program: ") + fault.what());
  }
}

tuning::Knobs Plan::knobs() const {
  tuning::Knobs knobs{{"resident_sixteenths", resident_sixteenths},
                      {"most_positions", most_positions}};
  if (is_pipelined) knobs["pipelined"] = 1;
  return knobs;
}

std::optional<Plan> Plan::with(const tuning::Knobs& knobs) {
  if (!knobs.contains("resident_sixteenths") || !knobs.contains("most_positions")) return {};
  const Plan plan{std::clamp<int64_t>(knobs.at("resident_sixteenths"), 0, 15),
                  std::max<int64_t>(knobs.at("most_positions"), 1), knobs.contains("pipelined")};
  return plan.knobs() == knobs ? std::optional(plan) : std::nullopt;
}

Draft DraftWriter::emit(const KernelList& list, const Plan& plan, const tuning::Guide& guide,
                        std::optional<KernelRange> excerpt) {
  MatrixTiler& tiler =
      tilers_.try_emplace(plan.most_positions, options_.tiles, plan.most_positions).first->second;
  Steering steering(guide);
  Emitter emitter(target_, list.buffers, excerpt ? nullptr : linked_);
  if (!excerpt) emitter.numbers = list.numbers.get();
  Draft draft{.program = {.hardware = target_.hardware}, .plan = plan};
  isa::Program& program = draft.program;
  program.layers = list.layers;
  std::vector<uint8_t> queues;
  std::vector<LayerTiling> tilings(list.layers.size());
  const auto [first, last] = excerpt.value_or(KernelRange{0, std::ssize(list.kernels)});
  for (int64_t k = first; k < last; ++k) {
    const Kernel& kernel = list.kernels[k];
    const std::string& name = list.layers[kernel.layer].name;
    last_layer_ = kernel.layer;
    emitter.begin(kernel);
    std::string tiling =
        within(fmt::format("layer '{}' does not fit {}", name, target_.hardware.name()),
               [&] { return emit_kernel(emitter, tiler, steering, kernel, name); });
    LayerTiling& own = tilings[kernel.layer];
    if (own.kernels++ == 0 || (kernel.is_product() && !own.has_product))
      own.first = std::move(tiling);
    own.has_product |= kernel.is_product();
    draft.uses.push_back(steering.take_use());
    draft.shortlists.push_back(tiler.take_shortlist());
    program.instruction_layers.resize(emitter.instructions.size(), kernel.layer);
    for (const isa::Instruction& made : std::span(emitter.instructions).subspan(queues.size()))
      queues.push_back(queue_of(target_.hardware.spec(made).engine, kernel.is_product()));
    if (options_.progress && !excerpt) options_.progress("compiling", k + 1, last);
  }
  program.instructions = std::move(emitter.instructions);
  program.inputs = bindings(list.inputs, emitter.dram);
  program.outputs = bindings(list.outputs, emitter.dram);
  program.constants = emitter.dram.segments();
  program.state = emitter.dram.state();
  program.arguments = linked_ != nullptr ? linked_->arguments : list.arguments;
  if (options_.observer && !excerpt) {
    draft.tilings = tilings_text(list, tilings);
    draft.memory_map = emitter.dram.text();
  }
  draft.estimate = schedule(target_, program, queues);
  program.relocations = emitter.dram.relocations();
  take_relocations(program, emitter.numbers);
  place_code(program, emitter.dram.end());
  return draft;
}

std::optional<Draft> DraftWriter::emit_if_it_fits(const KernelList& list, const Plan& plan,
                                                  const tuning::Guide& guide,
                                                  std::optional<KernelRange> excerpt) {
  try {
    return emit(list, plan, guide, excerpt);
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const RowTooLong&) {
    return std::nullopt;
  }
}

Draft DraftWriter::write(const KernelList& list, const Plan& plan, const tuning::Guide& guide) {
  return emit(list, plan, guide, std::nullopt);
}

std::optional<Draft> DraftWriter::excerpt(const KernelList& list, const Plan& plan,
                                          const tuning::Guide& guide, KernelRange range) {
  return emit_if_it_fits(list, plan, guide, range);
}

std::optional<Draft> DraftWriter::write_if_it_fits(const KernelList& list, const Plan& plan,
                                                   const tuning::Guide& guide) {
  return emit_if_it_fits(list, plan, guide, std::nullopt);
}

}  // namespace systola::npu
