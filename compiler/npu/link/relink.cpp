#include "compiler/npu/link/relink.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "compiler/npu/lower/placement.h"
#include "compiler/passes/analysis/queries.h"
#include "compiler/quantize/plan/constants.h"

namespace systola::npu {
namespace {

using namespace graph;
using Slot = isa::Relocation::Slot;

constexpr int kSlots = static_cast<int>(Slot::operand) + isa::kMaxOperands;

// Null if the instruction has no such field.
int64_t* field_of(isa::Instruction& instruction, Slot slot) {
  if (auto* matrix = std::get_if<isa::Matrix>(&instruction.fields)) {
    return slot == Slot::data_zero_point     ? &matrix->data_zero_point
           : slot == Slot::weight_zero_point ? &matrix->weight_zero_point
                                             : nullptr;
  }
  auto* vector = std::get_if<isa::Vector>(&instruction.fields);
  if (vector == nullptr) return nullptr;
  if (slot == Slot::first_zero_point) return &vector->first_zero_point;
  if (slot == Slot::second_zero_point) return &vector->second.zero_point;
  if (slot == Slot::result_zero_point) return &vector->result.zero_point;
  const int place = static_cast<int>(slot) - static_cast<int>(Slot::operand);
  if (place < 0 || place >= isa::kMaxOperands) return nullptr;
  isa::Operand& operand = vector->operands[place];
  return operand.source == isa::Source::immediate ? &operand.value : nullptr;
}

uint32_t bits_of(float x) {
  return std::bit_cast<uint32_t>(x);
}

int64_t field_for(const isa::Relocation& place, float number) {
  if (place.slot < Slot::operand) return static_cast<int64_t>(number);
  const float value = number * place.factor;
  return bits_of(std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value);
}

class Relinker {
 public:
  Relinker(isa::Program& program, std::span<const float> earlier, std::span<const Graph> graphs)
      : program_(program), earlier_(earlier), graphs_(graphs), now_(numbers_of(graphs)) {
    if (now_.size() != earlier.size()) refuse("its graph is not the program's");
  }

  void run(std::span<const isa::Relocation> relocations) {
    for (const isa::Relocation& place : relocations) patch(place);
    int32_t first = 0;
    for (const Graph& graph : graphs_) {
      const Numbers numbers(graph);
      bind_inputs(graph, numbers, first);
      find_sources(graph, numbers, first);
      require_placed(graph, numbers, first);
      first += static_cast<int32_t>(numbers.values().size());
    }
    for (isa::Segment& segment : program_.constants) {
      if (segment.recipe) repack(segment);
    }
  }

 private:
  struct Source {
    LazyTensor value;
    // What pads a product's weights is their zero point.
    std::optional<std::pair<int32_t, int32_t>> fills;
  };

  [[noreturn]] static void refuse_edited() {
    refuse("the program's code or constants were changed after it was compiled");
  }

  void note_placed(int32_t number) {
    placed_.emplace(bits_of(earlier_[number]), bits_of(now_[number]));
  }

  void patch(const isa::Relocation& place) {
    const size_t count =
        place.slot == Slot::contents ? program_.constants.size() : program_.instructions.size();
    if (static_cast<size_t>(place.number) >= now_.size() ||
        static_cast<size_t>(place.index) >= count)
      refuse_edited();
    note_placed(place.number);
    if (place.slot == Slot::contents) {
      LazyTensor& contents = program_.constants[place.index].contents;
      if (bits_of(now_[place.number]) != bits_of(earlier_[place.number]))
        contents = Tensor::filled(contents.type().dtype, contents.type().shape, now_[place.number]);
      return;
    }
    int64_t* field = field_of(program_.instructions[place.index], place.slot);
    if (field == nullptr || *field != field_for(place, earlier_[place.number])) refuse_edited();
    *field = field_for(place, now_[place.number]);
  }

