// Notes the block that each node of a graph is built in, and then cuts the graph into those.
#pragma once

#include <map>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/graph/flow.h"

namespace systola::onnx_import {

class Blocks {
 public:
  // It must outlive this.
  explicit Blocks(graph::Builder& builder) : builder_(builder), blocks_(1) {}

  int64_t count() const { return std::ssize(blocks_); }
  // Nodes go to a new block from now on. Gives its number.
  int64_t begin(bool on_host);
  // Or to an earlier one.
  void reopen(int64_t block);
  // Forgets all but so many blocks. Nothing may read their nodes afterwards.
  void keep_first(int64_t count);

  // A value that blocks assign. Whoever reads it gets the latest.
  graph::NodeId variable(const TensorType& type);
  // Both take effect when the open block ends, which must be one of the host.
  void assign(graph::NodeId variable, graph::NodeId value);
  void jump(std::optional<graph::NodeId> condition, graph::Jump jump);

  // `whole` is the builder's finished graph.
  graph::Flow cut(graph::Graph whole);

 private:
  class Cutter;
  struct Open {
    bool on_host = false;
    std::optional<graph::Jump> jump;
    std::vector<graph::Port> outputs;
  };

  graph::Builder& builder_;
  std::vector<Open> blocks_;
  int64_t open_ = 0;
  std::vector<int64_t> homes_;  // by node, up to the open block's first
  std::map<graph::NodeId, std::string> variables_;
};

}  // namespace systola::onnx_import
