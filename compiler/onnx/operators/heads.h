// What the attention operators share. Heads are [batch, heads, sequence, head size].
#pragma once

#include "compiler/onnx/context.h"

namespace systola::onnx_import {

// From [batch, sequence, heads * head size], and back.
NodeId split_heads(Context& c, NodeId x, int64_t heads);
NodeId join_heads(Context& c, NodeId y);
// Each head of keys or values serves a group of neighbouring query heads.
NodeId share_heads(Context& c, NodeId x, int64_t query_heads);
// Scores under the node's `scale` and `softcap`, before and after the cap.
Nodes attention_scores(Context& c, NodeId queries, NodeId keys);
// Minus infinity where `allowed` is false.
NodeId keep_scores(Context& c, NodeId allowed, NodeId scores);
// As [queries, keys]: whether a key is no later than the query, of which the first is at `past`.
NodeId causal_mask(Context& c, int64_t queries, int64_t keys, int64_t past);
// Rotates as many pairs of each head as the tables, [batch, sequence, pairs], have angles for.
NodeId rotate_heads(Context& c, NodeId x, NodeId cosines, NodeId sines, bool interleaved);

}  // namespace systola::onnx_import