  void bind_inputs(const Graph& graph, const Numbers& numbers, int32_t first) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!is_driver_work(graph, id)) continue;
      const Expr& factor = graph[id].as<Map>()->expr.arg(1);
      const Traced zero_point = numbers.output_zero_point(id);
      const std::string& name =
          std::ranges::find(graph.inputs, graph[id].inputs[0], &Port::node)->name;
      const auto bind = [&](std::vector<isa::Binding>& inputs) {
        for (isa::Binding& input : inputs) {
          if (input.name != name || !input.factor) continue;
          input.factor = static_cast<float>(factor.value());
          input.zero_point = zero_point.value;
        }
      };
      bind(program_.inputs);
      for (isa::EntryPoint& entry : program_.entries) bind(entry.inputs);
      for (const int32_t number : {numbers.of(factor), zero_point.number}) {
        if (number >= 0) note_placed(first + number);
      }
    }
  }

  void find_sources(const Graph& graph, const Numbers& numbers, int32_t first) {
    const quantize::Constants constants(graph);
    const std::vector<std::string> names = source_names(graph);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!names[id].empty()) sources_.try_emplace(names[id], constants.value(id));
      if (graph[id].product() == nullptr) continue;
      const std::string& weights = names[passes::under_views(graph, graph[id].inputs[1])];
      const Traced zero_point = numbers.input_zero_point(id, 1);
      if (weights.empty()) continue;
      sources_.at(weights).fills = {static_cast<int32_t>(earlier_[first + zero_point.number]),
                                    zero_point.value};
    }
  }

  // Equal numbers may have become one operand, and so must stay equal.
  void require_placed(const Graph& graph, const Numbers& numbers, int32_t first) const {
    for (int32_t own = 0; own < std::ssize(numbers.values()); ++own) {
      const std::pair change(bits_of(earlier_[first + own]), bits_of(now_[first + own]));
      if (change.first == change.second || placed_.contains(change)) continue;
      refuse("{}: the program has no place for its change from {} to {}; compile the model again",
             describe(graph[numbers.node_of(own)]), earlier_[first + own], now_[first + own]);
    }
  }

  void repack(isa::Segment& segment) const {
    isa::Recipe recipe = *segment.recipe;
    const auto source = sources_.find(recipe.source);
    if (source == sources_.end() || source->second.value.type() != recipe.source_type)
      refuse_edited();
    auto [contents, fills] = source->second;
    for (isa::PackingStep& step : recipe.steps) {
      if (fills && step.fill == fills->first) step.fill = fills->second;
      contents = isa::packed(contents, step);
    }
    within(fmt::format("constant '{}'", recipe.source), [&] { segment.contents = contents.get(); });
    segment.recipe = std::make_shared<const isa::Recipe>(std::move(recipe));
  }

  isa::Program& program_;
  const std::span<const float> earlier_;
  const std::span<const Graph> graphs_;
  const std::vector<float> now_;
  std::set<std::pair<uint32_t, uint32_t>> placed_;  // changes that the program has taken
  std::map<std::string, Source> sources_;
};

}  // namespace

void take_relocations(isa::Program& program, const Numbers* numbers) {
  for (int64_t index = 0; index < std::ssize(program.instructions); ++index) {
    isa::Instruction& instruction = program.instructions[index];
    if (isa::format_of(instruction) == isa::Format::dma) continue;
    for (int s = 0; s < kSlots; ++s) {
      const auto slot = static_cast<Slot>(s);
      int64_t* field = field_of(instruction, slot);
      if (field == nullptr || *field >> 32 <= 0) continue;
      isa::Relocation place{index, slot, static_cast<int32_t>(*field >> 32) - 1};
      const auto bits = static_cast<uint32_t>(*field);
      *field = slot < Slot::operand ? int64_t{static_cast<int32_t>(bits)} : int64_t{bits};
      if (numbers == nullptr) continue;
      const float number = numbers->values()[place.number];
      if (slot >= Slot::operand && std::isnormal(number))
        place.factor = std::bit_cast<float>(bits) / number;
      if (field_for(place, number) == *field) program.relocations.push_back(place);
    }
  }
}

std::vector<float> numbers_of(std::span<const Graph> graphs) {
  std::vector<float> all;
  for (const Graph& graph : graphs) {
    const Numbers numbers(graph);
    all.insert(all.end(), numbers.values().begin(), numbers.values().end());
  }
  return all;
}

void relink(isa::Program& program, std::span<const isa::Relocation> relocations,
            std::span<const float> earlier, std::span<const Graph> graphs) {
  Relinker(program, earlier, graphs).run(relocations);
}

}  // namespace systola::npu
