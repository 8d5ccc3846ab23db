// An unquantised graph as bytes, which is how a program file holds a host stage.
#pragma once

#include "compiler/graph/graph.h"
#include "isa/byte_stream.h"

namespace systola::runtime {

// Without `with_constants`, constants have types but no contents, and no weight is read.
void write_graph(isa::ByteWriter& out, const graph::Graph& graph, bool with_constants);
// Refuses bytes that are not a valid graph.
graph::Graph read_graph(isa::ByteReader& in, bool with_constants);

void write_dtype(isa::ByteWriter& out, DType type);
DType read_dtype(isa::ByteReader& in);

}  // namespace systola::runtime
