// Each rule of the loop IR's verifier.
#include "compiler/loops/verifier.h"

#include <gmock/gmock.h>

namespace systola::loops {
namespace {

using enum DType;
using enum LoopKind;

constexpr Var kI{0};
constexpr Var kJ{1};
constexpr BufferId kFloats = 0;
constexpr BufferId kIntegers = 1;
constexpr BufferId kRegisters = 2;

void verify_body(Block body) {
  verify({"f",
          {{"x", f32, 64}, {"n", i64, 64}, {"r", f32, 8, Space::registers}},
          {"i", "j"},
          std::move(body)});
}

void expect_complaint(const Block& body, const std::string& complaint) {
  EXPECT_THAT([&] { verify_body(body); },
              testing::ThrowsMessage<InternalError>("loop IR of f: " + complaint));
}

Statement clear(const Index& index, BufferId buffer = kFloats) {
  return fill({buffer, index}, f32, 0);
}

TEST(LoopVerifier, TakesALegalFunction) {
  const Block lanes{Loop{kJ, 8, vector, {clear(kJ, kRegisters), clear(Index(kI) * 8 + kJ)}}};
  EXPECT_NO_THROW(verify_body({Loop{kI, 4, parallel, lanes}}));
}

TEST(LoopVerifier, ChecksTypes) {
  const Read integer{{kIntegers}};
  expect_complaint({Assign{{kFloats}, Expr::input(0)}}, "an expression lacks an operand");
  expect_complaint({Assign{{kFloats}, Expr::input(0), {integer}}}, "an operand has the wrong type");
  expect_complaint({clear(0, kIntegers)}, "a result has the wrong type");
  expect_complaint({Let{kI, {kFloats}}}, "a Let reads a float");
  expect_complaint({clear(0, 3)}, "there is no such buffer");
}

TEST(LoopVerifier, ChecksScopes) {
  const std::string outside = "a variable is used outside its scope";
  expect_complaint({Loop{kI, 2}, clear(kI)}, outside);
  expect_complaint({If{{}, {Let{kI, {kIntegers}}}}, clear(kI)}, outside);
  expect_complaint({If{{kI}}}, outside);
  expect_complaint({Loop{kI, 2, serial, {Loop{kI, 2}}}}, "a variable is bound twice");
}

TEST(LoopVerifier, ChecksTheKindsOfLoops) {
  expect_complaint({Loop{kI, 2, serial, {Loop{kJ, kI, unrolled}}}}, "an extent must be constant");
  expect_complaint({Loop{kI, 2, parallel}, clear(0)}, "a parallel loop is not the whole body");
  expect_complaint({Loop{kI, 2, serial, {clear(kI, kRegisters)}}},
                   "registers are indexed by a loop that is not unrolled");
}

TEST(LoopVerifier, ChecksLanes) {
  const auto in_lanes = [](Statement statement) -> Block {
    return {Loop{kI, 4, vector, {std::move(statement)}}};
  };
  expect_complaint(in_lanes(clear(0)), "all lanes write one element");
  expect_complaint(in_lanes(Let{kJ, {kIntegers, kI}}), "a Let varies by lane");
  expect_complaint(in_lanes(Fail{kI}), "a Fail varies by lane");
  expect_complaint(in_lanes(Loop{kJ, 2, vector}), "a vector loop holds a loop that it may not");
  expect_complaint(in_lanes(Loop{kJ, kI}), "a vector loop holds a loop that it may not");
}

}  // namespace
}  // namespace systola::loops
