#include "compiler/npu/decoder.h"

#include "compiler/decoder/source.h"
#include "compiler/npu/drafter.h"

namespace systola::npu {
namespace {

// `own` has the constants and the state of `linked` at their addresses there, and perhaps more.
// Gives the numbers of all the entry points so far.
int32_t link_entry(isa::Program& linked, isa::Program own, std::string name,
                   const graph::Graph& graph, int32_t numbers) {
  for (isa::Relocation place : own.relocations) {
    if (place.slot != isa::Relocation::Slot::contents)
      place.index += std::ssize(linked.instructions);
    place.number += numbers;
    linked.relocations.push_back(place);
  }
  linked.entries.push_back({std::move(name), std::ssize(linked.instructions), std::move(own.inputs),
                            std::move(own.outputs)});
  append_code(linked, own);
  linked.constants = std::move(own.constants);
  linked.state = std::move(own.state);
  place_code(linked, own.code_address);
  return numbers + static_cast<int32_t>(Numbers(graph).values().size());
}

}  // namespace

isa::Program compile_decoder(const graph::Graph& graph, int64_t chunk,
                             const isa::Hardware& hardware, const CompileOptions& options) {
  if (!hardware.has_arguments()) refuse("a decoder needs an ISA with argument registers");
  const decoder::PartedDecoder parts = decoder::part_source(graph);
  isa::Program linked{.hardware = hardware};
  int32_t numbers = 0;
  for (const auto& [name, tokens] :
       {std::pair(kPromptEntry, chunk), std::pair(kStepEntry, int64_t{1})}) {
    const decoder::Entry entry = decoder::entry_for(parts.tokens, tokens);
    const int64_t most = hardware.field_max(isa::Engine::load, "from0");
    if (entry.context > most) {
      refuse("a context of {} is more than the {} that an argument register holds", entry.context,
             most);
    }
    linked.arguments = {{kDecoderArguments[kPositionArgument], 0, entry.context - 1},
                        {kDecoderArguments[kTokensArgument], 1, chunk},
                        {kDecoderArguments[kLengthArgument], 1, entry.context},
                        {kDecoderArguments[kScoresArgument], 0, 1}};
    Draft draft = Drafter(entry.graph, hardware, options, {&entry, &linked}).best({});
    show(draft, options);
    numbers = link_entry(linked, std::move(draft.program), name, entry.graph, numbers);
  }
  if (parts.source) {
    CompileOptions own = options;
    own.tiles.clear();
    Draft draft = Drafter(*parts.source, hardware, own, {nullptr, &linked}).best({});
    show(draft, options);
    link_entry(linked, std::move(draft.program), kSourceEntry, *parts.source, numbers);
  }
  check_compiled(linked);
  return linked;
}

std::vector<graph::Graph> entry_graphs(const graph::Graph& graph, int64_t chunk) {
  decoder::PartedDecoder parts = decoder::part_source(graph);
  std::vector<graph::Graph> graphs{decoder::entry_for(parts.tokens, chunk).graph,
                                   decoder::entry_for(parts.tokens, 1).graph};
  if (parts.source) graphs.push_back(*std::move(parts.source));
  return graphs;
}

isa::Invocation decoder_invocation(int64_t position, int64_t tokens, bool wants_scores) {
  return {tokens == 1 ? kStepEntry : kPromptEntry,
          {{kDecoderArguments[kPositionArgument], position},
           {kDecoderArguments[kTokensArgument], tokens},
           {kDecoderArguments[kLengthArgument], position + tokens},
           {kDecoderArguments[kScoresArgument], wants_scores ? 1 : 0}}};
}

}  // namespace systola::npu
