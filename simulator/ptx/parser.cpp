#include "simulator/ptx/parser.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/arithmetic.h"
#include "core/error.h"
#include "simulator/ptx/lexer.h"
#include "simulator/ptx/statement.h"
#include "simulator/ptx/temporaries.h"

namespace systola::sim::ptx {
namespace {

// Each target with the first version of PTX that has it.
constexpr std::array<Target, 8> kTargets = {
    {{75, 63}, {80, 70}, {86, 71}, {87, 74}, {89, 78}, {90, 78}, {100, 86}, {120, 87}}};

constexpr int64_t kSharedLimitBytes = 48 << 10;
constexpr int64_t kLocalLimitBytes = 512 << 10;
constexpr int64_t kConstantLimitBytes = 64 << 10;
// The rest are the simulator's own limits, which keep a damaged file from taking all memory.
constexpr int64_t kGlobalLimitBytes = 256 << 20;
constexpr size_t kDeepestScope = 64;
constexpr RowId kMostRows = 1 << 18;

constexpr int kMostParameters = 512;

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".const") return Space::constant;
  return std::nullopt;
}

std::optional<Input> special_named(std::string_view name) {
  using enum Input::Kind;
  static const std::map<std::string_view, Input> specials = {
      {"%tid.x", {thread}},    {"%tid.y", {constant, 0}},      {"%tid.z", {constant, 0}},
      {"%ntid.x", {threads}},  {"%ntid.y", {constant, 1}},     {"%ntid.z", {constant, 1}},
      {"%ctaid.x", {block}},   {"%ctaid.y", {constant, 0}},    {"%ctaid.z", {constant, 0}},
      {"%nctaid.x", {blocks}}, {"%nctaid.y", {constant, 1}},   {"%nctaid.z", {constant, 1}},
      {"%laneid", {lane}},     {"WARP_SZ", {constant, kLanes}}};
  const auto found = specials.find(name);
  return found == specials.end() ? std::nullopt : std::optional(found->second);
}

// What `.reg .b32 %r<9>` declares. Its registers get their rows when they are first named.
struct RegisterFamily {
  int bits = 0;
  uint64_t count = 0;
};

