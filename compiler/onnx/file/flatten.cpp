#include "compiler/onnx/file/flatten.h"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <map>
#include <optional>
#include <set>

#include "core/error.h"

namespace systola::onnx_import {
namespace {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr int kDeepestNesting = 64;
// Functions that each call the next twice would otherwise fill any memory.
constexpr int64_t kMostInlinedBytes = int64_t{1} << 31;
constexpr int64_t kNodeBytes = 4096;

// Fields that are newer than the ONNX headers that we may be built with.
constexpr int kNodeOverloadField = 8;
constexpr int kFunctionDefaultsField = 11;
constexpr int kFunctionOverloadField = 13;

std::vector<std::string> field_bytes(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED) {
      values.emplace_back(field.length_delimited());
    }
  }
  return values;
}

std::string overload(const google::protobuf::MessageLite& message, int number) {
  const std::vector<std::string> values = field_bytes(message, number);
  return values.empty() ? "" : values.back();
}

void check_depth(int depth) {
  if (depth > kDeepestNesting) {
    refuse("subgraphs are nested too deeply; the limit is {}", kDeepestNesting);
  }
}

void check_subgraphs(const NodeProtos& nodes, int depth) {
  check_depth(depth);
  for (const onnx::NodeProto& node : nodes) {
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) check_subgraphs(attribute.g().node(), depth + 1);
      for (const onnx::GraphProto& graph : attribute.graphs()) {
        check_subgraphs(graph.node(), depth + 1);
      }
    }
  }
}

// A call of a function, or the model's own graph.
struct Call {
  std::map<std::string, onnx::AttributeProto> attributes;
  std::optional<int64_t> opset;
  std::string path;  // of the calls that lead here
};

struct Scope {
  const Call& call;
  const Scope* outer = nullptr;  // of a subgraph, which sees the names around it
  int depth = 0;
  std::map<std::string, std::string> names;

  std::string renamed(const std::string& name) const {
    const auto found = names.find(name);
    if (found != names.end()) return found->second;
    return outer == nullptr ? name : outer->renamed(name);
  }
};

