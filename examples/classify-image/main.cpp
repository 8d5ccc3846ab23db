// Reads a handwritten digit from an image with the model in examples/digits, on any device.
#include <systola/systola.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: classify_image DIGITS_FOLDER IMAGE DEVICE\n";
    return 2;
  }
  try {
    const std::filesystem::path digits = argv[1];
    systola::SessionOptions options{.device = argv[3]};
    if (options.device != "cpu" && options.device != "reference") {
      options.calibrate = digits / "calibration.npy";
    }
    const systola::Session session(systola::Model::load(digits / "model.onnx"), options);

    // The model takes 8 x 8 grey pixels, with 0 for white paper and 16 for black ink.
    const auto image = systola::Image::load(argv[2], {.mean = {255}, .scale = {-16.0 / 255}});
    const systola::Result result = session.run({{"image", image}});

    const std::span<const float> scores = result.at("scores").values<float>();
    std::cout << "digit " << std::ranges::max_element(scores) - scores.begin() << "\n";
    if (result.figures.cycles) std::cout << *result.figures.cycles << " cycles\n";
    return 0;
  } catch (const systola::Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
