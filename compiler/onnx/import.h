// Reads an ONNX file and decomposes it into the graph IR.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/flow.h"

namespace systola::onnx_import {

struct NarrowType;

// An input or output as the file declares it.
struct ValueInfo {
  struct Dim {
    std::optional<int64_t> size;  // absent if open
    std::string name;             // may be empty
  };
  std::string name;
  std::optional<DType> dtype;            // absent for a type that we do not have
  std::optional<std::vector<Dim>> dims;  // absent if even the rank is open
  const NarrowType* narrow = nullptr;    // the file's own type, if `dtype` only holds its values

  static ValueInfo of(std::string name, const TensorType& type);
  bool is_settled() const;  // no size is open
  // "float32[batch x 3 x 224 x 224]"
  std::string type_text() const;
};

struct Unsupported {
  std::string node;
  std::string op;
  std::string reason;
};

struct ImportOptions {
  // An input's shape comes from `shapes`, else from the declaration with `dims` for its named
  // dimensions. An open first dimension is then 1, and any other is refused.
  std::map<std::string, Dims> shapes;
  std::map<std::string, int64_t> dims;
  // Read only where an input decides a shape or an attribute. Such an input becomes a constant,
  // and is not among the graph's ports.
  std::map<std::string, Tensor> values;
  // Seeded weights stand in for those whose file is absent.
  bool random_weights = false;
  // If any, these tensors replace the model's outputs, and only the nodes they need are imported.
  std::vector<std::string> fetch;
  // Refuses a damaged weight file now, rather than when its values are first needed.
  bool check_weights = false;
  // False for a graph that will be quantised, which loses far more than such a Cast.
  bool rounds_to_bfloat16 = true;
  // For each input that is a stream's state, the output that is its next value.
  std::map<std::string, std::string> states;
  // Weights that become inputs which drift, after the model's own and under their own names.
  std::vector<std::string> trainable;
};

// What `inspect` shows: as much as can be imported, and everything that cannot.
struct Survey {
  std::optional<graph::Flow> flow;  // absent if anything is unsupported, or a shape is open
  std::vector<Unsupported> unsupported;
  std::string problem;        // why there is no flow, if not for `unsupported`
  bool needs_inputs = false;  // the problem is a shape or a value that a run's inputs would give
};

// A parsed file. Copies share it. Weights are read only when a graph's constant is asked for.
class OnnxModel {
 public:
  struct File;

  static OnnxModel load(const std::filesystem::path& path);
  // `name` is for messages. With no folder to look in, external weights are refused.
  static OnnxModel parse(std::string_view bytes, const std::string& name);
  // Its nodes may be in any order.
  static OnnxModel of(File file);

  const File& file() const { return *file_; }
  // For messages.
  std::string name() const;
  // Without the initializers that old models list as inputs.
  std::vector<ValueInfo> inputs() const;
  std::vector<ValueInfo> outputs() const;
  int64_t opset() const;
  std::map<std::string, int64_t> operator_counts() const;
  // External weight files that the model names and that are not there.
  std::vector<std::string> absent_weight_files() const;

  // Refuses with every unsupported node at once.
  graph::Flow import_flow(const ImportOptions& options) const;
  // It also refuses a branch or a loop that the data decides.
  graph::Graph import(const ImportOptions& options) const;
  Survey survey(const ImportOptions& options) const;

 private:
  std::shared_ptr<const File> file_;
};

// Reads a `.pb` file that holds one TensorProto.
Tensor read_tensor_proto(const std::filesystem::path& path);

}  // namespace systola::onnx_import
