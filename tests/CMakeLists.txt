include(GoogleTest)

# Tests are not optimised: compiling them takes far longer than running them.
add_compile_options($<$<CONFIG:Release>:-O0>)
add_compile_definitions(SYSTOLA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
include_directories(${PROJECT_SOURCE_DIR})
systola_common_headers(test_headers support/common_headers.h GTest::gmock)

# One executable per folder of tests. Properties run from a fixed seed.
function(systola_test name folder)
  systola_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  systola_share_headers(${name}_tests test_headers)
  target_link_libraries(${name}_tests PRIVATE ${ARGN} fmt::fmt GTest::gmock GTest::gtest_main
    rapidcheck)
  # SystemC's library may be kept for a template that it happens to hold, and then needs this symbol.
  target_link_options(${name}_tests PRIVATE LINKER:--undefined=sc_main)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST
    PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" LABELS ${name})
endfunction()

systola_test(core core systola_core PkgConfig::stb)
systola_test(isa isa systola_isa)
systola_test(graph compiler/graph systola_graph)
systola_test(onnx compiler/onnx systola_onnx systola_onnx_proto)
systola_test(passes compiler/passes systola_passes)
systola_test(quantize compiler/quantize systola_precision)
systola_test(precision compiler/precision systola_precision)
systola_test(npu compiler/npu systola_runtime)
systola_test(loops compiler/loops systola_runtime systola_llvm)
systola_test(cpu compiler/cpu systola_runtime)
systola_test(gpu compiler/gpu systola_runtime)
systola_test(simulator simulator systola_simulator nlohmann_json::nlohmann_json)
systola_test(runtime runtime systola_runtime)
systola_test(sweep explore/sweep systola_explore)
add_dependencies(sweep_tests systola)
systola_test(tune explore/tune systola_explore)

# These run the built program, as a user does.
systola_test(cli cli systola_isa systola_onnx_proto nlohmann_json::nlohmann_json)
add_dependencies(cli_tests systola)
target_compile_definitions(cli_tests PRIVATE SYSTOLA_PROGRAM="$<TARGET_FILE:systola>")

# A stand-in for NVIDIA's driver, which tests find through LD_LIBRARY_PATH.
add_library(mock_cuda SHARED support/mock_cuda/driver.cpp support/mock_cuda/declarations.cpp)
target_link_libraries(mock_cuda PRIVATE systola_ptx systola_isa)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY mock_cuda)
find_path(CUDA_HEADERS cudaTypedefs.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  target_include_directories(mock_cuda SYSTEM PRIVATE ${CUDA_HEADERS})
else()
  message(STATUS "No cuda.h, so our declarations of the NVIDIA driver's API are not checked")
endif()
add_dependencies(cli_tests systola-gpu-run)

# These see only the public API and its shared library. The tsan preset builds threads_tests alone.
systola_test(api api systola::systola)
add_dependencies(api_tests systola)
target_compile_definitions(api_tests PRIVATE SYSTOLA_PROGRAM="$<TARGET_FILE:systola>")
systola_test(threads threads systola::systola)
add_executable(dram_bench ${PROJECT_SOURCE_DIR}/bench/dram.cpp)
target_link_libraries(dram_bench PRIVATE systola_simulator)
add_executable(session_memory support/session_memory.cpp)
target_link_libraries(session_memory PRIVATE systola::systola)
foreach(target api_tests cli_tests runtime_tests)
  add_dependencies(${target} mock_cuda)
  target_compile_definitions(${target} PRIVATE SYSTOLA_MOCK_CUDA="$<TARGET_FILE:mock_cuda>")
endforeach()

set(examples ${PROJECT_SOURCE_DIR}/examples)
foreach(example classify-image custom-kernel)
  add_subdirectory(${examples}/${example} ${example})
endforeach()
add_test(NAME Examples.ClassifyImage
  COMMAND classify_image ${examples}/digits ${examples}/classify-image/seven.png cpu)
set_tests_properties(Examples.ClassifyImage PROPERTIES PASS_REGULAR_EXPRESSION "digit 7")
add_test(NAME Examples.CustomKernel COMMAND custom_kernel)
set_tests_properties(Examples.CustomKernel PROPERTIES
  PASS_REGULAR_EXPRESSION "depthwise [^\n]*hand-written.*pointwise [^\n]*generated.*it agrees")
add_test(NAME Install.WorksOutsideTheCheckout COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
  -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/api/install_test.cmake)

# The whole NPU under Verilator. The first test that needs a configuration builds it.
systola_test(rtl rtl/npu systola_explore nlohmann_json::nlohmann_json)
add_dependencies(rtl_tests systola)
target_compile_definitions(rtl_tests PRIVATE SYSTOLA_PROGRAM="$<TARGET_FILE:systola>"
  SYSTOLA_TEST_CACHE="${PROJECT_BINARY_DIR}/rtl-cache")

# The exported package. Its C driver's conversions are linked in, to compare them with the runtime's.
systola_test(export rtl/handover systola_runtime)
add_dependencies(export_tests systola)
add_library(driver_tensors OBJECT ${PROJECT_SOURCE_DIR}/rtl/handover/driver/systola_tensors.c)
target_link_libraries(export_tests PRIVATE driver_tensors)
target_include_directories(export_tests SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/rtl/handover/driver)
target_compile_definitions(export_tests PRIVATE SYSTOLA_PROGRAM="$<TARGET_FILE:systola>"
  SYSTOLA_C_COMPILER="${CMAKE_C_COMPILER}")

add_subdirectory(fuzz)
add_subdirectory(rtl/lanes)
if(SYSTOLA_PYTHON)
  add_subdirectory(python)
endif()
