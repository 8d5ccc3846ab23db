find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# One executable per folder of tests. Properties run from a fixed seed.
function(systola_test name folder)
  systola_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_compile_options(${name}_tests PRIVATE $<$<CONFIG:Release>:-O1>)
  target_compile_definitions(${name}_tests PRIVATE SYSTOLA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main rapidcheck)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

systola_test(core core systola_core)
systola_test(isa isa systola_isa)
systola_test(graph compiler/graph systola_graph)
systola_test(onnx compiler/onnx systola_onnx systola_onnx_proto)
systola_test(passes compiler/passes systola_passes)
systola_test(quantize compiler/quantize systola_quantize)
systola_test(npu compiler/npu systola_runtime)
systola_test(simulator simulator systola_simulator nlohmann_json::nlohmann_json)
systola_test(runtime runtime systola_runtime)

# These run the built program, as a user does.
systola_test(cli cli systola_core systola_onnx_proto nlohmann_json::nlohmann_json)
add_dependencies(cli_tests systola)
target_compile_definitions(cli_tests PRIVATE SYSTOLA_PROGRAM="$<TARGET_FILE:systola>")
