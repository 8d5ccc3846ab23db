#include "compiler/onnx/node_order.h"

#include <algorithm>
#include <queue>
#include <set>

#include "core/text.h"

namespace systola::onnx_import {
namespace {

constexpr int kNoNode = -1;

// For each tensor, the index of the node that computes it.
using Producers = std::map<std::string, int>;

Producers find_producers(const OnnxModel::File& file) {
  Producers producers;
  const auto define = [&](const std::string& name, int node) {
    if (!producers.emplace(name, node).second) refuse("tensor '{}' is defined twice", name);
  };
  for (const auto& [name, tensor] : file.initializers) define(name, kNoNode);
  for (const ValueInfo& input : file.inputs) define(input.name, kNoNode);
  for (int i = 0; i < std::ssize(file.nodes); ++i) {
    for (const std::string& output : file.nodes[i].outputs) {
      if (!output.empty()) define(output, i);
    }
  }
  return producers;
}

std::vector<int> predecessors(const OnnxNode& node, const Producers& producers) {
  std::vector<int> found;
  for (const std::string& input : node.inputs) {
    if (input.empty()) continue;
    const auto producer = producers.find(input);
    if (producer == producers.end()) {
      refuse("node '{}' reads '{}', which nothing defines", node.name, input);
    }
    if (producer->second != kNoNode) found.push_back(producer->second);
  }
  return found;
}

// A node that still waits may only lie behind a cycle, so walk back until one repeats.
[[noreturn]] void refuse_cycle(const OnnxModel::File& file, const Producers& producers,
                               const std::vector<int>& waiting) {
  const auto waits = [&](int node) { return waiting[node] > 0; };
  int node = 0;
  while (!waits(node)) ++node;
  for (std::set<int> seen; seen.insert(node).second;) {
    const std::vector<int> before = predecessors(file.nodes[node], producers);
    node = *std::ranges::find_if(before, waits);
  }
  refuse("the graph has a cycle through node '{}'", file.nodes[node].name);
}

}  // namespace

void tidy(OnnxNode& node) {
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  if (node.name.empty()) node.name = node.op + (node.outputs.empty() ? "" : ":" + node.outputs[0]);
}

void sort_nodes(OnnxModel::File& file) {
  const Producers producers = find_producers(file);
  if (file.outputs.empty()) refuse("the model has no outputs");
  for (const ValueInfo& output : file.outputs) {
    if (!producers.contains(output.name)) refuse("nothing defines the output '{}'", output.name);
  }
  std::vector<int> waiting(file.nodes.size());
  std::vector<std::vector<int>> readers(file.nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int i = 0; i < std::ssize(file.nodes); ++i) {
    for (const int producer : predecessors(file.nodes[i], producers)) {
      readers[producer].push_back(i);
      ++waiting[i];
    }
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<OnnxNode> sorted;
  while (!ready.empty()) {
    const int node = ready.top();
    ready.pop();
    sorted.push_back(std::move(file.nodes[node]));
    for (const int reader : readers[node]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (sorted.size() < file.nodes.size()) refuse_cycle(file, producers, waiting);
  file.nodes = std::move(sorted);
}

std::vector<const OnnxNode*> needed_nodes(const OnnxModel::File& file,
                                          const std::vector<std::string>& tensors) {
  const Producers producers = find_producers(file);
  std::vector<bool> needed(file.nodes.size(), tensors.empty());
  for (const std::string& name : tensors) {
    const auto producer = producers.find(name);
    if (producer == producers.end()) {
      std::vector<std::string> known;
      for (const auto& [other, node] : producers) known.push_back(other);
      refuse("the model has no tensor '{}'{}", name, suggestion(name, known));
    }
    if (producer->second != kNoNode) needed[producer->second] = true;
  }
  std::vector<const OnnxNode*> nodes;
  for (int64_t i = std::ssize(file.nodes) - 1; i >= 0; --i) {
    if (!needed[i]) continue;
    nodes.push_back(&file.nodes[i]);
    for (const int producer : predecessors(file.nodes[i], producers)) needed[producer] = true;
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace systola::onnx_import
