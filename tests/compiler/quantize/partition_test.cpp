// The cut between the NPU and the host, which follows from what the quantiser refuses.
#include "compiler/partition/partition.h"

#include <set>

#include "tests/compiler/quantize/model.h"

namespace systola::test {
namespace {

TEST(Partition, ANodeThatEveryPartCopiesHasAllItsNamesOnlyOnce) {
  constexpr size_t kNames = 1000;
  Model m;
  NodeId x = m.image(4, 2);
  std::vector<std::string> names;
  for (size_t i = 0; i < kNames; ++i) names.push_back(std::to_string(i));
  m.set_origins(names);
  const NodeId shared = m.transpose(x, {0, 2, 1, 3});
  for (int turn = 0; turn < 10; ++turn) {
    m.set_origins({fmt::format("conv{}", turn)});
    x = m.layer(m.map(kA + kB, {x, shared}), 2);
    m.set_origins({fmt::format("atan{}", turn)});
    x = m.map(Expr::apply(ScalarOp::atan, {kA}), {x});
  }
  const std::vector<partition::Part> parts = partition::partition(m.ending_in({x}));
  ASSERT_EQ(parts.size(), 20);
  std::multiset<size_t> counts;
  for (const partition::Part& part : parts) {
    graph::verify(part.graph);
    for (const graph::Node& view : all<graph::View>(part.graph)) counts.insert(view.origins.size());
  }
  EXPECT_EQ(counts.size(), 10);
  EXPECT_EQ(counts.count(kNames), 1);
}

}  // namespace
}  // namespace systola::test
