#include "simulator/ptx/declarations.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/arithmetic.h"
#include "core/error.h"

namespace systola::sim::ptx {
namespace {

constexpr int64_t kSharedLimitBytes = 48 << 10;
constexpr int64_t kLocalLimitBytes = 512 << 10;
constexpr int64_t kConstantLimitBytes = 64 << 10;
constexpr int kMostParameters = 512;
// The rest are the simulator's own limits, which keep a damaged file from taking all memory.
constexpr int64_t kGlobalLimitBytes = 256 << 20;
constexpr size_t kDeepestScope = 64;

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

}  // namespace

void Declarations::open_scope() {
  if (scopes_.size() == kDeepestScope) refuse("the braces nest too deeply");
  scopes_.emplace_back();
}

Type Declarations::type() {
  const std::string_view token = lexer_.next();
  const Type named = token[0] == '.' ? type_named(token.substr(1)) : Type{};
  if (named.bits == 0) refuse("expected a type but found {}", in_quotes(token));
  return named.paired ? Type{'b', 32} : named;
}

void Declarations::declare(std::string_view name, Value value) {
  if (!scopes_.back().values.emplace(name, value).second) {
    refuse("{} is declared twice", in_quotes(name));
  }
}

void Declarations::variable(Space space) {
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
  peers.push_back(variables_.size());
  variables_.push_back(std::move(declared));
}

void Declarations::initialise(Variable& table, Type element, bool is_array) {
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

void Declarations::parameter() {
  lexer_.expect(".param");
  if (type().bits != 64) refuse("the simulator takes only 64-bit parameters");
  if (lexer_.accept(".ptr")) {
    lexer_.accept(".global");
    if (lexer_.accept(".align")) lexer_.integer();
  }
  if (kernel_.parameters == kMostParameters) refuse("parameters may take 4096 bytes at most");
  declare(lexer_.name(),
          {.kind = Value::Kind::parameter, .number = static_cast<uint64_t>(kernel_.parameters++)});
}

Value Declarations::new_register(int bits) {
  const Value value = {.kind = Value::Kind::reg, .bits = bits, .row = kernel_.rows};
  kernel_.rows += bits == 64 ? 2 : 1;
  return value;
}

void Declarations::registers() {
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

Value Declarations::value() {
  return is_name(lexer_.peek()) ? named(lexer_.next()) : number();
}

Value Declarations::number() {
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

Value Declarations::named(std::string_view name) {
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

void Declarations::end_kernel(std::string_view name) {
  kernel_.variables.assign(named_variables_.begin(), named_variables_.end());
  named_variables_.clear();
  for (const Space space : {Space::shared, Space::local}) {
    int64_t size_bytes = 0;
    for (const size_t index : kernel_.variables) {
      const Variable& used = variables_[index];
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

}  // namespace systola::sim::ptx
