// The kernels that depend on the order along an axis: Scan and Sort.
#pragma once

#include "compiler/loops/back_end.h"

namespace systola::loops {

void add_scan(BackEnd& back_end, const graph::Node& node, const Value& input, const Value& result);
void add_sort(BackEnd& back_end, const graph::Node& node, const Value& keys, const Value& result);

}  // namespace systola::loops
