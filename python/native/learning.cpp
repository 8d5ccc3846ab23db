// Binds training, averaging and updates.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "explore/report/run_page.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "runtime/figures/figures_json.h"
#include "runtime/train/trainer.h"
#include "simulator/trace.h"

namespace systola::python {
namespace {

namespace fs = std::filesystem;
namespace nb = nanobind;
namespace v1 = systola_v1;

// Gives the figures as JSON.
std::string train(const fs::path& model, const std::map<std::string, v1::Tensor>& inputs,
                  const std::optional<v1::Tensor>& labels, const std::optional<fs::path>& output,
                  v1::TrainOptions options, const Options& device, const Wanted& wanted,
                  const nb::callable& on_epoch) {
  options.on_epoch = [&](int64_t epoch, double loss) {
    const nb::gil_scoped_acquire held;
    on_epoch(epoch, loss);
  };
  std::string figures;
  const auto observe = [&](const runtime::Training& made) {
    figures = json_text(training_json(made));
    wanted.write(
        model, made.workload.options().device(),
        [&] { return sim::chrome_trace(*made.workload.program(), made.step.timeline.value()); },
        [&] { return explore::run_report(runtime::step_title(model), made.workload, made.step); });
  };
  unlocked([&] {
    v1::Internals::train(model, {inputs.begin(), inputs.end()}, labels, output.value_or(""),
                         options, device, observe);
  });
  return figures;
}

}  // namespace

void bind_learning(nb::module_& module) {
  using v1::TrainOptions;
  nb::class_<TrainOptions>(module, "TrainOptions")
      .def(nb::init<>())
      .def_rw("epochs", &TrainOptions::epochs)
      .def_rw("trainable", &TrainOptions::trainable)
      .def_rw("loss", &TrainOptions::loss)
      .def_rw("optimizer", &TrainOptions::optimizer)
      .def_rw("learning_rate", &TrainOptions::learning_rate)
      .def_rw("constant_rate", &TrainOptions::constant_rate)
      .def_rw("batch_size", &TrainOptions::batch_size)
      .def_rw("clip", &TrainOptions::clip)
      .def_rw("seed", &TrainOptions::seed);
  module.def("train", train, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg());
  module.def("average", [](const std::vector<fs::path>& models, const fs::path& output,
                           const std::vector<double>& counts) {
    unlocked([&] { v1::average(models, output, counts); });
  });
  module.def(
      "update", [](const v1::Model& program, const v1::Model& weights, const Options& options) {
        return bytes_of(
            unlocked([&] { return update_program(program, weights, options.for_update()); }));
      });
}

}  // namespace systola::python
