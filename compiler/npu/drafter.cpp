#include "compiler/npu/drafter.h"

#include <algorithm>

#include "compiler/npu/emit/dependencies.h"
#include "compiler/npu/emit/emit_kernels.h"
#include "compiler/npu/lower/lower.h"
#include "compiler/npu/lower/residency.h"
#include "compiler/npu/pipeline/pipeline.h"
#include "compiler/npu/rewrite/rewrites.h"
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
constexpr int kPipelineAttempts = 8;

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

void fix_chosen_tiles(KernelList& list, const CompileOptions& options) {
  std::vector<std::string> products;
  for (Kernel& kernel : list.kernels) {
    if (!kernel.is_product()) continue;
    products.push_back(list.layers[kernel.layer].name);
    kernel.is_fixed = options.tiles.contains(products.back());
  }
  for (const auto& [name, choice] : options.tiles) {
    if (std::ranges::count(products, name) == 0) {
      refuse("a tile is chosen for '{}', but no convolution or matrix product has that name{}",
             name, suggestion(name, products));
    }
  }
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

int64_t resident_banks(const Target& target, const Plan& plan) {
  return target.config.scratchpad_banks * plan.resident_sixteenths / 16;
}

template <class F>
std::optional<Draft> if_it_fits(F make) {
  try {
    return make();
  } catch (const InputError& e) {
    if (getenv("DBG")) fmt::print(stderr, "unfit {}\n", e.what());
    return std::nullopt;
  } catch (const RowTooLong&) {
    if (getenv("DBG")) fmt::print(stderr, "unfit row\n");
    return std::nullopt;
  }
}

std::string program_key(const Draft& first) {
  std::string keys;
  for (const std::optional<tuning::Use>& use : first.uses) keys += use ? use->key + "\n" : "\n";
  return fmt::format("program of {} layers #{:016x}", first.uses.size(), fingerprint(keys));
}

std::optional<Plan> plan_with(const tuning::Knobs& knobs) {
  if (!knobs.contains("resident_sixteenths") || !knobs.contains("most_positions")) return {};
  const Plan plan{std::clamp<int64_t>(knobs.at("resident_sixteenths"), 0, 15),
                  std::max<int64_t>(knobs.at("most_positions"), 1),
                  knobs.contains("pipelined")};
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
  tuning::Knobs knobs{{"resident_sixteenths", resident_sixteenths},
                      {"most_positions", most_positions}};
  if (is_pipelined) knobs["pipelined"] = 1;
  return knobs;
}

Drafter::Drafter(const graph::Graph& graph, const isa::Hardware& hardware,
                 const CompileOptions& options, const Linkage& linkage)
    : graph_(graph), options_(options), linkage_(linkage), target_(hardware) {
  target_.shares_weights = linkage.entry != nullptr;
}

const KernelList* Drafter::kernels(const Plan& plan) {
  if (plan.is_pipelined ? !pipelined_ : plan.resident_sixteenths == 0)
    return plan.is_pipelined ? nullptr : &plain_;
  const auto [entry, is_new] = lists_.try_emplace({plan.is_pipelined, plan.resident_sixteenths});
  std::optional<KernelList>& list = entry->second;
  if (is_new && options_.fusion) {
    list = plan.is_pipelined ? *pipelined_ : plain_;
    const std::optional<int> chosen = keep_on_chip(target_, resident_banks(target_, plan), *list);
    if (!chosen || (*chosen == 0 && plan.resident_sixteenths > 0)) list.reset();
  }
  return list ? &*list : nullptr;
}

Draft Drafter::emit(const KernelList& list, const Plan& plan, const tuning::Guide& guide,
                    size_t first, size_t last) {
  last = std::min(last, list.kernels.size());
  MatrixTiler& tiler =
      tilers_.try_emplace(plan.most_positions, options_.tiles, plan.most_positions).first->second;
  Steering steering(guide);
  Emitter emitter(target_, list.buffers, is_trial_ ? nullptr : linkage_.linked);
  Draft draft{.program = {.hardware = target_.hardware}, .plan = plan};
  isa::Program& program = draft.program;
  program.layers = list.layers;
  std::vector<uint8_t> queues;
  std::vector<std::pair<std::string, int>> tilings(list.layers.size());
  for (size_t k = first; k < last; ++k) {
    const Kernel& kernel = list.kernels[k];
    const std::string& name = list.layers[kernel.layer].name;
    last_layer_ = kernel.layer;
    emitter.begin(kernel);
    std::string tiling =
        within(fmt::format("layer '{}' does not fit {}", name, target_.hardware.name()),
               [&] { return emit_kernel(emitter, tiler, steering, kernel, name); });
    if (tilings[kernel.layer].second++ == 0) tilings[kernel.layer].first = std::move(tiling);
    draft.uses.push_back(steering.take_use());
    program.instruction_layers.resize(emitter.instructions.size(), kernel.layer);
    for (const isa::Instruction& made : std::span(emitter.instructions).subspan(queues.size()))
      queues.push_back(queue_of(target_.hardware.spec(made).engine, kernel.is_product()));
    if (options_.progress && !is_trial_)
      options_.progress("compiling", static_cast<int64_t>(k) + 1, std::ssize(list.kernels));
  }
  for (size_t l = 0; l < tilings.size() && options_.observer; ++l) {
    const auto& [tiling, parts] = tilings[l];
    draft.tilings +=
        fmt::format("{}: {} [{}]\n    {}{}\n", l, list.layers[l].kind, join(list.layers[l].nodes),
                    parts > 1 ? fmt::format("{} parts, the first ", parts) : "", tiling);
  }
  program.instructions = std::move(emitter.instructions);
  program.inputs = bindings(list.inputs, emitter.dram);
  program.outputs = bindings(list.outputs, emitter.dram);
  program.constants = emitter.dram.segments();
  program.state = emitter.dram.state();
  if (linkage_.linked != nullptr) program.arguments = linkage_.linked->arguments;
  place_code(program, emitter.dram.end());
  if (options_.observer) draft.memory_map = emitter.dram.text();
  draft.estimate = schedule(target_, program, queues);
  return draft;
}

std::optional<Draft> Drafter::excerpt(const Plan& plan, const tuning::Guide& guide, size_t first,
                                      size_t last) {
  const KernelList* list = kernels(plan);
  if (list == nullptr) return std::nullopt;
  return if_it_fits([&] { return emit(*list, plan, guide, first, last); });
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
    plain_ = lower(graph_, lowering);
    fix_chosen_tiles(plain_, options_);
    rewrite_kernels(target_, plain_);
    mark_dram_buffers(target_, plain_);
    try {
      return emit(plain_, {0, target_.config.accumulator_bank_rows}, guide);
    } catch (const RowTooLong& row) {
      lowering.longest_fused_row = row.channels - 1;
    }
  }
}

