// A plan of launches as bytes, which is how a program file holds one.
#pragma once

#include "compiler/loops/plan.h"
#include "core/io/byte_stream.h"

namespace systola::runtime {

// It comes last in a file, and ends in its settings if it has any.
void write_plan(ByteWriter& out, const loops::Plan& plan);
// Refuses bytes that are no plan, or a plan with an address out of bounds.
loops::Plan read_plan(ByteReader& in);

// The model's own work.
int64_t plan_macs(const loops::Plan& plan);

}  // namespace systola::runtime
