// Binds the API's generators, which give their figures as JSON.
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/io/json_text.h"
#include "explore/report/generation_page.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "runtime/figures/figures_json.h"

namespace systola::python {
namespace {

namespace nb = nanobind;
namespace v1 = systola_v1;

struct Generator {
  v1::Generator generator;
  std::filesystem::path file;  // or only a name

  api::GenerationObserver observer(const Wanted& wanted, std::string& json) const {
    return [&](const runtime::OpenDecoder& open, const runtime::Generation& made,
               const runtime::Options& options) {
      json = json_text(generation_json(open, made, options));
      wanted.write(
          file, options.device(), [&] { return trace_of(made); },
          [&] { return explore::generation_report(file.filename(), open, made, options); });
    };
  }

  std::string generate(const v1::Tokens& prompt, const v1::GenerateOptions& options,
                       const Wanted& wanted) const {
    std::string json;
    unlocked([&] { v1::Internals::generate(generator, prompt, options, observer(wanted, json)); });
    return json;
  }

  std::string score(const std::vector<v1::Tokens>& rows) const {
    std::string json;
    unlocked([&] { v1::Internals::score(generator, rows, observer({}, json)); });
    return json;
  }
};

}  // namespace

void bind_generator(nb::module_& module) {
  module.attr("MOST_TOKENS") = runtime::kMostTokens;
  nb::class_<v1::GenerateOptions>(module, "GenerateOptions")
      .def(nb::init<>())
      .def_rw("tokens", &v1::GenerateOptions::tokens)
      .def_rw("stop_tokens", &v1::GenerateOptions::stop_tokens)
      .def_rw("temperature", &v1::GenerateOptions::temperature)
      .def_rw("top_k", &v1::GenerateOptions::top_k)
      .def_rw("seed", &v1::GenerateOptions::seed)
      .def_rw("source", &v1::GenerateOptions::source)
      .def_rw("on_token", &v1::GenerateOptions::on_token);
  nb::class_<Generator>(module, "Generator")
      .def("__init__",
           [](Generator* self, const v1::Model& model, const Options& options) {
             new (self) Generator{unlocked([&] { return v1::Generator(model, options); }),
                                  v1::Internals::of(model).source->name};
           })
      .def("generate", &Generator::generate)
      .def("score", &Generator::score);
}

}  // namespace systola::python
