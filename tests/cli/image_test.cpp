// Images on the command line.
#include "tests/cli/fixture.h"

namespace systola::testing {
namespace {

using ::testing::HasSubstr;

class Images : public Cli {
 protected:
  Images() {
    make_directory(path("images"));
    std::filesystem::copy(SYSTOLA_SOURCE_DIR "/examples/classify-image/seven.png", path("images"));
    std::filesystem::copy(SYSTOLA_SOURCE_DIR "/tests/runtime/samples/two_pixels.png", path(""));
  }
};

// One row of two pixels: (1, 2, 3) and (4, 5, 6), whose luma is 1.815 and 4.815.
TEST_F(Images, OptionsShapeTheValuesAndEachLossIsStated) {
  const Outcome outcome = succeed(
      "run model.onnx --on reference --input two_pixels.png --fetch image --output-dir out "
      "--image-mean 1 --image-scale -1/2 --image-color grey --image-layout nchw");
  const Tensor image = tensor("out/output_0.npy");
  EXPECT_NEAR(image.number(0), -0.4075, 1e-5);
  EXPECT_NEAR(image.number(63), -1.9075, 1e-5);
  EXPECT_THAT(outcome.err, HasSubstr("colours become grey"));
  EXPECT_THAT(outcome.err, HasSubstr("stretched to 8 high and 8 wide"));
}

TEST_F(Images, TheSameOptionsServeCalibration) {
  write_file(path("label.txt"), "7");
  const std::string line =
      "run model.onnx --input images/seven.png --image-mean 255 --image-scale -16/255 ";
  succeed(line + "--calibrate images --labels label.txt --json run.json --output-dir folder");
  succeed(line + "--output-dir own");
  EXPECT_EQ(json("run.json")["accuracy"], 1);
  EXPECT_EQ(tensor("folder/output_0.npy"), tensor("own/output_0.npy"));
  EXPECT_THAT(succeed(line + "--calibrate calibration.npy").err, HasSubstr("taken as they are"));
}

TEST_F(Images, BadOptionsAreRefused) {
  const std::string line = "run model.onnx --input images/seven.png ";
  expect_failure(2, line + "--image-resize none", "seven.png: it is 64 high and 64 wide");
  expect_failure(2, line + "--image-resize fit", "stretch");
  expect_failure(2, line + "--image-mean 1,2,3", "the mean has 3 numbers");
  for (const std::string numbers : {"1/0", "1,,2", "1/", "x", "nan", "''"}) {
    expect_failure(2, line + "--image-scale " + numbers, "expected numbers or fractions");
  }
}

}  // namespace
}  // namespace systola::testing
