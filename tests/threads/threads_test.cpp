// The public API from several threads at once. `scripts/test --tsan` also looks for data races.
#include <gtest/gtest.h>

#include <condition_variable>
#include <latch>
#include <thread>

#include "tests/support/api_models.h"

namespace systola::testing {
namespace {

constexpr int kThreads = 4;

void in_threads(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(t));
    });
  }
}

std::vector<float> run(const Session& session, const Tensor& x, const std::string& name = "y") {
  return floats(session.run({{"x", x}}, {name}).at(name));
}

SessionOptions quantized_on(const std::string& device) {
  return {.device = device, .calibration = {{{"x", TwoLayers::input(4)}}}, .quantized = true};
}

TEST(Threads, RunsOnOneCpuSessionKeepTheirOwnValues) {
  const TwoLayers net;
  // Enough rows for the session's own threads to share each layer.
  constexpr int kRows = 2048;
  for (const int threads : {1, 3}) {
    const Session session(net.model(kRows), {.device = "cpu", .threads = threads});
    in_threads([&](int t) {
      const Tensor x = TwoLayers::input(kRows, t);
      const std::vector<float> expected = net.output(x);
      for (int i = 0; i < 20; ++i) ASSERT_EQ(run(session, x), expected);
    });
  }
}

TEST(Threads, RunsOnOneCpuSessionOverlap) {
  std::mutex mutex;
  std::condition_variable arrived;
  int inside = 0;
  const Kernel meet = [&](auto, void* result) {
    std::fill_n(static_cast<float*>(result), 4 * 8, 0);
    std::unique_lock lock(mutex);
    ++inside;
    arrived.notify_all();
    EXPECT_TRUE(
        arrived.wait_for(lock, std::chrono::seconds(20), [&] { return inside == kThreads; }));
  };
  const auto kernels = [&](const Operation& op) {
    return op.nodes[0] == "second" ? meet : nullptr;
  };
  const Session session(TwoLayers().model(4), {.device = "cpu", .kernels = kernels});
  in_threads([&](int t) { run(session, TwoLayers::input(4, t)); });
  EXPECT_EQ(inside, kThreads);
}

TEST(Threads, OneSessionCompilesForSeveralAtOnce) {
  const TwoLayers net;
  const Session session(net.model(-1), {.device = "cpu"});
  in_threads([&](int t) {
    for (int i = 0; i < 6; ++i) {
      const Tensor x = TwoLayers::input(1 + (t + i) % 3, t);
      ASSERT_EQ(run(session, x), net.output(x));
      ASSERT_EQ(run(session, x, "hidden"), net.hidden(x));
    }
  });
}

TEST(Threads, SessionsOpenFromOneModelOnEveryDevice) {
  const Model model = TwoLayers().model(4);
  const Tensor x = TwoLayers::input(4);
  const std::vector<float> expected = run(Session(model, quantized_on("reference")), x);
  for (const char* device : {"reference", "cpu", "functional", "systemc"}) {
    in_threads([&](int) {
      const Session session(model, quantized_on(device));
      for (int i = 0; i < 5; ++i) ASSERT_EQ(run(session, x), expected) << device;
    });
  }
}

TEST(Threads, RunsOnOtherDevicesTakeTurns) {
  const Model model = TwoLayers().model(4);
  for (const char* device : {"reference", "functional", "systemc"}) {
    const Session alone(model, quantized_on(device));
    std::vector<Result> expected;
    for (int t = 0; t < kThreads; ++t) {
      expected.push_back(alone.run({{"x", TwoLayers::input(4, t)}}));
    }
    const Session shared(model, quantized_on(device));
    in_threads([&](int t) {
      for (int i = 0; i < 10; ++i) {
        const Result result = shared.run({{"x", TwoLayers::input(4, t)}});
        ASSERT_EQ(floats(result.at("y")), floats(expected[t].at("y"))) << device;
        ASSERT_EQ(result.figures.cycles, expected[t].figures.cycles);
      }
    });
  }
}

TEST(Threads, AModelIsDroppedWhileItsSessionsRun) {
  const TwoLayers net;
  std::optional<Model> model = net.model(4);
  const std::vector<Session> sessions{Session(*model, {.device = "cpu"}),
                                      Session(*model, {.device = "reference"})};
  in_threads([&](int t) {
    const Tensor x = TwoLayers::input(4, t);
    for (int i = 0; i < 50; ++i) {
      if (t == 0 && i == 5) model.reset();
      ASSERT_EQ(run(sessions[t % 2], x), net.output(x));
    }
  });
}

TEST(Threads, FirstRunsCalibrateOnceAndWarnOnce) {
  int warnings = 0;
  const Session session(TwoLayers().model(4), {.on_warning = [&](const auto&) { ++warnings; }});
  std::vector<std::vector<float>> outputs(kThreads);
  in_threads([&](int t) { outputs[t] = run(session, TwoLayers::input(4, t)); });
  for (int t = 0; t < kThreads; ++t) EXPECT_EQ(outputs[t], run(session, TwoLayers::input(4, t)));
  EXPECT_EQ(warnings, 1);
}

TEST(Threads, OneBuilderTakesPartsFromAll) {
  ModelBuilder builder(21);
  builder.input("x", ElementType::float32, {2});
  in_threads([&](int t) {
    const std::string name = "y" + std::to_string(t);
    builder.node({"Relu", {"x"}, {name}}).output(name).build();
  });
  EXPECT_EQ(builder.build().outputs().size(), kThreads);
}

}  // namespace
}  // namespace systola::testing