// Tensors that stay on chip save traffic but leave less room for tiles, so a few shares are tried.
Draft Drafter::best_residency(Draft best, const tuning::Guide& guide) {
  for (const int64_t sixteenths : {7, 12}) {
    if (is_nearly_ideal(best)) break;
    const Plan plan{sixteenths, best.plan.most_positions};
    const KernelList* list = kernels(plan);
    if (list == nullptr || !is_worth_drafting(target_, *list, best)) continue;
    std::optional<Draft> other = draft(plan, guide);
    if (!other) break;  // some layer's tiles no longer fit
    if (other->estimate.cost() < best.estimate.cost()) best = std::move(*other);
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

std::optional<ScheduleEstimate> Drafter::try_excerpt(KernelList list, const Plan& plan) {
  if (!keep_on_chip(target_, resident_banks(target_, plan), list)) return std::nullopt;
  is_trial_ = true;
  const std::optional<Draft> draft = if_it_fits([&] { return emit(list, plan, {}); });
  is_trial_ = false;
  return draft ? std::optional<ScheduleEstimate>(draft->estimate) : std::nullopt;
}

// The share that suits the plain program comes first.
std::optional<Draft> Drafter::best_pipelined(const Plan& plain, const tuning::Guide& guide) {
  Dims shares{plain.resident_sixteenths};
  std::ranges::copy_if(Dims{12, 7, 0}, std::back_inserter(shares),
                       [&](int64_t share) { return share != plain.resident_sixteenths; });
  std::optional<Draft> best;
  for (const int64_t sixteenths : shares) {
    if (best && is_nearly_ideal(*best)) break;
    std::optional<Draft> other = draft({sixteenths, plain.most_positions, true}, guide);
    if (getenv("DBG")) fmt::print(stderr, "share {}: {}\n", sixteenths, other ? other->estimate.cycles : 0);
    if (other && (!best || other->estimate.cost() < best->estimate.cost())) best = std::move(other);
  }
  return best;
}

// Changes that each fit may not fit together, and are then given up one by one.
Draft Drafter::with_pipeline(Draft plain, const tuning::Guide& guide) {
  if (!options_.fusion || plain.program.instructions.size() > kLongProgram) return plain;
  Pipeliner pipeliner(target_, plain_, plain.estimate,
                      [&](KernelList list) { return try_excerpt(std::move(list), plain.plan); });
  for (int attempt = 0; attempt < kPipelineAttempts; ++attempt) {
    std::erase_if(lists_, [](const auto& entry) { return entry.first.first; });
    pipelined_ = pipeliner.run();
    if (!pipelined_) break;
    if (std::optional<Draft> other = best_pipelined(plain.plan, guide)) {
      const auto is_better = [&](auto... share) {
        return other->estimate.cost(share...) < plain.estimate.cost(share...);
      };
      return is_better() || is_better(kFusedTrafficShare) ? std::move(*other) : std::move(plain);
    }
    if (!pipeliner.give_up(last_layer_)) break;
  }
  return plain;
}

Draft Drafter::best(const tuning::Guide& guide) {
  Draft first = first_draft(guide);
  key_ = program_key(first);
  if (const tuning::Knobs* knobs = guide.find(key_)) {
    const std::optional<Plan> plan = plan_with(*knobs);
    if (plan == first.plan) return first;
    if (plan && plan->is_pipelined) with_pipeline(best_plan(first_draft({}), {}), {});
    std::optional<Draft> planned = plan ? draft(*plan, guide) : std::nullopt;
    if (planned) return std::move(*planned);
    if (guide.report) guide.report({key_, "the whole program", tuning::Outcome::unfit});
  }
  return with_pipeline(best_plan(std::move(first), guide), guide);
}

}  // namespace systola::npu
