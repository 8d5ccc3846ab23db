// The parts of the module systola._native.
#pragma once

#include <nanobind/nanobind.h>

namespace systola::python {

void bind_session(nanobind::module_& module);
void bind_generator(nanobind::module_& module);
void bind_learning(nanobind::module_& module);
void bind_explore(nanobind::module_& module);
void bind_sweep(nanobind::module_& module);

}  // namespace systola::python
