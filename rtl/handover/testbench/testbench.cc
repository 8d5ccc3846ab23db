// Runs the exported program on the RTL through the C driver, and compares every byte of its outputs
// with the functional model's. It exits with 0 only if all are equal.
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "board.hh"
#include "systola_program.h"

namespace {

const systola_program& program = systola_exported_program;

// This memory's stalls cost far less than this factor.
constexpr uint64_t kPatienceCycles = 50 * SYSTOLA_MODEL_CYCLES + 10000;

void check(systola_result result) {
  if (result != SYSTOLA_OK) throw std::runtime_error(systola_result_text(result));
}

std::string read_file(const std::string& path, uint64_t size_bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error(path + " cannot be read");
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() != size_bytes) {
    throw std::runtime_error(path + " should have " + std::to_string(size_bytes) + " bytes");
  }
  return bytes;
}

// Each file holds one binding's samples, one after another.
std::vector<std::string> read_samples(const std::string& stem, const systola_binding* bindings,
                                      size_t count) {
  std::vector<std::string> files;
  for (size_t i = 0; i < count; ++i) {
    files.push_back(read_file(stem + std::to_string(i) + ".bin",
                              SYSTOLA_SAMPLES * systola_binding_bytes(&bindings[i])));
  }
  return files;
}

void run(Board& board, const systola_device& device, bool by_interrupt) {
  check(systola_start(&device, by_interrupt));
  for (uint64_t cycles = 0; by_interrupt && !board.interrupt(); ++cycles) {
    if (cycles == kPatienceCycles) throw std::runtime_error("the interrupt never came");
    board.tick();
  }
  const systola_result result = systola_wait(&device, by_interrupt ? 1 : kPatienceCycles);
  if (result == SYSTOLA_FAULTED) {
    const systola_status status = systola_read_status(&device);
    throw std::runtime_error("fault " + std::to_string(status.fault) + ", fault_instruction " +
                             std::to_string(status.fault_instruction));
  }
  check(result);
  if (board.interrupt()) throw std::runtime_error("the interrupt stays raised");
}

bool output_matches(const systola_device& device, size_t index, uint64_t sample,
                    const std::string& expected) {
  const systola_binding& binding = program.outputs[index];
  std::string found(systola_binding_bytes(&binding), '\0');
  check(systola_read_output(&device, index, &found[0], found.size()));
  const auto differing =
      std::mismatch(found.begin(), found.end(), expected.begin() + sample * found.size());
  if (differing.first == found.end()) return true;
  const auto byte = static_cast<size_t>(differing.first - found.begin());
  std::printf("sample %" PRIu64 ", output %zu, element %zu: byte %zu is 0x%02x, expected 0x%02x\n",
              sample, index, byte / systola_type_bytes(binding.type), byte,
              static_cast<uint8_t>(*differing.first), static_cast<uint8_t>(*differing.second));
  return false;
}

void test(const std::string& folder, uint64_t samples) {
  const std::string image = read_file(folder + "/image.bin", program.image_bytes);
  const auto inputs = read_samples(folder + "/input", program.inputs, program.input_count);
  const auto expected = read_samples(folder + "/expected", program.outputs, program.output_count);

  const auto board = std::make_unique<Board>(program.memory_bytes);
  systola_device device = board->device();
  check(systola_load(&device, &program, image.data(), image.size()));
  size_t wrong = 0;
  for (uint64_t sample = 0; sample < samples; ++sample) {
    if (sample > 0) {
      check(systola_clear(&device));
      check(systola_clear_state(&device));
    }
    const std::vector<uint32_t> arguments = SYSTOLA_SAMPLE_ARGUMENTS;
    for (size_t i = 0; i < arguments.size(); ++i) {
      check(systola_write_argument(&device, i, arguments[i]));
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t size = systola_binding_bytes(&program.inputs[i]);
      check(systola_write_input(&device, i, inputs[i].data() + sample * size, size));
    }
    run(*board, device, sample % 2 == 0);
    std::printf("sample %" PRIu64 ": %" PRIu64 " cycles\n", sample,
                systola_read_counters(&device).cycles);
    for (size_t i = 0; i < expected.size(); ++i) {
      wrong += !output_matches(device, i, sample, expected[i]);
    }
  }
  const uint64_t compared = samples * expected.size();
  if (wrong > 0) {
    throw std::runtime_error(std::to_string(wrong) + " of " + std::to_string(compared) +
                             " outputs differ");
  }
  std::printf("PASS: %" PRIu64 " of %" PRIu64 " outputs are as expected\n", compared, compared);
}

}  // namespace

int main(int argc, char** argv) {
  Verilated::commandArgs(argc, argv);
  std::vector<std::string> arguments;
  std::copy_if(argv + 1, argv + argc, std::back_inserter(arguments),
               [](const char* argument) { return argument[0] != '+'; });
  const long long samples =
      arguments.size() == 2 ? std::atoll(arguments[1].c_str()) : SYSTOLA_SAMPLES;
  if (arguments.empty() || arguments.size() > 2 || samples < 1) {
    std::fprintf(stderr, "usage: testbench PROGRAM_FOLDER [SAMPLES] [+verilator+...]\n");
    return 2;
  }
  try {
    test(arguments[0], std::min<uint64_t>(samples, SYSTOLA_SAMPLES));
    return 0;
  } catch (const std::exception& error) {
    std::printf("FAIL: %s\n", error.what());
    return 1;
  }
}
