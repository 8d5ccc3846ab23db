// The state of a quantisation in progress: what stands in the new graph for each old node.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/graph/lazy_evaluator.h"
#include "compiler/quantize/formula.h"
#include "compiler/quantize/plan/storage_plan.h"
#include "compiler/quantize/quantize.h"

namespace systola::quantize {

// A node of the new graph. Without an encoding it holds the values themselves.
struct Stored {
  graph::NodeId node = 0;
  std::optional<Encoding> encoding;
};

// An operand as the array takes it: (first piece + second piece * kLowPiece) * scale * live scale,
// the last of which the lanes find.
struct Operand {
  struct Piece {
    graph::NodeId node = 0;
    int32_t zero_point = 0;
  };
  std::vector<Piece> pieces;
  Encoding encoding;
  std::optional<graph::NodeId> live_scales;
};

// Methods take the ids of old nodes, unless they add a node.
class Quantizer : public Structure {
 public:
  // Without `calibrated`, scales are placeholders.
  Quantizer(Structure structure, const Calibrated* calibrated);

  const StoragePlan plan;
  graph::Builder builder;
  std::map<graph::NodeId, ProductChoice> products;
  std::map<int, Operand> copies;  // of the first members of the codings that are not sole
  // Of such copies: by the old Cache, and the new node that has its rows.
  std::map<std::pair<graph::NodeId, graph::NodeId>, graph::NodeId> caches;

  void define(graph::NodeId id, const Stored& stored) { values_[id].stored = stored; }
  // Leaves the formula to be computed within its readers.
  void defer(graph::NodeId id, Formula formula) { values_[id].formula = std::move(formula); }
  // Computes the formula into the form that the storage plan gives the node.
  void store(graph::NodeId id, const Formula& formula, bool by_driver = false);

  Formula formula(graph::NodeId id) const;
  // In whatever form it has.
  Stored stored(graph::NodeId id);
  // In this form, converted if need be.
  graph::NodeId stored_as(graph::NodeId id, const std::optional<Encoding>& encoding);

  // How `tensor` is stored when it is `member` or joins it. Nothing for float32.
  std::optional<Encoding> planned_encoding(graph::NodeId member, graph::NodeId tensor);
  const Encoding& encoding_in(int coding, graph::NodeId id);
  OperandFormat format(const Read& read) const;
  bool is_calibrated() const { return calibrated_ != nullptr; }
  // Which values of `source` stop the run when they are rounded to a coding's codes.
  Stops stops_in(int coding, graph::NodeId source) const;

  // A node whose inputs are all constants becomes one.
  graph::NodeId add(graph::Op op, std::vector<graph::NodeId> inputs, TensorType type);
  // A formula that is only a node of this type gives that node.
  graph::NodeId add_map(const Formula& formula, const TensorType& type,
                        graph::LaneConversion lanes = {});
  // Rounds a formula of real values to 8 bits.
  graph::NodeId add_codes(Formula formula, const Dims& shape, const Encoding& encoding,
                          graph::LaneConversion lanes);

  // It adds dead nodes to the new graph.
  Choices choices();

 private:
  struct Value {
    std::optional<Stored> stored;
    std::optional<Formula> formula;
  };

  graph::NodeId compute(graph::NodeId id, const Formula& formula,
                        const std::optional<Encoding>& encoding, bool by_driver);

  const Calibrated* calibrated_;
  graph::LazyEvaluator evaluator_;
  std::vector<Value> values_;
  std::map<int, std::map<graph::NodeId, Encoding>> encodings_;  // by coding
};

// Makes the codings of which a node that was just defined is the first member.
void make_copies(Quantizer& quantizer, graph::NodeId id);
// Of a product: its data, or weights that vary.
Operand operand_of(Quantizer& quantizer, const Read& read);
// The real values that an operand stands for.
Formula values_of(const Operand& operand, int rank);

// Defines a Conv or a MatMul.
void quantize_product(Quantizer& quantizer, graph::NodeId id);

}  // namespace systola::quantize
