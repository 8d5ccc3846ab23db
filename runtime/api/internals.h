// What lies behind the public classes, and conversions between their types and the library's own.
#pragma once

#include <systola/systola.h>

#include <system_error>

#include "runtime/source.h"

namespace systola::runtime {
class Workload;
struct RunResult;
struct OpenDecoder;
struct Generation;
struct Options;
struct Training;
}  // namespace systola::runtime

namespace systola::api {

namespace v1 = systola_v1;

// Sees all that the library knows of one inference, for the Python package's figures and reports.
using Observer = std::function<void(const runtime::Workload&, const runtime::RunResult&)>;
using GenerationObserver = std::function<void(const runtime::OpenDecoder&,
                                              const runtime::Generation&, const runtime::Options&)>;

using TrainingObserver = std::function<void(const runtime::Training&)>;

// A file as it was when a model was read from it.
struct FileStamp {
  std::filesystem::path path;
  uintmax_t size_bytes = 0;
  std::filesystem::file_time_type written;

  bool operator==(const FileStamp&) const = default;
};
FileStamp stamp_of(const std::filesystem::path& file);

DType internal(v1::ElementType type);
v1::ElementType published(DType type);
ImageOptions internal(const v1::ImageOptions& options);
std::vector<v1::Port> published(const std::vector<runtime::ValueInfo>& ports);

// Returns freed memory to the system: the C library would keep most of a dropped model's.
void release_free_memory();

// Runs `f`, and turns the library's failures into the public ones.
template <class F>
decltype(auto) guarded(F&& f) {
  try {
    return f();
  } catch (const InputError& error) {
    throw v1::InputError(error.what());
  } catch (const ProgramFault& error) {
    throw v1::ProgramFault(error.what());
  } catch (const InternalError& error) {
    throw v1::InternalError(error.what());
  }
}

}  // namespace systola::api

namespace systola_v1 {

struct Tensor::State {
  systola::Tensor value;
};

struct Image::State {
  std::string name;
  std::string bytes;
  systola::ImageOptions options;
};

struct Model::State {
  std::shared_ptr<const systola::runtime::Source> source;
  std::optional<systola::api::FileStamp> file;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Internals {
  static const systola::Tensor& of(const Tensor& tensor) { return tensor.state_->value; }
  static const auto& of(const Image& image) { return *image.state_; }
  static const auto& of(const Model& model) { return *model.state_; }

  static Result run(const Session& session, const Inputs& inputs,
                    const std::vector<std::string>& tensors,
                    const systola::api::Observer& observer);
  static Generation generate(const Generator& generator, const Tokens& prompt,
                             const GenerateOptions& options,
                             const systola::api::GenerationObserver& observer);
  static Generation score(const Generator& generator, const std::vector<Tokens>& rows,
                          const systola::api::GenerationObserver& observer);
  // Without labels, it only times a step.
  static Training train(const std::filesystem::path& model, const Inputs& inputs,
                        const std::optional<Tensor>& labels, const std::filesystem::path& output,
                        const TrainOptions& options, SessionOptions device,
                        const systola::api::TrainingObserver& observer);
  static Tensor tensor(systola::Tensor value);
  static Model model(systola::runtime::Source source,
                     std::optional<systola::api::FileStamp> file = {});
};

}  // namespace systola_v1
