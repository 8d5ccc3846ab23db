#include "isa/spec/access_patterns.h"

#include <algorithm>
#include <map>

#include "isa/semantics/semantics.h"
#include "isa/spec/document.h"
#include "isa/spec/members.h"

namespace systola::isa {
namespace {

const Node& accesses_file() {
  static const Node root = parse_document(
#include "isa/generated/accesses.inc"
      , "isa/accesses.yaml");
  return root;
}

// An instruction's terms or operands, with those of the one that it is like.
std::vector<const Node*> inherited(const Node& instruction, std::string_view list) {
  const Node* like = instruction.find("like");
  auto all = like != nullptr ? inherited(accesses_file().at(like->text()), list)
                             : std::vector<const Node*>();
  if (const Node* own = instruction.find(list)) {
    for (const Node& node : own->entries()) {
      const auto same = std::ranges::find(all, node.key, &Node::key);
      (same != all.end() ? *same : all.emplace_back()) = &node;
    }
  }
  return all;
}

class PatternReader {
 public:
  PatternReader(const Config& config, Format format)
      : members_(members(format)),
        terms_{{"array.rows", Formula::constant(config.rows)},
               {"array.cols", Formula::constant(config.cols)},
               {"array.weight_group", Formula::constant(config.weight_group)},
               {"array.dataflow", Formula::constant(static_cast<int64_t>(config.dataflow))},
               {"sparse_factor", Formula::constant(config.sparse_factor)},
               {"sparse_line_bytes", Formula::constant(config.sparse_line_bytes())},
               {"true", Formula::constant(0)}} {}

  AccessPattern read(const Node& instruction) {
    instruction.allow_keys({"like", "terms", "operands"});
    for (const Node* term : inherited(instruction, "terms")) terms_[term->key] = formula(*term);
    AccessPattern pattern;
    for (const Node* node : inherited(instruction, "operands")) {
      pattern.operands.push_back(operand(*node));
    }
    if (terms_.contains("tile")) pattern.tile_channels = terms_["tile"].evaluate();
    return pattern;
  }

 private:
  int slot_of(const std::string& name, const Place& place) const {
    const auto member = std::ranges::find(members_, name, &Member::name);
    if (member == members_.end()) refuse_at(place, "there is no field or term '{}'", name);
    return static_cast<int>(member - members_.begin());
  }

  Formula formula(const Node& node) const {
    return Formula::compile(parse_expression(node.text(), node.place), [&](const std::string& name,
                                                                           const Place& place) {
      const auto term = terms_.find(name);
      return term != terms_.end() ? term->second : Formula::variable(slot_of(name, place));
    });
  }

  OperandPattern operand(const Node& node) const {
    node.allow_keys({"space", "at", "size", "loops", "reads", "writes"});
    static const std::map<std::string, Space> spaces{{"dram", Space::dram},
                                                     {"scratchpad", Space::scratchpad},
                                                     {"accumulator", Space::accumulator}};
    OperandPattern operand{node.key, spaces.at(node.at("space").text()),
                           slot_of(node.at("at").text(), node.place), formula(node.at("size"))};
    if (const Node* loops = node.find("loops")) {
      for (const Node& loop : loops->items()) {
        operand.loops.push_back({formula(loop.items().at(0)), formula(loop.items().at(1))});
      }
    }
    if (const Node* reads = node.find("reads")) operand.read_bytes = formula(*reads);
    if (const Node* writes = node.find("writes")) operand.written_bytes = formula(*writes);
    return operand;
  }

  const std::vector<Member>& members_;
  std::map<std::string, Formula> terms_;
};

}  // namespace

std::vector<AccessPattern> access_patterns(const Config& config) {
  std::vector<AccessPattern> patterns;
  for (const KnownSemantics& known : kSemantics) {
    patterns.push_back(
        known.format == Format::vector
            ? AccessPattern()
            : PatternReader(config, known.format).read(accesses_file().at(known.name)));
  }
  return patterns;
}

}  // namespace systola::isa
