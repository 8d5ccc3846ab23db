#include "compiler/npu/drafter.h"

#include <algorithm>

#include "compiler/npu/emit/emit_kernels.h"
#include "compiler/npu/lower/lower.h"
#include "compiler/npu/lower/residency.h"
#include "core/arithmetic.h"
#include "core/text.h"
#include "isa/check/checker.h"

namespace systola::npu {
namespace {

// With the array idle for less than this share of the time, nothing is left to gain.
constexpr double kNearlyIdeal = 1.015;
// In instructions. Compiling such a program again costs milliseconds.
constexpr size_t kShortProgram = 1000;
// Two drafts of a program this long take most of a GiB. Tensors that take less than the share below
// of its time to move are not worth that.
constexpr size_t kLongProgram = 750'000;
constexpr double kNegligibleShare = 1e-5;

std::string emit_kernel(Emitter& emitter, MatrixTiler& tiler, Steering& steering,
                        const Kernel& kernel) {
  if (const auto* matrix = std::get_if<MatrixKernel>(&kernel.work)) {
    return emit_matrix(emitter, tiler, steering, *matrix, kernel.layer.name);
  }
  if (const auto* vector = std::get_if<VectorKernel>(&kernel.work)) {
    return emit_vector(emitter, steering, *vector, kernel.layer.name);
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

void check_tile_choices(const KernelList& list, const CompileOptions& options) {
  std::vector<std::string> products;
  for (const Kernel& kernel : list.kernels) {
    if (std::holds_alternative<MatrixKernel>(kernel.work)) products.push_back(kernel.layer.name);
  }
  for (const auto& [name, choice] : options.tiles) {
    if (std::ranges::count(products, name) == 0) {
      refuse("a tile is chosen for '{}', but no convolution or matrix product has that name{}",
             name, suggestion(name, products));
    }
  }
}

// Of two drafts that are nearly as quick, the one with less traffic takes less energy.
double cost_of(const Draft& draft) {
  constexpr double kTrafficShare = 0.03;
  return draft.estimate.cycles + kTrafficShare * draft.estimate.transfer_cycles;
}

bool is_nearly_ideal(const Draft& draft) {
  return draft.estimate.cycles < kNearlyIdeal * draft.estimate.array_cycles;
}

bool is_worth_drafting(const Target& target, const KernelList& list, const Draft& best) {
  if (best.program.instructions.size() <= kLongProgram) return true;
  const double cycles =
      bytes_used_on_chip(list) / static_cast<double>(target.config.dram_bytes_per_cycle);
  return cycles > kNegligibleShare * best.estimate.cycles;
}

std::string program_key(const Draft& first) {
  std::string keys;
  for (const std::optional<tuning::Use>& use : first.uses) keys += use ? use->key + "\n" : "\n";
  return fmt::format("program of {} layers #{:016x}", first.uses.size(), fingerprint(keys));
}

std::optional<Plan> plan_with(const tuning::Knobs& knobs) {
  if (!knobs.contains("resident_sixteenths") || !knobs.contains("most_positions")) return {};
  const Plan plan{std::clamp<int64_t>(knobs.at("resident_sixteenths"), 0, 15),
                  std::max<int64_t>(knobs.at("most_positions"), 1)};
  return plan.knobs() == knobs ? std::optional(plan) : std::nullopt;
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
  return {{"resident_sixteenths", resident_sixteenths}, {"most_positions", most_positions}};
}

Drafter::Drafter(const graph::Graph& graph, const isa::Hardware& hardware,
                 const CompileOptions& options, const Linkage& linkage)
    : graph_(graph), options_(options), linkage_(linkage), target_(hardware) {
  target_.shares_weights = linkage.entry != nullptr;
}

const KernelList* Drafter::kernels(int64_t resident_sixteenths) {
  const auto [entry, is_new] = lists_.try_emplace(resident_sixteenths);
  std::optional<KernelList>& list = entry->second;
  if (is_new && options_.fusion) {
    const int64_t banks = target_.config.scratchpad_banks;
    list = lists_.at(0);
    if (!keep_on_chip(target_, banks * resident_sixteenths / 16, *list)) list.reset();
  }
  return list ? &*list : nullptr;
}

Draft Drafter::emit(const Plan& plan, const tuning::Guide& guide, size_t first, size_t last) {
  const KernelList& list = *kernels(plan.resident_sixteenths);
  last = std::min(last, list.kernels.size());
  MatrixTiler& tiler =
      tilers_.try_emplace(plan.most_positions, options_.tiles, plan.most_positions).first->second;
  Steering steering(guide);
  Emitter emitter(target_, list.buffers, linkage_.linked);
  Draft draft{.program = {.hardware = target_.hardware}, .plan = plan};
  isa::Program& program = draft.program;
  for (const Kernel& kernel : std::span(list.kernels).subspan(first, last - first)) {
    const auto number = static_cast<int32_t>(program.layers.size());
    emitter.scratchpad.reserve(kernel.reserved_banks);
    emitter.skip_argument = kernel.skip_argument;
    const std::string tiling = within(
        fmt::format("layer '{}' does not fit {}", kernel.layer.name, target_.hardware.name()),
        [&] { return emit_kernel(emitter, tiler, steering, kernel); });
    draft.tilings += fmt::format("{}: {} [{}]\n    {}\n", number, kernel.layer.kind,
                                 join(kernel.layer.nodes), tiling);
    draft.uses.push_back(steering.take_use());
    program.instruction_layers.resize(emitter.instructions.size(), number);
    program.layers.push_back(kernel.layer);
    if (options_.progress) options_.progress("compiling", number + 1, std::ssize(list.kernels));
  }
  program.instructions = std::move(emitter.instructions);
  program.inputs = bindings(list.inputs, emitter.dram);
  program.outputs = bindings(list.outputs, emitter.dram);
  program.constants = emitter.dram.segments();
  program.state = emitter.dram.state();
  if (linkage_.linked != nullptr) program.arguments = linkage_.linked->arguments;
  place_code(program, emitter.dram.end());
  if (options_.observer) draft.memory_map = emitter.dram.text();
  draft.estimate = schedule(target_, program);
  return draft;
}

std::optional<Draft> Drafter::excerpt(const Plan& plan, const tuning::Guide& guide, size_t first,
                                      size_t last) {
  if (kernels(plan.resident_sixteenths) == nullptr) return std::nullopt;
  try {
    return emit(plan, guide, first, last);
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const RowTooLong&) {
    return std::nullopt;
  }
}

std::optional<Draft> Drafter::draft(const Plan& plan, const tuning::Guide& guide) {
  return excerpt(plan, guide, 0, SIZE_MAX);
}

// With nothing kept on chip. It settles which rows are too long to fuse.
Draft Drafter::first_draft(const tuning::Guide& guide) {
  LowerOptions lowering = lower_options(target_.config, options_.fusion);
  lowering.entry = linkage_.entry;
  lowering.reads_transposed = target_.hardware.find(isa::Semantics::matmul_t) != nullptr;
  while (true) {
    lists_[0] = lower(graph_, lowering);
    check_tile_choices(*lists_[0], options_);
    try {
      return emit({0, target_.config.accumulator_bank_rows}, guide, 0, SIZE_MAX);
    } catch (const RowTooLong& row) {
      lowering.longest_fused_row = row.channels - 1;
    }
  }
}

// Tensors that stay on chip save traffic but leave less room for tiles, so a few shares are tried.
Draft Drafter::best_residency(Draft best, const tuning::Guide& guide) {
  for (const int64_t sixteenths : {7, 12}) {
    if (is_nearly_ideal(best)) break;
    const KernelList* list = kernels(sixteenths);
    if (list == nullptr || !is_worth_drafting(target_, *list, best)) continue;
    std::optional<Draft> other = draft({sixteenths, best.plan.most_positions}, guide);
    if (!other) break;  // some layer's tiles no longer fit
    if (cost_of(*other) < cost_of(best)) best = std::move(*other);
  }
  return best;
}

Draft Drafter::best_plan(Draft first, const tuning::Guide& guide) {
  Draft best = best_residency(std::move(first), guide);
  // Each layer's tiles are chosen for it alone. Where layers are short, smaller ones may win, by
  // letting a layer start before the last has ended.
  for (const int64_t times : {4, 2}) {
    const int64_t positions = times * target_.config.rows;
    if (best.program.instructions.size() > kShortProgram || is_nearly_ideal(best)) break;
    if (positions >= target_.config.accumulator_bank_rows) continue;
    std::optional<Draft> smaller = draft({0, positions}, guide);
    if (!smaller) break;  // the longer program does not fit
    Draft other = best_residency(std::move(*smaller), guide);
    // The estimate flatters the longer program, whose fetches it never waits for.
    if (other.estimate.cycles * kNearlyIdeal < best.estimate.cycles) best = std::move(other);
  }
  return best;
}

Draft Drafter::best(const tuning::Guide& guide) {
  Draft first = first_draft(guide);
  key_ = program_key(first);
  if (const tuning::Knobs* knobs = guide.find(key_)) {
    const std::optional<Plan> plan = plan_with(*knobs);
    if (plan == first.plan) return first;
    std::optional<Draft> planned = plan ? draft(*plan, guide) : std::nullopt;
    if (planned) return std::move(*planned);
    if (guide.report) guide.report({key_, "the whole program", tuning::Outcome::unfit});
  }
  return best_plan(std::move(first), guide);
}

}  // namespace systola::npu