struct Scope {
  std::unordered_map<std::string_view, Value> values;
  std::unordered_map<std::string_view, RegisterFamily> families;
};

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
    variable(*space);
  }

  [[noreturn]] static void unknown_directive(std::string_view directive) {
    refuse("the simulator does not have the directive {}", in_quotes(directive));
  }

  Type type() {
    const std::string_view token = lexer_.next();
    const Type named = token[0] == '.' ? type_named(token.substr(1)) : Type{};
    if (named.bits == 0) refuse("expected a type but found {}", in_quotes(token));
    return named.paired ? Type{'b', 32} : named;
  }

  void declare(std::string_view name, Value value) {
    if (!scopes_.back().values.emplace(name, value).second) {
      refuse("{} is declared twice", in_quotes(name));
    }
  }

  void variable(Space space) {
    int64_t alignment = lexer_.accept(".align") ? lexer_.integer_between(1, 1 << 16) : 1;
    if (!std::has_single_bit(static_cast<uint64_t>(alignment))) {
      refuse("an alignment must be a power of two");
    }
    const Type element = type();
    if (element.kind == 'p') refuse("a predicate must be a register");
    alignment = std::max<int64_t>(alignment, element.bits / 8);
    const std::string_view name = lexer_.name();
    const bool is_array = lexer_.accept("[");
    const int64_t count = is_array ? lexer_.integer_between(1, kGlobalLimitBytes) : 1;
    if (is_array) lexer_.expect("]");

    std::vector<size_t>& peers = variables_by_space_[space];
    const uint64_t window = peers.size() + 1;
    Variable declared = {std::string(name), space, (window << window_bits(space)) + alignment,
                         count * element.bits / 8};
    if (space == Space::global || space == Space::constant) {
      const int64_t limit = space == Space::global ? kGlobalLimitBytes : kConstantLimitBytes;
      table_bytes_[space] += declared.size_bytes;
      if (table_bytes_[space] > limit) {
        refuse("the tables of this space take more than {} bytes", limit);
      }
      if (lexer_.accept("=")) initialise(declared, element, is_array);
    }
    if (space != Space::global && declared.address >> 32 != 0) refuse("too many variables");
    lexer_.expect(";");
    declare(name, {.kind = Value::Kind::variable, .number = declared.address, .space = space});
    peers.push_back(module_.variables.size());
    module_.variables.push_back(std::move(declared));
  }

  void initialise(Variable& table, Type element, bool is_array) {
    if (is_array) lexer_.expect("{");
    do {
      const Value value = number();
      if (value.kind == Value::Kind::real ? value.bits != element.bits : element.kind == 'f') {
        refuse("the value is not of the variable's type");
      }
      for (int bit = 0; bit < element.bits; bit += 8) {
        table.initial.push_back(static_cast<std::byte>(value.number >> bit));
      }
      if (std::ssize(table.initial) > table.size_bytes) refuse("too many values");
    } while (is_array && lexer_.accept(","));
    if (is_array) lexer_.expect("}");
  }

  void entry() {
    const std::string_view name = lexer_.name();
    if (module_.kernels.contains(name)) refuse("{} is declared twice", in_quotes(name));
    kernel_ = {};
    scopes_.emplace_back();
    if (lexer_.accept("(") && !lexer_.accept(")")) {
      do parameter();
      while (lexer_.accept(","));
      lexer_.expect(")");
    }
    while (!lexer_.accept("{")) launch_bound();
    while (scopes_.size() > 1) statement();
    kernel_.code.push_back({.flow = Flow::exit, .line = lexer_.line()});
    link();
    check_memory(name);
    share_temporaries(kernel_);
    if (kernel_.rows > kMostRows) refuse("{} has too many registers", in_quotes(name));
    module_.kernels.emplace(name, std::move(kernel_));
  }

  void parameter() {
    lexer_.expect(".param");
    if (type().bits != 64) refuse("the simulator takes only 64-bit parameters");
    if (lexer_.accept(".ptr")) {
      lexer_.accept(".global");
      if (lexer_.accept(".align")) lexer_.integer();
    }
    if (kernel_.parameters == kMostParameters) refuse("parameters may take 4096 bytes at most");
    declare(lexer_.name(), {.kind = Value::Kind::parameter,
                            .number = static_cast<uint64_t>(kernel_.parameters++)});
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

  void check_memory(std::string_view name) {
    kernel_.variables.assign(named_variables_.begin(), named_variables_.end());
    named_variables_.clear();
    for (const Space space : {Space::shared, Space::local}) {
      int64_t size_bytes = 0;
      for (const size_t index : kernel_.variables) {
        const Variable& used = module_.variables[index];
        if (used.space != space) continue;
        const int64_t alignment = int64_t{1} << std::countr_zero(used.address);
        size_bytes = round_up(size_bytes, alignment) + used.size_bytes;
      }
      const int64_t limit = space == Space::shared ? kSharedLimitBytes : kLocalLimitBytes;
      if (size_bytes > limit) {
        refuse("{} has {} bytes of {} memory, and a GPU allows {}", in_quotes(name), size_bytes,
               space == Space::shared ? "shared" : "local", limit);
      }
    }
  }

  void statement() {
    const std::string_view token = lexer_.next();
    if (token == "{") {
      if (scopes_.size() == kDeepestScope) refuse("the braces nest too deeply");
      scopes_.emplace_back();
    } else if (token == "}") {
      scopes_.pop_back();
    } else if (token == ".reg") {
      registers();
    } else if (token == ".shared" || token == ".local") {
      variable(*space_named(token));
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

  Value new_register(int bits) {
    const Value value = {.kind = Value::Kind::reg, .bits = bits, .row = kernel_.rows};
    kernel_.rows += bits == 64 ? 2 : 1;
    return value;
  }

  void registers() {
    const int bits = type().bits;
    do {
      const std::string_view name = lexer_.name();
      if (lexer_.accept("<")) {
        if (!scopes_.back().families.emplace(name, RegisterFamily{bits, lexer_.integer()}).second) {
          refuse("{} is declared twice", in_quotes(name));
        }
        lexer_.expect(">");
      } else {
        declare(name, new_register(bits));
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void instruction(std::string_view opcode) {
    const int line = lexer_.line();
    std::optional<Value> guard;
    bool negated = false;
    if (opcode == "@") {
      negated = lexer_.accept("!");
      guard = named(lexer_.name());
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
      Operand address = {Operand::Form::address, {value()}};
      if (lexer_.accept("+")) address.offset_bytes = lexer_.integer_between(INT32_MIN, INT32_MAX);
      lexer_.expect("]");
      return address;
    }
    if (lexer_.accept("{")) {
      Operand vector = {Operand::Form::vector};
      do vector.values.push_back(value());
      while (vector.values.size() < 4 && lexer_.accept(","));
      lexer_.expect("}");
      return vector;
    }
    Value first = value();
    if (lexer_.accept("|")) return {Operand::Form::pair, {first, value()}};
    if (first.kind == Value::Kind::variable && lexer_.accept("+")) first.number += lexer_.integer();
    return {Operand::Form::plain, {first}};
  }

  Value value() { return is_name(lexer_.peek()) ? named(lexer_.next()) : number(); }

  Value number() {
    const std::string_view token = lexer_.peek();
    const bool is_single = token.starts_with("0f") || token.starts_with("0F");
    if (!is_single && !token.starts_with("0d") && !token.starts_with("0D")) {
      return {.number = lexer_.integer()};
    }
    const int bits = is_single ? 32 : 64;
    const auto parsed = parse_digits(lexer_.next().substr(2), 16);
    if (!parsed || std::ssize(token) != 2 + bits / 4) refuse("{} is not a float", in_quotes(token));
    return {.kind = Value::Kind::real, .bits = bits, .number = *parsed};
  }

  Value named(std::string_view name) {
    if (name == "_") return {.kind = Value::Kind::sink};
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        const Value& known = found->second;
        if (known.space == Space::shared || known.space == Space::local) {
          const uint64_t window = known.number >> window_bits(known.space);
          named_variables_.insert(variables_by_space_[known.space][window - 1]);
        }
        return known;
      }
      const size_t stem = name.find_last_not_of("0123456789") + 1;
      const auto family = scope->families.find(name.substr(0, stem));
      const auto index = parse_digits(name.substr(stem), 10);
      if (family != scope->families.end() && index && *index < family->second.count &&
          (name[stem] != '0' || stem + 1 == name.size())) {
        return scope->values[name] = new_register(family->second.bits);
      }
    }
    const auto special = special_named(name);
    if (!special) refuse("{} is not declared", in_quotes(name));
    return {.kind = Value::Kind::special, .bits = 32, .row = input_row(kernel_, *special)};
  }

  Lexer lexer_;
  Target target_;
  Module module_;
  std::map<Space, std::vector<size_t>> variables_by_space_;
  std::map<Space, int64_t> table_bytes_;
  std::vector<Scope> scopes_ = {Scope{}};

  Kernel kernel_;
  std::set<size_t> named_variables_;
  std::map<std::string_view, uint32_t> labels_;
  std::vector<Jump> jumps_;
};

}  // namespace

Module parse(std::string_view text) {
  return Parser(text).run();
}

}  // namespace systola::sim::ptx
