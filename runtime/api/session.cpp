// The API's sessions: which program serves a call, when it is compiled, and what stays in memory.
#include <algorithm>
#include <atomic>
#include <list>

#include "compiler/graph/length_outputs.h"
#include "core/text.h"
#include "runtime/api/binding.h"
#include "runtime/api/compiled.h"
#include "runtime/api/internals.h"
#include "runtime/api/option_files.h"
#include "runtime/update/update.h"

namespace systola_v1 {
namespace {

using namespace systola::api;
using systola::refuse;
namespace runtime = systola::runtime;

// Each holds its own weights, so a stream of new shapes must not keep them all.
constexpr size_t kMostLaterPrograms = 8;

// In the order of `names`, which the result holds unless it is timing-only.
Result pick(Result all, const std::vector<std::string>& names) {
  if (names.empty() || all.outputs.empty()) return all;
  Result chosen{.names = names, .figures = std::move(all.figures)};
  for (const std::string& name : names) chosen.outputs.push_back(all.at(name));
  return chosen;
}

}  // namespace

class Session::State {
 public:
  // With `earlier`, that program takes the model's weights.
  State(const Model& model, const SessionOptions& options, const Compiled* earlier = nullptr)
      : inputs(published(
            runtime::without_states(Internals::of(model).source->inputs(), options.state))),
        outputs(published(
            runtime::without_states(Internals::of(model).source->outputs(), options.state))),
        source_(Internals::of(model).source),
        held_(Internals::of(model).source),
        file_(Internals::of(model).file),
        name_(held_->name),
        is_program_(held_->model() == nullptr),
        declared_(runtime::without_states(held_->inputs(), options.state)),
        settings_(held_->settings()),
        options_(bind_options(options, *held_)),
        option_files_(options_),
        fetch_(options.fetch),
        kernels_(options.kernels),
        asked_(options) {
    if (!fetch_.empty()) outputs = fetched_ports(model);
    const systola::onnx_import::ImportOptions import{
        .shapes = options_.import.shapes,
        .dims = options_.import.dims,
        .random_weights = options_.import.random_weights,
        .fetch = fetch_,
        .states = options.state};
    systola::onnx_import::Survey survey;
    if (!is_program_) survey = held_->model()->survey(import);
    const bool must_wait = survey.needs_inputs || (survey.flow && calibrates_on_inputs());
    keeps_source_ = !file_ && (survey.needs_inputs || !settings_.empty() ||
                               !std::ranges::all_of(runtime::with_sizes(declared_, import),
                                                    &runtime::ValueInfo::is_settled));
    survey = {};
    if (earlier != nullptr) {
      keeps_source_ = !file_;
      compile(earlier->request(), kept_of(earlier->workload()));
    } else if (must_wait) {
      check_target(resolve(options_));
    } else {
      compile({fetch_});
    }
  }

  Result run(const Inputs& values, const std::vector<std::string>& tensors,
             const Observer& observer) {
    std::vector<runtime::ValueInfo> declared = declared_;
    for (const auto& [name, value] : settings_) {
      if (values.contains(name)) declared.push_back(runtime::ValueInfo::of(name, value.type()));
    }
    Request request{fetch_for(tensors), bind_inputs(values, declared, options_)};
    std::erase_if(request.given, [&](const runtime::GivenTensor& given) {
      return settings_.contains(given.input) && settings_.at(given.input) == given.value;
    });
    while (true) {
      std::shared_ptr<const Compiled> program = find(request);
      if (!program) program = compile(request);
      try {
        return pick(program->run(request, observer), tensors);
      } catch (const systola::graph::PastBound& past) {
        using systola::graph::BoundOutput;
        if (is_program_ || options_.import.dims.contains(BoundOutput::kDimension)) throw;
        request.bound = BoundOutput::room_for(std::min<int64_t>(past.size, INT32_MAX));
      }
    }
  }

  void reset() {
    const std::lock_guard turn(compile_mutex_);
    if (stream_) stream_->reset();
  }

  // Programs for other shapes and tensors are compiled again when they are needed.
  std::shared_ptr<State> updated(const Model& weights, const UpdateOptions& update) {
    if (asked_.timing_only) refuse("a timing-only session has no weights");
    const std::lock_guard turn(compile_mutex_);
    if (is_program_) {
      const Model program = Model::from_bytes(first_->workload().backend().program_bytes(), name_);
      SessionOptions options = asked_;
      options.settings.clear();  // the bytes have them
      return std::make_shared<State>(
          Model::from_bytes(update_program(program, weights, update), name_), options);
    }
    if (Internals::of(weights).source->model() == nullptr)
      refuse("the new weights must be in an ONNX model");
    return std::make_shared<State>(weights, with_samples(asked_, update), first_.get());
  }

  const std::vector<Port> inputs;
  std::vector<Port> outputs;

 private:
  bool calibrates_on_inputs() const {
    return (is_npu(options_.device) || options_.quantized) && !options_.run.timing_only &&
           !options_.quantization.has_calibration();
  }

  std::vector<Port> fetched_ports(const Model& model) const {
    std::vector<Port> ports;
    for (const std::string& name : fetch_) {
      const auto declared = std::ranges::find(model.outputs(), name, &Port::name);
      ports.push_back(declared == model.outputs().end() ? Port{name} : *declared);
    }
    return ports;
  }

