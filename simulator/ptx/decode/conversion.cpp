// cvt. One slow function has every form, and the forms that kernels are full of have quick ones.
#include <algorithm>
#include <limits>

#include "simulator/ptx/floats.h"

namespace systola::sim::ptx {
namespace {

enum class Rounding : uint8_t { nearest, zero, down, up, none };

// It travels as an instruction's setting.
struct Conversion {
  char from_kind;
  char to_kind;
  uint8_t from_bytes : 4;
  uint8_t to_bytes : 4;
  Rounding rounding : 6;
  bool to_whole : 1;
  bool saturates : 1;
};

// It holds every value of every type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

Exact value_of(uint64_t bits, char kind, int size_bytes) {
  const int spare = 64 - 8 * size_bytes;
  if (kind == 's') return static_cast<int64_t>(bits << spare) >> spare;
  if (kind == 'u') return bits << spare >> spare;
  if (size_bytes == 2) return widen(F16{static_cast<uint16_t>(bits)});
  if (size_bytes == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

template <class T>
T whole(T x, Rounding rounding) {
  if (rounding == Rounding::zero) return std::trunc(x);
  if (rounding == Rounding::down) return std::floor(x);
  return rounding == Rounding::up ? std::ceil(x) : std::rint(x);
}

uint64_t to_integer(Exact x, Conversion c) {
  const int bits = 8 * c.to_bytes;
  if (std::isnan(x)) {
    if (c.from_bytes < 8 && c.to_bytes < 8) return 0;
    return (c.to_kind == 's' ? ~uint64_t{0} : 1) << (bits - 1);
  }
  const Exact end = std::ldexp(Exact{1}, c.to_kind == 's' ? bits - 1 : bits);
  x = std::clamp<Exact>(x, c.to_kind == 's' ? -end : 0, end - 1);
  return x < 0 ? static_cast<uint64_t>(static_cast<int64_t>(x)) : static_cast<uint64_t>(x);
}

uint64_t to_float(Exact x, Conversion c) {
  if (c.saturates) x = x > 0 ? std::min<Exact>(x, 1) : 0;
  const uint64_t bits = c.to_bytes == 2   ? static_cast<uint16_t>(rounded<F16>(x))
                        : c.to_bytes == 4 ? std::bit_cast<uint32_t>(rounded<float>(x))
                                          : std::bit_cast<uint64_t>(rounded<double>(x));
  if (c.rounding == Rounding::nearest || c.rounding == Rounding::none) return bits;
  // The other neighbour of x is one step of the bits away.
  const Exact nearest = std::fabs(value_of(bits, 'f', c.to_bytes));
  const bool outwards = c.rounding == (x < 0 ? Rounding::down : Rounding::up);
  if (outwards) return nearest < std::fabs(x) ? bits + 1 : bits;
  return nearest > std::fabs(x) ? bits - 1 : bits;
}

void convert_slowly(const Instruction& instruction, Row* rows, Context& /*context*/) {
  const auto c = std::bit_cast<Conversion>(instruction.setting);
  const Row& low = rows[instruction.rows[instruction.results]];
  const Row& high = rows[instruction.rows[instruction.operands - 1]];
  for (int lane = 0; lane < kLanes; ++lane) {
    Exact x = value_of(low[lane] | uint64_t{high[lane]} << 32, c.from_kind, c.from_bytes);
    if (c.to_whole) x = whole(static_cast<double>(x), c.rounding);
    const uint64_t bits = c.to_kind == 'f' ? to_float(x, c) : to_integer(x, c);
    for (int i = 0; i < instruction.results; ++i) rows[instruction.rows[i]][lane] = bits >> 32 * i;
  }
}

// Cuts to the type `Narrow`, which is one of the two types, and extends from there.
template <class Narrow>
Handler extension(Type to) {
  if (to.bits == 64) return handler_of([](Narrow a) -> int64_t { return a; });
  return handler_of([](Narrow a) { return a; });
}

Handler between_integers(const Statement& s, Type to, Type from) {
  if (to.bits == 64 && from.bits == 64) return copy_handler(2);
  if (to == Type{'u', 16} && from == Type{'s', 8}) {
    return handler_of([](int8_t a) -> uint16_t { return a; });
  }
  Handler run = nullptr;
  with_type<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t>(
      s, to.bits <= from.bits ? to : from, [&]<class T>(T) { run = extension<T>(to); });
  return run;
}

template <Rounding kRounding>
Handler whole_of_float(Type to) {
  if (to == type_of<float>()) {
    return handler_of([](float a) { return rounded<float>(whole(a, kRounding)); });
  }
  if (to != type_of<int32_t>()) return convert_slowly;
  return handler_of([](float a) -> int32_t {
    const float x = std::isnan(a) ? 0 : whole(a, kRounding);
    const auto inside = static_cast<int32_t>(std::min(std::max(x, -0x1p31F), 0x1.fffffep30F));
    return x >= 0x1p31F ? std::numeric_limits<int32_t>::max() : inside;
  });
}

Handler choose_handler(const Statement& s, Type to, Type from, Conversion c) {
  if (c.saturates) return convert_slowly;
  if (to.kind != 'f' && from.kind != 'f') return between_integers(s, to, from);
  if (c.to_whole) {
    if (from != type_of<float>() || c.rounding == Rounding::up) return convert_slowly;
    if (c.rounding == Rounding::zero) return whole_of_float<Rounding::zero>(to);
    if (c.rounding == Rounding::down) return whole_of_float<Rounding::down>(to);
    return whole_of_float<Rounding::nearest>(to);
  }
  if (c.rounding != Rounding::nearest && c.rounding != Rounding::none) return convert_slowly;
  Handler run = convert_slowly;
  const auto quick = [&]<class To, class... From>(To, From...) {
    const auto function = []<class T>(T) { return [](T a) { return rounded<To>(real(a)); }; };
    ((to == type_of<To>() && from == type_of<From>() && (run = handler_of(function(From{})))), ...);
  };
  quick(float{}, F16{}, double{}, int16_t{}, uint16_t{}, int32_t{}, uint32_t{});
  quick(double{}, float{}, int32_t{});
  quick(F16{}, float{});
  return run;
}

// The first float becomes the upper half.
void convert_to_pair(Statement& s) {
  s.needs({80, 70});
  compute(s, [](float upper, float lower) -> uint32_t {
    const auto half = [](float a) -> uint32_t { return static_cast<uint16_t>(rounded<F16>(a)); };
    return half(upper) << 16 | half(lower);
  });
}

void convert(Statement& s) {
  const int to_float = s.take_any({"rn", "rz", "rm", "rp"});
  const int to_whole = to_float < 0 ? s.take_any({"rni", "rzi", "rmi", "rpi"}) : -1;
  const bool saturates = s.take("sat");
  const Type to = s.take_type("suf");
  const Type from = s.take_type("suf");
  if (to == Type{'f', 16, true} && from == type_of<float>() && to_float == 0 && !saturates) {
    return convert_to_pair(s);
  }
  const bool loses_precision = to.kind == 'f' && (from.kind != 'f' || from.bits > to.bits);
  const bool needs_whole = from.kind == 'f' && to.kind != 'f';
  const bool may_be_whole = needs_whole || (from.kind == 'f' && from == to);
  if (to.paired || from.paired || loses_precision != (to_float >= 0) ||
      (to_whole >= 0 ? !may_be_whole : needs_whole)) {
    s.unsupported();
  }
  const int mode = std::max(to_float, to_whole);
  const Conversion c = {from.kind,
                        to.kind,
                        static_cast<uint8_t>(from.bits / 8),
                        static_cast<uint8_t>(to.bits / 8),
                        mode < 0 ? Rounding::none : static_cast<Rounding>(mode),
                        to_whole >= 0,
                        saturates};
  s.allows_wider = true;
  s.result(s.next_value(), to);
  s.source(s.next_value(), from);
  s.instruction.setting = std::bit_cast<uint32_t>(c);
  s.instruction.run = choose_handler(s, to, from, c);
}

}  // namespace

Decoder conversion_decoder(std::string_view name) {
  return name == "cvt" ? convert : nullptr;
}

}  // namespace systola::sim::ptx
