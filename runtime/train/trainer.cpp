#include "runtime/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "compiler/onnx/file/document.h"
#include "compiler/onnx/trainable.h"
#include "core/arithmetic.h"
#include "runtime/figures/stopwatch.h"
#include "runtime/streams.h"
#include "runtime/train/examples.h"
#include "runtime/train/planned_step.h"

namespace systola::runtime {
namespace {

namespace fs = std::filesystem;

// For calibration, and for the loss before and after a trial.
constexpr int64_t kProbeExamples = 64;
// Of a trial of a learning rate.
constexpr int64_t kTrialSteps = 32;
// An epoch has diverged if its loss is this many times the initial one, and at least this.
constexpr double kDivergence = 100;
constexpr double kSecondsBetweenSaves = 30;

// Earlier layers are shared by all that follows them, and bear smaller steps.
double default_rate(train::Optimizer optimizer, bool is_last_layer) {
  return (optimizer == train::Optimizer::sgd ? 1e-2 : 1e-3) * (is_last_layer ? 1 : 0.1);
}

// The order of the examples in each epoch. Its last batch is filled from its start.
class Shuffler {
 public:
  Shuffler(const Examples& examples, uint64_t seed)
      : count_(examples.count()), batch_(examples.batch()), random_(seed) {}

  int64_t steps() const { return ceil_div(count_, batch_); }
  std::span<const int64_t> batch(int64_t step) const {
    return std::span(order_).subspan(step * batch_, batch_);
  }
  // The standard library's shuffle differs between its makers; this does not.
  void shuffle() {
    order_.resize(count_);
    std::iota(order_.begin(), order_.end(), 0);
    for (int64_t i = count_ - 1; i > 0; --i) std::swap(order_[i], order_[random_() % (i + 1)]);
    for (int64_t i = 0; std::ssize(order_) % batch_ != 0; ++i) order_.push_back(order_[i]);
  }

 private:
  int64_t count_;
  int64_t batch_;
  std::mt19937_64 random_;
  Dims order_;
};

Training described(Workload workload, const PlannedStep& step, const StepChoices& choices,
                   int64_t batch) {
  Training training{.workload = std::move(workload),
                    .loss = step.objective.kind,
                    .optimizer = choices.optimizer,
                    .batch = batch};
  for (const train::Variable& variable : step.variables) {
    training.weights.emplace_back(variable.name, element_count(variable.shape));
    training.state_bytes += variable.state_type().size_bytes() * std::ssize(variable.states);
  }
  return training;
}

class Trainer {
 public:
  Trainer(const fs::path& file, const onnx_import::OnnxModel& model, PlannedStep step,
          const Examples& examples, const TrainOptions& options)
      : step_(std::move(step)),
        inputs_(outline_of(step_.graph).inputs),
        examples_(examples),
        options_(options),
        order_(examples, options.seed),
        rate_(options.learning_rate.value_or(
            default_rate(options.step.optimizer, step_.is_last_layer))),
        document_(file) {
    inputs_.resize(step_.model_inputs + 1);
    for (const train::Variable& variable : step_.variables)
      good_.push_back(variable.to_state(weights_of(model, variable.name).get()));
    order_.shuffle();
  }

  std::vector<Sample> calibration() const {
    const std::vector<Tensor> state = fresh_state();
    std::vector<Sample> samples;
    for (int64_t i = 0; i < probe_steps(); ++i) {
      Sample& sample = samples.emplace_back(inputs_of(i, rate_, 1));
      sample.insert(sample.end(), state.begin(), state.end());
    }
    return samples;
  }

  Training run(const Options& compile) {
    Training training = described(Workload(std::move(step_.graph), compile), step_, options_.step,
                                  examples_.batch());
    const std::optional<sim::Technology> technology = technology_of(compile);
    device_ = training.workload.open_device();
    training.initial_loss = trial(0, 0, training);
    if (!std::isfinite(*training.initial_loss))
      refuse("the loss is {} on this data, before any training", *training.initial_loss);
    if (!options_.learning_rate) choose_rate(training);
    training.learning_rate = rate_;
    load_state();
    try {
      for (int64_t epoch = 1; epoch <= options_.epochs && !training.was_interrupted; ++epoch)
        run_epoch(epoch, training);
    } catch (const ProgramFault& fault) {
      save();
      throw ProgramFault(fmt::format("{}; {}", fault.what(), kept_text(training)));
    } catch (...) {
      save();
      throw;
    }
    save();
    training.step.run_seconds = median(seconds_);
    add_profile(training.step, training.workload, technology);
    return training;
  }

