#include "compiler/loops/printer.h"

#include "core/text.h"

namespace systola::loops {
namespace {

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  std::string print() {
    text_ = fmt::format("function {}\n", function_.name);
    ++depth_;
    for (BufferId id = 0; id < std::ssize(function_.buffers); ++id) {
      constexpr const char* kSpaces[] = {"argument", "registers", "scratch", "shared"};
      const Buffer& buffer = function_.buffers[id];
      line(fmt::format("{} {}: {}[{}]{}", kSpaces[static_cast<int>(buffer.space)], name(id),
                       name_of(buffer.dtype), buffer.count, buffer.is_aligned ? "" : " unaligned"));
    }
    --depth_;
    block(function_.body);
    return text_;
  }

  void operator()(const Assign& assign) {
    std::vector<std::string> operands;
    for (const Operand& operand : assign.operands) {
      operands.push_back(std::visit([&](const auto& part) { return text(part); }, operand));
    }
    std::string value = systola::to_text(assign.expr, operands);
    // An expression's own text does not give its constants' types.
    for (const ExprStep& step : flatten(assign.expr)) {
      if (step.expr.is_constant() && step.expr.type() != DType::f32)
        value += fmt::format(" :{}", name_of(step.expr.type()));
    }
    if (assign.lanes) {
      value = fmt::format("lanes({}; zero points", value);
      for (const int32_t zero : assign.lanes->input_zero_points) value += fmt::format(" {}", zero);
      const Stops& stops = assign.lanes->stops;
      value += fmt::format(" -> {}{}{})", assign.lanes->output_zero_point,
                           stops.on_nan ? "; stop on NaN" : "",
                           stops.on_overflow ? "; stop on overflow" : "");
    }
    line(text(assign.target) + " = " + value);
  }
  void operator()(const MultiplyAdd& step) {
    line(fmt::format("{} += {} * {}{}", text(step.sum), text(step.a), text(step.b),
                     step.halves       ? " in halves"
                     : step.group == 1 ? ""
                                       : fmt::format(" in groups of {}", step.group)));
  }
  void operator()(const TileStep& step) {
    constexpr std::array kNames{"open", "clear", "add", "store", "close"};
    std::string words = fmt::format("{} tiles of {} rows, depth {}, stride {}",
                                    kNames.at(step.kind), step.rows, step.depth, step.row_stride);
    for (const Access& access : step.at) words += ", " + text(access);
    line(words);
  }
  void operator()(const Let& let) { line("let " + name(let.var) + " = " + text(let.source)); }
  void operator()(const Prefetch& prefetch) { line("prefetch " + text(prefetch.at)); }
  void operator()(const Fail& fail) { line("fail " + text(fail.value)); }
  void operator()(const Collective& collective) { std::visit(*this, collective); }
  void operator()(const Barrier& /*barrier*/) { line("barrier"); }
  void operator()(const Shuffle& shuffle) {
    line(fmt::format("{} = shuffle({}, {})", text(shuffle.target), text(shuffle.source),
                     shuffle.lane_mask));
  }
  void operator()(const Mma& mma) {
    line(fmt::format("{} += mma({}; {})", text(mma.sum), text(mma.a), text(mma.b)));
  }
  void operator()(const Loop& loop) {
    constexpr const char* kKinds[] = {"for", "unrolled", "vector", "parallel", "thread"};
    line(fmt::format("{} {} < {}", kKinds[static_cast<int>(loop.kind)], name(loop.var),
                     text(loop.extent)));
    block(loop.body);
  }
  void operator()(const If& branch) {
    line("if " + text(branch.conditions));
    block(branch.then);
    if (branch.otherwise.empty()) return;
    line("else");
    block(branch.otherwise);
  }

 private:
  void line(const std::string& content) { text_.append(2 * depth_, ' ').append(content) += '\n'; }
  void block(const Block& statements) {
    ++depth_;
    for (const Statement& statement : statements) statement.visit(*this);
    --depth_;
  }

  std::string name(Var var) const { return function_.var_names[var.id] + std::to_string(var.id); }
  std::string name(BufferId id) const { return function_.buffers[id].name + std::to_string(id); }
  std::string text(const Index& index) const {
    return index.text([&](Var var) { return name(var); });
  }
  std::string text(const Access& at) const { return name(at.buffer) + "[" + text(at.index) + "]"; }
  std::string text(const std::vector<Access>& words) const {
    std::vector<std::string> parts;
    for (const Access& word : words) parts.push_back(text(word));
    return join(parts);
  }
  std::string text(const Conditions& conditions) const {
    std::vector<std::string> parts;
    for (const Index& condition : conditions) parts.push_back(text(condition) + " >= 0");
    return parts.empty() ? "true" : join(parts, " and ");
  }
  std::string text(const Read& read) const {
    if (read.guards.empty()) return text(read.at);
    return fmt::format("({} if {} else {})", text(read.at), text(read.guards), read.fill);
  }

  const Function& function_;
  std::string text_;
  size_t depth_ = 0;
};

}  // namespace

std::string to_text(const Function& function) {
  return Printer(function).print();
}

std::string to_text(std::span<const Function> functions) {
  std::string text;
  for (const Function& function : functions) text += to_text(function) + "\n";
  return text;
}

}  // namespace systola::loops
