// Binds the public C++ API: tensors, models, options and sessions.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "compiler/onnx/file/document.h"
#include "core/io/files.h"
#include "core/parallel.h"
#include "explore/report/run_page.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "runtime/figures/figures_json.h"
#include "runtime/figures/launches.h"
#include "runtime/generate/decoder.h"
#include "simulator/trace.h"

namespace systola::python {
namespace {

namespace fs = std::filesystem;
namespace nb = nanobind;
namespace v1 = systola_v1;

using Tensors = std::map<std::string, v1::Tensor>;

// The bytes of a C-contiguous array. It is made and destroyed with the GIL.
class Buffer {
 public:
  Buffer(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

std::map<std::string_view, v1::ElementType> element_types() {
  std::map<std::string_view, v1::ElementType> types;
  for (int i = 0; i <= static_cast<int>(v1::ElementType::boolean); ++i) {
    types[name_of(static_cast<v1::ElementType>(i))] = static_cast<v1::ElementType>(i);
  }
  return types;
}

std::string_view view_of(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

v1::Inputs inputs_of(const Tensors& tensors) {
  return {tensors.begin(), tensors.end()};
}

nb::object shape_of(const v1::Port& port) {
  if (!port.dims) return nb::none();
  nb::list shape;
  for (const auto& [size, name] : *port.dims) {
    shape.append(size || name.empty() ? nb::cast(size) : text_of(name));
  }
  return shape;
}

// Each is (name, shape, dtype).
nb::list ports_of(const std::vector<v1::Port>& ports) {
  nb::list all;
  for (const v1::Port& port : ports) {
    const nb::object type = port.type ? nb::cast(name_of(*port.type)) : nb::none();
    all.append(nb::make_tuple(text_of(port.name), shape_of(port), type));
  }
  return all;
}

struct Session {
  v1::Session session;
  fs::path file;  // or only a name
};

// The outputs, and the figures as JSON if they are wanted.
std::pair<std::vector<v1::Tensor>, std::string> run(const Session& own, const Tensors& inputs,
                                                    const std::vector<std::string>& names,
                                                    const Wanted& wanted) {
  std::string figures;
  const auto observe = [&](const runtime::Workload& workload, const runtime::RunResult& result) {
    if (wanted.figures) figures = json_text(runtime::run_json(workload, result));
    wanted.write(
        own.file, workload.options().device(),
        [&] { return sim::chrome_trace(*workload.program(), result.timeline.value()); },
        [&] { return explore::run_report(own.file.filename(), workload, result); });
  };
  v1::Result result =
      unlocked([&] { return v1::Internals::run(own.session, inputs_of(inputs), names, observe); });
  return {std::move(result.outputs), figures};
}

void bind_tensor(nb::module_& module) {
  static const auto types = element_types();
  module.attr("ELEMENT_TYPES") = nb::list();
  for (const auto& type : types) module.attr("ELEMENT_TYPES").attr("append")(type.first);
  nb::class_<v1::Tensor>(module, "Tensor")
      .def("__init__",
           [](v1::Tensor* self, std::string_view type, const v1::Shape& shape, nb::handle array) {
             const Buffer from(array, PyBUF_SIMPLE);
             new (self) v1::Tensor(types.at(type), shape, from.bytes().data(), from.bytes().size());
           })
      .def_prop_ro("dtype", [](const v1::Tensor& self) { return name_of(self.type()); })
      .def_prop_ro("shape", &v1::Tensor::shape)
      .def("copy_to", [](const v1::Tensor& self, nb::handle array) {
        const Buffer to(array, PyBUF_WRITABLE);
        SYSTOLA_ASSERT(to.bytes().size() == self.bytes().size());
        std::ranges::copy(self.bytes(), to.bytes().begin());
      });
}

void bind_model(nb::module_& module) {
  module.def("weight_files", [](const fs::path& file) {
    return unlocked([&] { return onnx_import::weight_files(file); });
  });
  nb::class_<v1::Model>(module, "Model")
      .def_static(
          "load",
          [](const fs::path& file) { return unlocked([&] { return v1::Model::load(file); }); })
      .def_static("parse",
                  [](const nb::bytes& bytes, const fs::path& name) {
                    const std::string_view view = view_of(bytes);
                    return unlocked([&] { return v1::Model::from_bytes(view, name); });
                  })
      .def_prop_ro("inputs", [](const v1::Model& self) { return ports_of(self.inputs()); })
      .def_prop_ro("outputs", [](const v1::Model& self) { return ports_of(self.outputs()); })
      .def_prop_ro("is_decoder",
                   [](const v1::Model& self) {
                     const auto* npu = std::get_if<runtime::StagedProgram>(
                         &v1::Internals::of(self).source->contents);
                     return npu != nullptr && runtime::is_decoder_program(npu->whole);
                   })
      .def_prop_ro("target", [](const v1::Model& self) -> std::optional<std::string_view> {
        const runtime::Source& source = *v1::Internals::of(self).source;
        if (source.model() != nullptr) return std::nullopt;
        return runtime::family_name(source.device());
      });
}

void bind_options(nb::module_& module) {
  nb::class_<Warnings>(module, "Warnings").def("take", &Warnings::take);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_ro("warnings", &Options::warnings)
      .def_rw("device", &Options::device)
      .def_rw("config", &Options::config)
      .def_rw("settings", &Options::settings)
      .def_rw("shapes", &Options::shapes)
      .def_rw("dims", &Options::dims)
      .def_rw("fetch", &Options::fetch)
      .def_rw("state", &Options::state)
      .def_rw("calibrate", &Options::calibrate)
      .def_rw("precision", &Options::precision)
      .def_rw("max_error", &Options::max_error)
      .def_rw("threads", &Options::threads)
      .def_rw("quantized", &Options::quantized)
      .def_rw("float16", &Options::float16)
      .def_rw("timing_only", &Options::timing_only)
      .def_rw("random_weights", &Options::random_weights)
      .def_rw("no_host", &Options::no_host)
      .def_rw("technology", &Options::technology)
      .def_rw("tuning", &Options::tuning)
      .def_rw("no_fusion", &Options::no_fusion)
      .def_rw("assume_sparse", &Options::assume_sparse)
      .def_rw("tiles", &Options::tiles)
      .def_rw("triple", &Options::triple)
      .def_rw("cpu", &Options::cpu)
      .def_rw("gpu_arch", &Options::gpu_arch)
      .def_rw("emit", &Options::emit)
      .def_rw("waves", &Options::waves)
      .def_rw("weights", &Options::weights)
      .def_rw("context", &Options::context)
      .def_rw("calibration_tokens", &Options::calibration_tokens)
      .def("calibrate_on", [](Options& self, const std::vector<Tensors>& batches) {
        std::ranges::transform(batches, std::back_inserter(self.calibration), inputs_of);
      });
}

void bind_runs(nb::module_& module) {
  nb::class_<Wanted>(module, "Wanted")
      .def(nb::init<>())
      .def_rw("figures", &Wanted::figures)
      .def_rw("trace", &Wanted::trace)
      .def_rw("report", &Wanted::report);
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, const v1::Model& model, const Options& options) {
             new (self) Session{unlocked([&] { return v1::Session(model, options); }),
                                v1::Internals::of(model).source->name};
           })
      .def_prop_ro("inputs", [](const Session& self) { return ports_of(self.session.inputs()); })
      .def_prop_ro("outputs", [](const Session& self) { return ports_of(self.session.outputs()); })
      .def("reset",
           [](const Session& self) {
             unlocked([&] {
               self.session.reset();
               return 0;
             });
           })
      .def("update",
           [](const Session& self, const v1::Model& weights, const Options& options) {
             unlocked([&] { self.session.update(weights, options.for_update()); });
           })
      .def("run", run);
  module.def("compile", [](const v1::Model& model, const Options& options, const Tensors& inputs) {
    return bytes_of(unlocked([&] { return compile_program(model, options, inputs_of(inputs)); }));
  });
}

}  // namespace

void bind_session(nb::module_& module) {
  translate_errors();
  bind_tensor(module);
  bind_model(module);
  bind_options(module);
  bind_runs(module);
  module.attr("MOST_THREADS") = kMostThreads;
  nb::list counts;
  for (const runtime::CountKey& count : runtime::kCountKeys) counts.append(count.key);
  module.attr("PTX_COUNTS") = counts;
  module.def("has_device", [](const std::string& name) {
    return unlocked([&] { return !runtime::why_absent(runtime::device_named(name)); });
  });
  module.def("read_file", [](const fs::path& file) {
    return bytes_of(unlocked([&] { return read_file(file); }));
  });
  module.def("write_file", [](const fs::path& file, const nb::bytes& bytes) {
    const std::string_view view = view_of(bytes);
    unlocked([&] { write_file(file, view); });
  });
}

}  // namespace systola::python