 private:
  std::vector<Tensor> fresh_state() const {
    std::vector<Tensor> state;
    for (size_t v = 0; v < good_.size(); ++v) {
      state.push_back(good_[v]);
      state.insert(state.end(), step_.variables[v].states.size() - 1,
                   Tensor(DType::f32, good_[v].shape()));
    }
    return state;
  }

  void load_state() {
    const std::vector<Tensor> state = fresh_state();
    auto value = state.begin();
    for (const train::Variable& variable : step_.variables) {
      for (const std::string& name : variable.states) device_->set_state(name, *value++);
    }
  }

  Sample inputs_of(int64_t batch, double rate, int64_t step) const {
    Sample sample = examples_.take(order_.batch(batch), inputs_);
    std::ranges::move(train::step_sizes(options_.step.optimizer, rate, step),
                      std::back_inserter(sample));
    return sample;
  }

  double run_step(const Sample& inputs, Training& training) {
    const Stopwatch stopwatch;
    Inference inference = device_->run(inputs, {});
    if (std::ssize(seconds_) < kProfiledRuns) seconds_.push_back(stopwatch.seconds());
    training.step = {.samples = 1,
                     .launch_seconds = std::move(inference.launch_seconds),
                     .launch_counts = std::move(inference.launch_counts),
                     .gpu_times = inference.gpu_times,
                     .timeline = std::move(inference.timeline)};
    return inference.outputs[train::Step::kLossOutput].number(0);
  }

  int64_t probe_steps() const {
    return std::min(order_.steps(), ceil_div(kProbeExamples, examples_.batch()));
  }

  // The loss on the first batches, after so many steps on the last ones.
  double trial(double rate, int64_t steps, Training& training) {
    load_state();
    for (int64_t i = 0; i < steps; ++i)
      run_step(inputs_of(order_.steps() - 1 - i % order_.steps(), rate, i + 1), training);
    double sum = 0;
    for (int64_t i = 0; i < probe_steps(); ++i) sum += run_step(inputs_of(i, 0, 1), training);
    return sum / static_cast<double>(probe_steps());
  }

  // The right rate depends on the sizes of the model's weights and inputs. It goes down from the
  // usual one while that does harm, or else up while that clearly pays.
  void choose_rate(Training& training) {
    constexpr double kClearGain = 0.9;
    constexpr int kMostMoves = 2;
    const int64_t steps =
        std::min(kTrialSteps, std::min(options_.epochs, kTrialSteps) * order_.steps());
    const auto loss_at = [&](double rate) -> double {
      if (const Progress& progress = training.workload.options().progress)
        progress(fmt::format("trying a learning rate of {:g}", rate), 0, 1);
      try {
        const double loss = trial(rate, steps, training);
        return std::isfinite(loss) ? loss : INFINITY;
      } catch (const ProgramFault&) {
        return INFINITY;
      }
    };
    double loss = loss_at(rate_);
    const auto harms = [&] { return kClearGain * loss > *training.initial_loss; };
    if (harms()) {
      for (int move = 0; move < kMostMoves && harms(); ++move) loss = loss_at(rate_ /= 10);
      return;
    }
    for (int move = 0; move < kMostMoves; ++move) {
      const double higher = loss_at(10 * rate_);
      if (higher >= kClearGain * loss) break;
      loss = higher;
      rate_ *= 10;
    }
  }

  void run_epoch(int64_t epoch, Training& training) {
    const auto diverge = [&](const std::string& how) {
      throw ProgramFault(
          fmt::format("training diverged in epoch {}: {}. Try a --learning-rate below {:g}", epoch,
                      how, rate_));
    };
    const Progress& progress = training.workload.options().progress;
    const auto total = static_cast<double>(options_.epochs) * static_cast<double>(order_.steps());
    double sum = 0;
    int64_t done = 0;
    for (; done < order_.steps(); ++done) {
      training.was_interrupted = options_.is_interrupted && options_.is_interrupted();
      if (training.was_interrupted) break;
      const double left = options_.keeps_rate ? 1 : 1 - static_cast<double>(training.steps) / total;
      const double loss = run_step(inputs_of(done, rate_ * left, ++training.steps), training);
      if (!std::isfinite(loss)) diverge(fmt::format("the loss of step {} is {}", done + 1, loss));
      sum += loss;
      if (!progress) continue;
      progress(fmt::format("epoch {}, loss {:.4g}", epoch, sum / static_cast<double>(done + 1)),
               done + 1, order_.steps());
    }
    if (done == 0) return;
    const double loss = sum / static_cast<double>(done);
    if (loss > kDivergence * std::max(*training.initial_loss, 1.0))
      diverge(fmt::format("the loss rose from {:.4g} to {:.4g}", *training.initial_loss, loss));
    if (const auto spoilt = keep_weights())
      diverge(fmt::format("'{}' is no longer finite", *spoilt));
    if (training.was_interrupted) return;
    training.losses.push_back(loss);
    order_.shuffle();
    if (epoch == 1 || since_save_.seconds() > kSecondsBetweenSaves) save();
    if (options_.on_epoch) options_.on_epoch(epoch, loss);
  }

