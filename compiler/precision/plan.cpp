#include "compiler/precision/plan.h"

#include <algorithm>
#include <cmath>

#include "compiler/precision/output_error.h"
#include "compiler/precision/search.h"
#include "compiler/quantize/array_passes.h"
#include "core/parallel.h"
#include "core/text.h"

namespace systola::precision {
namespace {

using namespace graph;
using quantize::Statistics;

// Each holds one sample's activations.
constexpr int kMostSampleThreads = 4;
// The float outputs of further samples are computed again for every trial.
constexpr int64_t kKeptOutputBytes = int64_t{1} << 30;
// In operations of the float model. The effort depends on no clock, so neither does the plan.
constexpr double kTrialsBudget = 5e11;
constexpr double kLossesBudget = 1e11;

int within_budget(double budget, double each, int least, int most) {
  return static_cast<int>(std::clamp<double>(budget / std::max(each, 1.0), least, most));
}

bool is_finite(const Tensor& tensor) {
  const Tensor floats = tensor.cast(DType::f32);
  return std::ranges::all_of(floats.values<float>(), [](float x) { return std::isfinite(x); });
}

std::vector<Widening> list_widened(const Model& model, const quantize::Formats& formats) {
  std::vector<Widening> all;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (NodeId id = 0; id < model.graph.size(); ++id) {
    const Node& node = model.graph[id];
    const Product* product = node.product();
    std::vector<std::string> words;
    int further = 0;
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const auto format = formats.find({id, i});
      if (format == formats.end() || format->second == model.reads.at({id, i}).ladder[0]) continue;
      const char* role = product == nullptr ? "input" : i == 0 ? "data" : "weights";
      words.push_back(fmt::format("{} {}", role, format->second.text()));
      further += format->second.pieces() - 1;
    }
    if (words.empty()) continue;
    const std::string name = node.origins.empty() ? ""
                             : product != nullptr ? node.origins.front()
                                                  : node.origins.back();
    const std::string text = join(each_once(std::move(words)));
    const auto [place, is_new] = places.try_emplace({name, text}, all.size());
    if (is_new) all.push_back({name, text});
    if (product == nullptr) continue;
    if (further == 2 && quantize::stacks_pieces(model.graph, node)) ++further;
    all[place->second].macs += product->model_macs;
    all[place->second].extra_macs += further * product->model_macs;
  }
  return all;
}

class Planner {
 public:
  Planner(const Graph& graph, const std::vector<SampleSet>& sets, const Progress& progress)
      : progress_(progress),
        by_name_(std::ranges::any_of(sets, [](const auto& set) { return bool{set.graph}; })),
        own_(graph, by_name_) {
    for (const SampleSet& set : sets) {
      for (const Sample& sample : set.samples) cases_.push_back({&set, &sample});
    }
  }

  Plan run(const std::optional<Goal>& goal) {
    calibrate();
    Plan narrow{own_.calibrated(ranges_, {})};
    return goal ? meet(*goal) : narrow;
  }

  Plan keep(const quantize::Formats& formats, const std::optional<Goal>& goal) {
    calibrate();
    Choice choice;
    for (const auto& [read, format] : formats) choice[own_.reads.at(read).site] = format;
    Plan plan{{own_.calibrated(ranges_, choice).ranges, formats}};
    if (!goal) return plan;
    measured_outputs_ = own_.graph.outputs.size();
    const double error = measure(choice, "measuring the error").worst();
    plan.report = {*goal, std::ssize(cases_), error, error, list_widened(own_, formats), true};
    return plan;
  }

 private:
  Plan meet(const Goal& goal) {
    measured_outputs_ = goal.first_output_only ? 1 : own_.graph.outputs.size();
    const OutputError narrow = measure({}, "measuring the error");
    Found found{{}, narrow.worst()};
    if (goal.widens && found.error > goal.max_error) {
      std::vector<bool> too_far;
      for (size_t i = 0; i < own_.graph.outputs.size(); ++i) {
        too_far.push_back(narrow.of_output(i) > goal.max_error);
      }
      int trial = 0;
      found = search(order_steps(own_, estimate_losses(too_far)), found.error, goal.max_error,
                     within_budget(kTrialsBudget, operations_, 4, 12), [&](const Choice& choice) {
                       return measure(choice, fmt::format("widening, trial {}", ++trial)).worst();
                     });
    }
    Plan plan{own_.calibrated(ranges_, found.choice),
              Report{goal, std::ssize(cases_), found.error, narrow.worst()}};
    plan.report->widened = list_widened(own_, plan.calibrated.formats);
    return plan;
  }

  struct Case {
    const SampleSet* set = nullptr;
    const Sample* sample = nullptr;
    std::optional<std::vector<Tensor>> outputs;
    bool is_finite = true;  // in float, at both ends
  };
  // Run for several samples at once. What it gives is then run for each in their order.
  using Job = std::function<std::function<void()>(Case&)>;

