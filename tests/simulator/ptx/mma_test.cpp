// mma against a plain product. The layouts are the formulas of the specification's sections
// "Matrix Fragments for mma.*", where g is groupID, t is threadID_in_group and i an element.
#include <bit>
#include <random>

#include "core/dtype.h"
#include "tests/simulator/ptx/kernels.h"

namespace systola::sim::ptx {
namespace {

struct Place {
  int row, column;
};
using Layout = Place (*)(int g, int t, int i);

struct Shape {
  int m, k;
  Layout a, b;
};

constexpr Shape kM16K8 = {
    16, 8, [](int g, int t, int i) { return Place{i < 2 ? g : g + 8, t * 2 + (i & 1)}; },
    [](int g, int t, int i) { return Place{t * 2 + i, g}; }};
constexpr Shape kM16K16 = {
    16, 16,
    [](int g, int t, int i) {
      return Place{i < 2 || (i >= 4 && i < 6) ? g : g + 8, t * 2 + (i & 1) + (i < 4 ? 0 : 8)};
    },
    [](int g, int t, int i) { return Place{t * 2 + (i & 1) + (i < 2 ? 0 : 8), g}; }};
constexpr Shape kM8K16 = {8, 16, [](int g, int t, int i) { return Place{g, t * 4 + i}; },
                          [](int g, int t, int i) { return Place{t * 4 + i, g}; }};
constexpr Shape kM16K32 = {
    16, 32,
    [](int g, int t, int i) {
      return Place{i < 4 || (i >= 8 && i < 12) ? g : g + 8, t * 4 + (i & 3) + (i < 8 ? 0 : 16)};
    },
    [](int g, int t, int i) { return Place{t * 4 + (i & 3) + (i < 4 ? 0 : 16), g}; }};

Place accumulator(int g, int t, int i) {
  return {i < 2 ? g : g + 8, t * 2 + (i & 1)};
}

uint32_t encode(int value, const std::string& type) {
  if (type == "f16") return Half(static_cast<float>(value)).bits;
  if (type == "f32") return std::bit_cast<uint32_t>(static_cast<float>(value));
  return type == "s32" ? value : value & 0xff;
}

void check(const Shape& shape, const std::string& a_type, const std::string& b_type) {
  const std::string c_type = a_type == "f16" ? "f32" : "s32";
  std::mt19937 random(1);
  Sample sample = {"", 32};
  int registers = 0;
  using Matrix = std::array<std::array<int, 32>, 32>;
  // Fills a matrix, loads its fragment, and gives the list of the registers.
  const auto fragment = [&](Matrix& matrix, int size, Layout layout, const std::string& type) {
    const int bits = std::stoi(type.substr(1));
    for (int lane = 0; lane < 32; ++lane) {
      for (int i = 0; i < size / 32; ++i) {
        const auto [row, column] = layout(lane >> 2, lane % 4, i);
        matrix[row][column] = static_cast<int>(random() % 256) - (type == "u8" ? 0 : 128);
        sample.words[32 * (registers + i * bits / 32) + lane] |= encode(matrix[row][column], type)
                                                                 << i * bits % 32;
      }
    }
    std::string list;
    for (int i = 0; i < size * bits / 1024; ++i, ++registers) {
      sample.body += fmt::format("ld.u32 %r{}, [%mine+{}];", registers, 128 * registers);
      list += fmt::format("{}%r{}", i == 0 ? "" : ", ", registers);
    }
    return "{" + list + "}";
  };
  Matrix a{}, b{}, c{};
  const std::string c_list = fragment(c, shape.m * 8, accumulator, c_type);
  const std::string a_list = fragment(a, shape.m * shape.k, shape.a, a_type);
  const std::string b_list = fragment(b, shape.k * 8, shape.b, b_type);
  sample.body +=
      fmt::format("mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{4}.{2} {5}, {6}, {7}, {5};",
                  shape.m, shape.k, c_type, a_type, b_type, c_list, a_list, b_list);
  for (int i = 0; i < shape.m / 4; ++i) {
    sample.body += fmt::format("st.u32 [%mine+{}], %r{};", 128 * i, i);
  }

  const Outcome outcome = run(sample);
  EXPECT_EQ(outcome.counts.mma_instructions, 1);
  for (int word = 0; word < shape.m * 8; ++word) {
    const auto [row, column] = accumulator(word % 32 >> 2, word % 4, word / 32);
    int sum = c[row][column];
    for (int k = 0; k < shape.k; ++k) sum += a[row][k] * b[k][column];
    ASSERT_EQ(outcome.words[word], encode(sum, c_type)) << sample.body;
  }
}

TEST(PtxMma, MultipliesHalves) {
  check(kM16K8, "f16", "f16");
  check(kM16K16, "f16", "f16");
}

TEST(PtxMma, MultipliesBytesOfEitherSign) {
  for (const Shape& shape : {kM8K16, kM16K32}) {
    for (const char* a : {"s8", "u8"}) {
      for (const char* b : {"s8", "u8"}) check(shape, a, b);
    }
  }
}

}  // namespace
}  // namespace systola::sim::ptx