  // Which program runs, and so its figures, never depends on what has been compiled before.
  std::vector<std::string> fetch_for(const std::vector<std::string>& tensors) const {
    const auto other = std::ranges::find_if(tensors, [&](const std::string& name) {
      return std::ranges::count(outputs, name, &Port::name) == 0;
    });
    if (other == tensors.end()) return fetch_;
    if (is_program_) {
      std::vector<std::string> names;
      std::ranges::transform(outputs, std::back_inserter(names), &Port::name);
      refuse("{}: it is a compiled program, which gives only {}; '{}' needs the model", name_,
             systola::join(names), *other);
    }
    std::vector<std::string> names = tensors;
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  std::shared_ptr<const Compiled> find(const Request& request) {
    const std::lock_guard lock(programs_mutex_);
    if (first_ && first_->serves(request)) return first_;
    const auto found =
        std::ranges::find_if(later_, [&](const auto& program) { return program->serves(request); });
    if (found == later_.end()) return nullptr;
    later_.splice(later_.begin(), later_, found);
    return later_.front();
  }

  // Calls whose programs exist go on meanwhile.
  std::shared_ptr<const Compiled> compile(const Request& request,
                                          std::shared_ptr<const runtime::Kept> kept = nullptr) {
    const std::lock_guard turn(compile_mutex_);
    if (auto program = find(request)) return program;
    option_files_.refuse_changes(options_);
    runtime::GivenOptions options = options_;
    options.kept = std::move(kept);
    auto program = std::make_shared<const Compiled>(*source(), options, request, kernels_);
    if (stream_) {
      refuse(
          "{}: a stream's state belongs to one program, but this call has other shapes, settings "
          "or outputs; open another session",
          name_);
    }
    if (program->is_stream()) stream_ = program;
    std::shared_ptr<const Compiled> evicted;
    {
      const std::lock_guard lock(programs_mutex_);
      if (!first_ && request.fetch == fetch_) {
        first_ = program;
      } else {
        later_.push_front(program);
      }
      if (later_.size() > kMostLaterPrograms) {
        evicted = std::move(later_.back());
        later_.pop_back();
      }
    }
    if (first_ && !keeps_source_) held_.reset();
    release_free_memory();
    return program;
  }

  std::shared_ptr<const runtime::Source> source() const {
    if (auto alive = source_.lock()) return alive;
    const auto require = [&](bool holds, std::string_view cause) {
      if (holds) return;
      refuse(
          "{}: this call needs another program, but the model {}; keep the Model, or name the "
          "tensors and shapes in the session's options",
          name_, cause);
    };
    require(file_.has_value(), "has been dropped");
    require(stamp_of(file_->path) == *file_, "has been dropped, and its file has changed");
    return std::make_shared<const runtime::Source>(runtime::Source::load(file_->path));
  }

  const std::weak_ptr<const runtime::Source> source_;
  // Until the first program is compiled, or for good if later ones are likely and need it.
  std::shared_ptr<const runtime::Source> held_;
  bool keeps_source_ = false;
  const std::optional<FileStamp> file_;
  const std::string name_;
  const bool is_program_;
  const std::vector<runtime::ValueInfo> declared_;
  const systola::InputValues settings_;
  const runtime::GivenOptions options_;
  const OptionFiles option_files_;
  const std::vector<std::string> fetch_;
  const HandWritten::Provider kernels_;
  const SessionOptions asked_;

  std::mutex compile_mutex_;
  std::mutex programs_mutex_;
  std::shared_ptr<const Compiled> first_;   // for the session's own outputs; it is never dropped
  std::shared_ptr<const Compiled> stream_;  // the only one, if it has a state
  std::list<std::shared_ptr<const Compiled>> later_;  // the most recently used first
};

// Calls that have begun end on the weights that they began with.
struct Session::Holder {
  explicit Holder(std::shared_ptr<State> first)
      : inputs(first->inputs), outputs(first->outputs), state(std::move(first)) {}

  const std::vector<Port> inputs;
  const std::vector<Port> outputs;
  std::atomic<std::shared_ptr<State>> state;
};

Session::Session(const Model& model, const SessionOptions& options)
    : holder_(std::make_shared<Holder>(
          guarded([&] { return std::make_shared<State>(model, options); }))) {}

const std::vector<Port>& Session::inputs() const {
  return holder_->inputs;
}

const std::vector<Port>& Session::outputs() const {
  return holder_->outputs;
}

void Session::update(const Model& weights, const UpdateOptions& options) const {
  holder_->state = guarded([&] { return holder_->state.load()->updated(weights, options); });
}

Result Session::run(const Inputs& inputs, const std::vector<std::string>& tensors) const {
  return Internals::run(*this, inputs, tensors, {});
}

void Session::reset() const {
  holder_->state.load()->reset();
}

Result Internals::run(const Session& session, const Inputs& inputs,
                      const std::vector<std::string>& tensors, const Observer& observer) {
  return guarded([&] { return session.holder_->state.load()->run(inputs, tensors, observer); });
}

}  // namespace systola_v1
