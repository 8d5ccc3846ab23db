#include "runtime/formats/plan_bytes.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "isa/program/program.h"
#include "runtime/formats/graph_bytes.h"

namespace systola::runtime {
namespace {

using namespace loops;

void write_ports(ByteWriter& out, const std::vector<PlanPort>& ports) {
  out.count(ports.size());
  for (const PlanPort& port : ports) {
    out.text(port.name);
    write_dtype(out, port.type.dtype);
    out.numbers(port.type.shape);
  }
}

int64_t read_size(ByteReader& in, std::string_view what) {
  const auto size = in.get<int64_t>();
  if (size < 0) refuse("it has {} {}", size, what);
  return size;
}

std::vector<PlanPort> read_ports(ByteReader& in) {
  std::vector<PlanPort> ports;
  for (size_t left = in.count(); left > 0; --left) {
    const PlanPort& port =
        ports.emplace_back(PlanPort{std::string(in.text()), {read_dtype(in), in.numbers()}});
    if (std::ranges::any_of(port.type.shape, [](int64_t size) { return size < 0; })) {
      refuse("'{}' has a negative size", port.name);
    }
    port.type.size_bytes();  // refuses one that overflows
  }
  return ports;
}

// As a graph of that one node, so that reading it also verifies it.
void write_external(ByteWriter& out, const External& external) {
  const auto* map = external.node.as<graph::Map>();
  const auto* reduce = external.node.as<graph::Reduce>();
  if ((map != nullptr && map->lanes) || (reduce != nullptr && reduce->lanes)) {
    refuse("{} is quantised and has no code, so no file can hold it", describe(external.node));
  }
  graph::Graph graph;
  for (const TensorType& type : external.operands) {
    graph.inputs.push_back({"", type.dtype, graph.size()});
    graph.nodes.push_back({.op = graph::Input{}, .type = type});
  }
  std::vector<graph::NodeId>& inputs = graph.nodes.emplace_back(external.node).inputs;
  inputs.resize(external.operands.size());
  std::iota(inputs.begin(), inputs.end(), 0);
  write_graph(out, graph, true);
}

External read_external(ByteReader& in) {
  const graph::Graph graph = read_graph(in, true);
  if (graph.nodes.empty() || graph.nodes.back().is<graph::Input>()) refuse("it has no primitive");
  External external{graph.nodes.back()};
  for (const graph::NodeId id : external.node.inputs) external.operands.push_back(graph[id].type);
  return external;
}

void write_launch(ByteWriter& out, const Launch& launch) {
  out.text(launch.name);
  out.text(launch.kind);
  out.text(launch.symbol);
  out.put(launch.tasks);
  out.count(launch.arguments.size());
  for (const Address& address : launch.arguments) {
    out.put(address.region);
    out.put(address.port);
    out.put(address.offset_bytes);
  }
  out.put(launch.model_macs);
  out.put(launch.executed_macs);
  out.put(launch.bytes);
  out.text(launch.fault_before);
  out.text(launch.fault_after);
  out.flag(launch.external.has_value());
  if (launch.external) write_external(out, *launch.external);
}

std::vector<Address> read_arguments(ByteReader& in) {
  std::vector<Address> arguments;
  for (size_t left = in.count(); left > 0; --left) {
    arguments.push_back({in.get<Region>(), in.get<int32_t>(), in.get<int64_t>()});
  }
  return arguments;
}

Launch read_launch(ByteReader& in) {
  return {.name = std::string(in.text()),
          .kind = std::string(in.text()),
          .symbol = std::string(in.text()),
          .tasks = read_size(in, "tasks"),
          .arguments = read_arguments(in),
          .model_macs = read_size(in, "MACs"),
          .executed_macs = read_size(in, "MACs"),
          .bytes = read_size(in, "bytes"),
          .fault_before = std::string(in.text()),
          .fault_after = std::string(in.text()),
          .external = in.flag() ? std::optional(read_external(in)) : std::nullopt};
}

int64_t region_bytes(const Plan& plan, const Address& address) {
  const auto of_port = [&](const std::vector<PlanPort>& ports, std::string_view side) {
    if (address.port < 0 || address.port >= std::ssize(ports)) {
      refuse("there is no {} {}", side, address.port);
    }
    return ports[address.port].type.size_bytes();
  };
  switch (address.region) {
    case Region::input: return of_port(plan.inputs, "input");
    case Region::output: return of_port(plan.outputs, "output");
    case Region::weights: return plan.weights.size_bytes();
    case Region::arena: return plan.arena_bytes;
  }
  refuse("there is no region {} of memory", static_cast<int>(address.region));
}

// How far generated code reads from an address is known only to that code.
void check_arguments(const Plan& plan, const Launch& launch) {
  Dims sizes(launch.arguments.size());
  if (launch.external) {
    const auto& [node, operands] = *launch.external;
    if (sizes.size() != operands.size() + 1) {
      refuse("it has {} arguments for {} operands", sizes.size(), operands.size());
    }
    std::ranges::transform(operands, sizes.begin(), &TensorType::size_bytes);
    sizes.back() = node.type.size_bytes();
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Address& address = launch.arguments[i];
    const int64_t bytes = region_bytes(plan, address);
    if (address.offset_bytes < 0 || address.offset_bytes > bytes - sizes[i]) {
      refuse("argument {} is out of bounds, at byte {} of {}", i, address.offset_bytes, bytes);
    }
  }
}

}  // namespace

void write_plan(ByteWriter& out, const Plan& plan) {
  write_ports(out, plan.inputs);
  write_ports(out, plan.outputs);
  out.put(plan.arena_bytes);
  out.put(plan.scratch_bytes);
  out.count(plan.launches.size());
  for (const Launch& launch : plan.launches) write_launch(out, launch);
  out.text({reinterpret_cast<const char*>(plan.weights.data()),
            static_cast<size_t>(plan.weights.size_bytes())});
  if (plan.settings.empty() && plan.origin.empty()) return;
  std::vector<loops::PlanPort> ports;
  for (const auto& [name, value] : plan.settings) ports.push_back({name, value.type()});
  write_ports(out, ports);
  for (const auto& [name, value] : plan.settings)
    out.append(
        {reinterpret_cast<const char*>(value.data()), static_cast<size_t>(value.size_bytes())});
  if (!plan.origin.empty()) out.text(plan.origin);
}

Plan read_plan(ByteReader& in) {
  Plan plan{.inputs = read_ports(in),
            .outputs = read_ports(in),
            .arena_bytes = read_size(in, "bytes of arena"),
            .scratch_bytes = read_size(in, "bytes of scratch memory")};
  for (size_t i = 0, count = in.count(); i < count; ++i) {
    plan.launches.push_back(within(fmt::format("launch {}", i), [&] { return read_launch(in); }));
  }
  const std::string_view weights = in.text();
  plan.weights = Tensor::uninitialized(DType::u8, {std::ssize(weights)});
  std::ranges::copy(weights, reinterpret_cast<char*>(plan.weights.data()));
  for (const auto& [name, type] : in.done() ? std::vector<loops::PlanPort>() : read_ports(in))
    plan.settings[name] = isa::contents_of(type, in.take(type.size_bytes())).get();
  if (!in.done()) plan.origin = in.text();
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    within(fmt::format("launch {}", i), [&] { check_arguments(plan, plan.launches[i]); });
  }
  return plan;
}

int64_t plan_macs(const Plan& plan) {
  int64_t total = 0;
  for (const Launch& launch : plan.launches) total = checked_add(total, launch.model_macs);
  return total;
}

}  // namespace systola::runtime