  // Or else it names those that are spoilt. A mask may have been infinite from the start.
  std::optional<std::string> keep_weights() {
    std::vector<Tensor> all;
    for (const train::Variable& variable : step_.variables) {
      const Tensor now = device_->state(variable.states.front(), variable.state_type());
      if (!std::ranges::equal(now.values<float>(), good_[all.size()].values<float>(),
                              [](float x, float was) { return std::isfinite(x) || x == was; }))
        return variable.name;
      all.push_back(now);
    }
    good_ = std::move(all);
    is_saved_ = false;
    return std::nullopt;
  }

  void save() {
    if (std::exchange(is_saved_, true)) return;
    for (size_t v = 0; v < good_.size(); ++v)
      document_.set(step_.variables[v].name, step_.variables[v].from_state(good_[v]));
    document_.write(options_.output);
    since_save_ = {};
  }

  std::string kept_text(const Training& training) const {
    if (training.losses.empty()) return "nothing is written";
    return fmt::format("{} has the weights of epoch {}", options_.output.string(),
                       training.losses.size());
  }

  PlannedStep step_;
  std::vector<InputSpec> inputs_;  // the model's, and the targets
  const Examples& examples_;
  const TrainOptions& options_;
  Shuffler order_;
  double rate_;
  onnx_import::Document document_;
  std::vector<Tensor> good_;  // by variable, as its state
  bool is_saved_ = true;
  Stopwatch since_save_;
  std::vector<double> seconds_;
  std::unique_ptr<Device> device_;
};

Training time_step(const Source& source, onnx_import::ImportOptions import, Options compile,
                   const TrainOptions& options) {
  if (options.labels || !options.output.empty() || !compile.inputs.files.empty() ||
      !compile.inputs.tensors.empty())
    refuse("--timing-only times one step, and takes no --input, --labels or --output");
  settle_batch(source.inputs(), options.step.batch, import);
  PlannedStep step = plan_step(*source.model(), import, options.step, {});
  const Dims first = step.graph[step.graph.inputs.front().node].type.shape;
  Training training = described(Workload(std::move(step.graph), std::move(compile)), step,
                                options.step, first.empty() ? 1 : first.front());
  training.step = run(training.workload);
  return training;
}

void check(const GivenOptions& given, const TrainOptions& options) {
  if (given.quantization.has_calibration())
    refuse("training calibrates on its own data, and takes no --calibrate");
  if (given.run.timing_only) return;
  if (!options.labels || options.output.empty() ||
      (given.inputs.files.empty() && given.inputs.tensors.empty()))
    refuse(
        "training needs --input, --labels and --output; --timing-only times a step without them");
  if (options.epochs < 1) refuse("--epochs must be at least 1");
  if (const auto rate = options.learning_rate; rate && !(*rate > 0 && std::isfinite(*rate)))
    refuse("--learning-rate must be a positive number, not {}", *rate);
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(options.output).parent_path(), ignored) ||
      fs::is_directory(options.output, ignored))
    refuse("{}: no file can be written there", options.output.string());
}

}  // namespace

Training train_model(const Source& source, const GivenOptions& given, const TrainOptions& options) {
  check(given, options);
  check_target(resolve(given));
  onnx_import::ImportOptions import = training_import(*source.model(), given.import);
  if (given.run.timing_only) return time_step(source, import, resolve(given), options);

  import.check_weights = true;
  std::vector<GivenTensor> tensors = read_input_files(
      given.inputs.files, with_sizes(source.inputs(), import), given.notify, given.inputs.image);
  tensors.insert(tensors.end(), given.inputs.tensors.begin(), given.inputs.tensors.end());
  const Examples examples(std::move(tensors), *options.labels, source.inputs(), options.step.batch,
                          import, given.notify);
  const Tensor& labels = examples.labels();
  PlannedStep step = plan_step(*source.model(), import, options.step,
                               {.label_count = labels.count() / examples.count() * examples.batch(),
                                .label_shape = labels.shape()});
  examples.require_targets(step.objective);
  Trainer trainer(source.name, *source.model(), std::move(step), examples, options);
  GivenOptions own = given;
  if (is_npu(own.device) || own.quantized)
    own.quantization.calibration = [&](const auto&) { return trainer.calibration(); };
  Training training = trainer.run(resolve(own));
  if (training.losses.size() > 1 && training.losses.back() > training.losses.front())
    given.notify("the loss has risen since the first epoch; try a lower --learning-rate");
  return training;
}

}  // namespace systola::runtime