  // Takes `count` samples, evenly spread. `start` is called once for each set that they are of.
  void for_samples(std::string_view task, int64_t count,
                   const std::function<Job(const Model&)>& start) {
    const auto pick = [&](int64_t i) -> Case& { return cases_[i * std::ssize(cases_) / count]; };
    const int threads = std::min(available_cores(), kMostSampleThreads);
    for (int64_t next = 0; next < count;) {
      if (progress_) progress_(task, next, count);
      const SampleSet* set = pick(next).set;
      std::optional<Model> other;
      if (set->graph) other.emplace(set->graph(), by_name_);
      const Job job = start(other ? *other : own_);
      while (next < count && pick(next).set == set) {
        std::vector<std::function<void()>> jobs;
        std::vector<std::function<void()>> results(threads);
        for (; next < count && pick(next).set == set && std::ssize(jobs) < threads; ++next) {
          jobs.emplace_back([&, at = jobs.size(), next] { results[at] = job(pick(next)); });
        }
        results.resize(jobs.size());
        run_jobs(std::move(jobs), threads);
        for (const auto& result : results) result();
        if (progress_) progress_(task, next, count);
      }
    }
  }

  static std::shared_ptr<Interpreter> in_float(const Model& model) {
    auto interpreter = std::make_shared<Interpreter>(model.graph);
    interpreter->prepare();
    return interpreter;
  }

  void calibrate() {
    std::map<Site, Statistics> seen;
    int64_t kept_bytes = 0;
    for_samples("calibrating", std::ssize(cases_), [&](const Model& model) -> Job {
      const std::vector<bool> varying = find_varying(model.graph);
      std::multimap<NodeId, Site> sites;
      for (const auto& [read, open] : model.reads) {
        const NodeId tensor = read.tensor(model.graph);
        if (varying[tensor]) sites.emplace(tensor, open.site);
        if (model.graph[tensor].type.count() > 0) seen[open.site];
      }
      const auto each = static_cast<double>(partition::work_of(model.graph).operations());
      return [&, sites, each, real = in_float(model)](Case& one) {
        std::map<NodeId, Statistics> found;
        std::vector<Tensor> outputs = real->run(*one.sample, [&](NodeId id, const Tensor& value) {
          if (sites.contains(id) && value.count() > 0) found[id] = Statistics(value);
        });
        one.is_finite =
            std::ranges::all_of(*one.sample, is_finite) && std::ranges::all_of(outputs, is_finite);
        return [&, found = std::move(found), outputs = std::move(outputs)] {
          for (const auto& [id, site] : sites) {
            if (found.contains(id)) seen[site].include(found.at(id));
          }
          operations_ += each;
          for (const Tensor& output : outputs) kept_bytes += output.size_bytes();
          if (kept_bytes <= kKeptOutputBytes) one.outputs = outputs;
        };
      };
    });
    for (const auto& [site, statistics] : seen) ranges_[site] = statistics.range();
  }

  OutputError measure(const Choice& choice, std::string_view task) {
    OutputError total;
    for_samples(task, std::ssize(cases_), [&](const Model& model) -> Job {
      auto quantized = std::make_shared<QuantizedRun>(model, model.calibrated(ranges_, choice));
      return [&, quantized, real = in_float(model)](Case& one) {
        const std::vector<Tensor> wanted = one.outputs ? *one.outputs : real->run(*one.sample);
        OutputError error;
        try {
          const std::vector<Tensor> got = quantized->run(*one.sample);
          error.include(std::span(got).first(measured_outputs_), wanted);
        } catch (const InputError&) {
          // It is right to stop at a NaN that the float model has too.
          if (one.is_finite) error.include_failure();
        }
        return [&total, error] { total.include(error); };
      };
    });
    return total;
  }

  Losses estimate_losses(const std::vector<bool>& outputs) {
    const auto all = static_cast<double>(cases_.size());
    const int64_t count = std::min<int64_t>(within_budget(kLossesBudget, operations_ / all, 2, 16),
                                            std::ssize(cases_));
    Losses total;
    for_samples("weighing the operands", count, [&](const Model& model) -> Job {
      auto meter = std::make_shared<LossMeter>(model, ranges_);
      return [&, meter, real = in_float(model)](Case& one) {
        Losses losses =
            meter->measure(*one.sample, one.outputs ? *one.outputs : real->run(*one.sample),
                           outputs, static_cast<uint32_t>(&one - cases_.data()));
        return [&total, losses = std::move(losses)] {
          for (const auto& [key, loss] : losses) total[key] += loss;
        };
      };
    });
    return total;
  }

  const Progress& progress_;
  const bool by_name_;
  const Model own_;
  std::vector<Case> cases_;
  Ranges ranges_;
  size_t measured_outputs_ = 0;
  double operations_ = 0;  // for all samples
};

}  // namespace

Plan plan(const Graph& graph, const std::vector<SampleSet>& sets, const std::optional<Goal>& goal,
          const Progress& progress, const quantize::Formats* kept) {
  Planner planner(graph, sets, progress);
  return kept != nullptr ? planner.keep(*kept, goal) : planner.run(goal);
}

}  // namespace systola::precision
