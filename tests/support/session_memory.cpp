// Resident memory of a session, before and after its model is dropped.
#include <systola/systola.h>

#include <iostream>

#include "tests/support/resident_memory.h"

namespace {

systola::Inputs zeros_for(const systola::Model& model) {
  systola::Inputs inputs;
  for (const systola::Port& port : model.inputs()) {
    systola::Shape shape;
    int64_t count = 1;
    for (const auto& dim : port.dims.value()) count *= shape.emplace_back(dim.size.value_or(1));
    inputs.emplace(port.name, systola::Tensor(shape, std::vector<uint8_t>(count)));
  }
  return inputs;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw systola::InputError("usage: session_memory MODEL DEVICE");
  const double start = systola::testing::resident_bytes();
  const auto show = [&](const char* moment) {
    std::cout << moment << ": " << (systola::testing::resident_bytes() - start) / 1e6 << " MB\n";
  };
  std::optional model = systola::Model::load(argv[1]);
  const systola::Inputs inputs = zeros_for(*model);
  show("model loaded");
  const systola::Session session(*model, {.device = argv[2]});
  session.run(inputs);
  show("session opened and run");
  model.reset();
  session.run(inputs);
  show("model dropped, and run again");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
