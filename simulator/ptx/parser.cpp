#include "simulator/ptx/parser.h"

#include <algorithm>
#include <optional>

#include "core/error.h"
#include "simulator/ptx/declarations.h"
#include "simulator/ptx/temporaries.h"

namespace systola::sim::ptx {
namespace {

// Each target with the first version of PTX that has it.
constexpr std::array<Target, 8> kTargets = {
    {{75, 63}, {80, 70}, {86, 71}, {87, 74}, {89, 78}, {90, 78}, {100, 86}, {120, 87}}};

// The simulator's own limit, which keeps a damaged file from taking all memory.
constexpr RowId kMostRows = 1 << 18;

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".const") return Space::constant;
  return std::nullopt;
}

struct Jump {
  size_t instruction = 0;
  std::string_view label;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Module run() {
    try {
      header();
      while (!lexer_.peek().empty()) declaration();
    } catch (const InputError& error) {
      refuse("PTX line {}: {}", lexer_.line(), error.what());
    }
    return std::move(module_);
  }

 private:
  void header() {
    lexer_.expect(".version");
    const std::string_view version = lexer_.next();
    const bool has_dot = version.size() == 3 && version[1] == '.';
    const auto major = parse_digits(version.substr(0, 1), 10);
    const auto minor = has_dot ? parse_digits(version.substr(2), 10) : std::nullopt;
    if (!major || !minor) refuse("{} is not a version", in_quotes(version));
    lexer_.expect(".target");
    const std::string_view name = lexer_.next();
    const auto* first = std::ranges::find_if(
        kTargets, [&](Target target) { return name == fmt::format("sm_{}", target.sm); });
    if (first == kTargets.end())
      refuse("the simulator does not have the target {}", in_quotes(name));
    target_ = {first->sm, static_cast<int>(10 * *major + *minor)};
    if (target_.version < first->version) refuse(".version {} does not have {}", version, name);
    lexer_.expect(".address_size");
    lexer_.expect("64");
  }

  void declaration() {
    if (!lexer_.accept(".visible")) lexer_.accept(".weak");
    const std::string_view directive = lexer_.next();
    if (directive == ".entry") return entry();
    const auto space = space_named(directive);
    if (!space || space == Space::local) unknown_directive(directive);
    declarations_.variable(*space);
  }

  [[noreturn]] static void unknown_directive(std::string_view directive) {
    refuse("the simulator does not have the directive {}", in_quotes(directive));
  }

  void entry() {
    const std::string_view name = lexer_.name();
    if (module_.kernels.contains(name)) refuse("{} is declared twice", in_quotes(name));
    kernel_ = {};
    declarations_.open_scope();
    if (lexer_.accept("(") && !lexer_.accept(")")) {
      do declarations_.parameter();
      while (lexer_.accept(","));
      lexer_.expect(")");
    }
    while (!lexer_.accept("{")) launch_bound();
    while (declarations_.in_kernel()) statement();
    kernel_.code.push_back({.flow = Flow::exit, .line = lexer_.line()});
    link();
    declarations_.end_kernel(name);
    share_temporaries(kernel_);
    if (kernel_.rows > kMostRows) refuse("{} has too many registers", in_quotes(name));
    module_.kernels.emplace(name, std::move(kernel_));
  }

  void launch_bound() {
    const std::string_view directive = lexer_.next();
    if (directive == ".minnctapersm" || directive == ".maxnreg") {
      lexer_.integer();
      return;
    }
    if (directive != ".maxntid" && directive != ".reqntid") unknown_directive(directive);
    const int64_t threads = lexer_.integer_between(1, 1024);
    for (int axis = 1; axis < 3 && lexer_.accept(","); ++axis) {
      if (lexer_.integer() != 1) refuse("the simulator's blocks have one dimension");
    }
    (directive == ".maxntid" ? kernel_.max_threads : kernel_.required_threads) = threads;
  }

  void link() {
    for (const Jump& jump : jumps_) {
      Instruction& branch = kernel_.code[jump.instruction];
      const auto found = labels_.find(jump.label);
      if (found == labels_.end()) {
        refuse("the label {} of line {} is not in the kernel", in_quotes(jump.label), branch.line);
      }
      branch.setting = found->second;
    }
    jumps_.clear();
    labels_.clear();
  }

  void statement() {
    const std::string_view token = lexer_.next();
    if (token == "{") {
      declarations_.open_scope();
    } else if (token == "}") {
      declarations_.close_scope();
    } else if (token == ".reg") {
      declarations_.registers();
    } else if (token == ".shared" || token == ".local") {
      declarations_.variable(*space_named(token));
    } else if (token == ".pragma") {
      lexer_.expect("\"nounroll\"");
      lexer_.expect(";");
    } else if (token[0] == '.') {
      unknown_directive(token);
    } else if (is_name(token) && lexer_.accept(":")) {
      if (!labels_.emplace(token, kernel_.code.size()).second) {
        refuse("{} is declared twice", in_quotes(token));
      }
    } else {
      instruction(token);
    }
  }

  void instruction(std::string_view opcode) {
    const int line = lexer_.line();
    std::optional<Value> guard;
    bool negated = false;
    if (opcode == "@") {
      negated = lexer_.accept("!");
      guard = declarations_.named(lexer_.name());
      if (guard->bits != 1) refuse("a guard must be a predicate");
      opcode = lexer_.name();
    }
    Instruction decoded = operation(opcode);
    decoded.line = line;
    decoded.guarded = guard.has_value();
    decoded.guard_negated = negated;
    decoded.guard = guard ? guard->row : 0;
    kernel_.code.push_back(decoded);
    lexer_.expect(";");
  }

  Instruction operation(std::string_view opcode) {
    if (opcode == "ret" || opcode == "exit") return {.flow = Flow::exit};
    if (opcode == "trap") return {.flow = Flow::trap};
    if (opcode == "bra" || opcode == "bra.uni") {
      jumps_.push_back({kernel_.code.size(), lexer_.name()});
      return {.flow = Flow::branch};
    }
    if (!is_name(opcode)) refuse("expected an instruction but found {}", in_quotes(opcode));
    std::vector<Operand> operands;
    if (lexer_.peek() != ";") {
      do operands.push_back(operand());
      while (lexer_.accept(","));
    }
    return Statement(opcode, std::move(operands), kernel_, target_).decode();
  }

  Operand operand() {
    if (lexer_.accept("[")) {
      Operand address = {Operand::Form::address, {declarations_.value()}};
      if (lexer_.accept("+")) address.offset_bytes = lexer_.integer_between(INT32_MIN, INT32_MAX);
      lexer_.expect("]");
      return address;
    }
    if (lexer_.accept("{")) {
      Operand vector = {Operand::Form::vector};
      do vector.values.push_back(declarations_.value());
      while (vector.values.size() < 4 && lexer_.accept(","));
      lexer_.expect("}");
      return vector;
    }
    Value first = declarations_.value();
    if (lexer_.accept("|")) return {Operand::Form::pair, {first, declarations_.value()}};
    if (first.kind == Value::Kind::variable && lexer_.accept("+")) first.number += lexer_.integer();
    return {Operand::Form::plain, {first}};
  }

  Lexer lexer_;
  Target target_;
  Module module_;
  Kernel kernel_;  // the one that is being read
  Declarations declarations_{lexer_, module_.variables, kernel_};
  std::map<std::string_view, uint32_t> labels_;
  std::vector<Jump> jumps_;
};

}  // namespace

Module parse(std::string_view text) {
  return Parser(text).run();
}

}  // namespace systola::sim::ptx