class Flattener {
 public:
  explicit Flattener(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions()) {
      functions_[{function.domain(), function.name()}][overload(function, kFunctionOverloadField)] =
          &function;
    }
    for (const auto& input : model.graph().input()) taken_.insert(input.name());
    for (const auto& tensor : model.graph().initializer()) taken_.insert(tensor.name());
    for (const auto& sparse : model.graph().sparse_initializer())
      taken_.insert(sparse.values().name());
    for (const auto& node : model.graph().node()) {
      taken_.insert(node.output().begin(), node.output().end());
    }
  }

  void flatten(NodeProtos& nodes, const Scope& scope) {
    NodeProtos flat;
    append(nodes, scope, flat);
    nodes.Swap(&flat);
  }

 private:
  std::string fresh(const std::string& wanted) {
    std::string name = wanted;
    while (!taken_.insert(name).second) name = fmt::format("{}_{}", wanted, ++renamings_);
    return name;
  }

  // A long name is repeated in all that its function holds.
  std::string charged(std::string name, const Scope& scope) {
    if (scope.depth > 0) charge(std::ssize(name));
    return name;
  }

  // Gives a tensor of the scope a name that no other has.
  const std::string& define(const std::string& name, Scope& scope) {
    return scope.names[name] = charged(fresh(scope.call.path + name), scope);
  }

  void rename(onnx::NodeProto& node, const Scope& scope) {
    for (std::string& name : *node.mutable_input()) name = charged(scope.renamed(name), scope);
    for (std::string& name : *node.mutable_output()) name = charged(scope.renamed(name), scope);
    if (!node.name().empty()) node.set_name(charged(scope.call.path + node.name(), scope));
  }

  // Empties `nodes`.
  void append(NodeProtos& nodes, const Scope& scope, NodeProtos& flat) {
    for (onnx::NodeProto& node : nodes) {
      rename(node, scope);
      resolve_attributes(node, scope);
      if (const onnx::FunctionProto* function = callee(node)) {
        inline_call(node, *function, scope.depth + 1, flat);
        continue;
      }
      if (scope.call.opset) {
        onnx::AttributeProto& opset = *node.add_attribute();
        opset.set_name(kOpsetAttribute);
        opset.set_type(onnx::AttributeProto::INT);
        opset.set_i(*scope.call.opset);
      }
      flat.Add()->Swap(&node);
    }
  }

  void resolve_attributes(onnx::NodeProto& node, const Scope& scope) {
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> given;
    given.Swap(node.mutable_attribute());
    for (onnx::AttributeProto& attribute : given) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g()) flatten_subgraph(*attribute.mutable_g(), scope);
        node.add_attribute()->Swap(&attribute);
      } else if (const auto found = scope.call.attributes.find(attribute.ref_attr_name());
                 found != scope.call.attributes.end()) {
        charge(static_cast<int64_t>(found->second.ByteSizeLong()));
        (*node.add_attribute() = found->second).set_name(attribute.name());
      }
    }
  }

  void flatten_subgraph(onnx::GraphProto& graph, const Scope& outer) {
    Scope scope{outer.call, &outer, outer.depth + 1};
    check_depth(scope.depth);
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) {
      tensor.set_name(define(tensor.name(), scope));
    }
    for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) {
      sparse.mutable_values()->set_name(define(sparse.values().name(), scope));
    }
    for (auto& input : *graph.mutable_input()) {
      if (!scope.names.contains(input.name())) define(input.name(), scope);
      input.set_name(scope.renamed(input.name()));
    }
    for (const onnx::NodeProto& node : graph.node()) {
      for (const std::string& name : node.output()) {
        if (!name.empty()) define(name, scope);
      }
    }
    for (auto& output : *graph.mutable_output()) output.set_name(scope.renamed(output.name()));
    flatten(*graph.mutable_node(), scope);
  }

  const onnx::FunctionProto* callee(const onnx::NodeProto& node) const {
    const auto overloads = functions_.find({node.domain(), node.op_type()});
    if (overloads == functions_.end()) return nullptr;
    const auto found = overloads->second.find(overload(node, kNodeOverloadField));
    return found == overloads->second.end() ? nullptr : found->second;
  }

  void charge(int64_t bytes) {
    inlined_bytes_ += bytes;
    if (inlined_bytes_ > kMostInlinedBytes) refuse("the model's functions expand too far");
  }

  Call call_of(const onnx::NodeProto& node, const onnx::FunctionProto& function) {
    Call call{.path = (node.name().empty() ? fresh(function.name()) : node.name()) + "/"};
    for (const std::string& bytes : field_bytes(function, kFunctionDefaultsField)) {
      onnx::AttributeProto fallback;
      if (!fallback.ParseFromString(bytes)) refuse("function '{}' is damaged", function.name());
      call.attributes[fallback.name()] = fallback;
    }
    for (const auto& attribute : node.attribute()) call.attributes[attribute.name()] = attribute;
    for (const auto& opset : function.opset_import()) {
      if (is_onnx_domain(opset.domain())) call.opset = opset.version();
    }
    return call;
  }

  void inline_call(const onnx::NodeProto& call, const onnx::FunctionProto& function, int depth,
                   NodeProtos& flat) {
    if (depth > kDeepestNesting) {
      refuse("function '{}' calls itself, or is nested too deeply", function.name());
    }
    if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
      refuse("node '{}' has more inputs or outputs than function '{}'", call.name(),
             function.name());
    }
    charge(static_cast<int64_t>(function.ByteSizeLong()) + kNodeBytes * (function.node_size() + 1));
    const Call bound = call_of(call, function);
    Scope scope{.call = bound, .depth = depth};
    for (int i = 0; i < function.input_size(); ++i) {
      scope.names[function.input(i)] = i < call.input_size() ? call.input(i) : "";
    }
    NodeProtos body = function.node();
    for (int i = 0; i < call.output_size(); ++i) {
      if (call.output(i).empty() ||
          scope.names.emplace(function.output(i), call.output(i)).second) {
        continue;
      }
      // The output is also an input, or an earlier output.
      onnx::NodeProto& copy = *flat.Add();
      copy.set_op_type("Identity");
      copy.add_input(scope.renamed(function.output(i)));
      copy.add_output(call.output(i));
    }
    for (const onnx::NodeProto& node : body) {
      for (const std::string& name : node.output()) {
        if (!name.empty() && !scope.names.contains(name)) define(name, scope);
      }
    }
    append(body, scope, flat);
  }

  // By domain and name, and then by overload.
  std::map<std::pair<std::string, std::string>, std::map<std::string, const onnx::FunctionProto*>>
      functions_;
  std::set<std::string> taken_;
  int64_t renamings_ = 0;
  int64_t inlined_bytes_ = 0;
};

}  // namespace

void check_nesting(const onnx::ModelProto& model) {
  check_subgraphs(model.graph().node(), 0);
  for (const onnx::FunctionProto& function : model.functions()) check_subgraphs(function.node(), 0);
}

void flatten_scopes(onnx::ModelProto& model) {
  const Call none;
  Flattener(model).flatten(*model.mutable_graph()->mutable_node(), {none});
}

}  // namespace systola::onnx_import
