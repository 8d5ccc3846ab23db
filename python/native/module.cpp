// The module systola._native, on which python/systola is written.
#include "python/native/bindings.h"

NB_MODULE(_native, module) {
  // What a daemon thread holds at exit is no leak of ours.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = SYSTOLA_VERSION;
  systola::python::bind_session(module);
  systola::python::bind_generator(module);
  systola::python::bind_learning(module);
  systola::python::bind_explore(module);
  systola::python::bind_sweep(module);
}
