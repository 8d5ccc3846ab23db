// A graph as bytes: how a program file holds a host stage, and how a model reaches a sweep's
// workers.
#pragma once

#include "compiler/graph/flow.h"
#include "core/io/byte_stream.h"

namespace systola::runtime {

// Of an unquantised graph. Without `with_constants`, constants have types but no contents, and no
// weight is read.
void write_graph(ByteWriter& out, const graph::Graph& graph, bool with_constants);
// Refuses bytes that are not a valid graph.
graph::Graph read_graph(ByteReader& in, bool with_constants);

// Any graph, with all that the NPU's timing depends on: of the constants' contents, only indices.
// No file has this form, and so it may change.
void write_timed_graph(ByteWriter& out, const graph::Graph& graph);
graph::Graph read_timed_graph(ByteReader& in);

// One node in that form.
std::string node_bytes(const graph::Node& node);

void write_dtype(ByteWriter& out, DType type);
DType read_dtype(ByteReader& in);

void write_jump(ByteWriter& out, const graph::Jump& jump);
graph::Jump read_jump(ByteReader& in);

}  // namespace systola::runtime
