cmake_minimum_required(VERSION 3.23)
if(POLICY CMP0177)
  cmake_policy(SET CMP0177 NEW)
endif()
# pyproject.toml reads the version from here. The languages are enabled with the dependencies.
project(systola VERSION 0.1.0 LANGUAGES NONE)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

option(SYSTOLA_TESTS "Build the tests" ON)
option(SYSTOLA_PYTHON "Build the Python package" OFF)
option(SYSTOLA_PORTABLE "Put lld and libmagic's database in the wheel, as scripts/wheel does" OFF)
option(SYSTOLA_FUZZ "Link the fuzzer, as the fuzz preset does" OFF)
option(SYSTOLA_UNITY "Compile each folder as one file, after precompiled headers" ON)
option(SYSTOLA_WERROR "Treat warnings as errors" OFF)

include(cmake/dependencies.cmake)
include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

# What a library may use is the rule on includes: the compiler and the simulator never meet.
systola_library(core FOLDERS core PUBLIC fmt::fmt PRIVATE systola_llvm ZLIB::ZLIB PkgConfig::exif
  PkgConfig::icu PkgConfig::magic PkgConfig::spng PkgConfig::stb PkgConfig::zip)
systola_library(isa FOLDERS isa EXCEPT isa/bootstrap PUBLIC systola_core
  PRIVATE yaml-cpp ZLIB::ZLIB nlohmann_json::nlohmann_json)
include(cmake/isa_headers.cmake)
systola_library(graph FOLDERS compiler/graph PUBLIC systola_core PRIVATE hwy::hwy)
systola_library(onnx LIGHT FOLDERS compiler/onnx PUBLIC systola_graph PRIVATE systola_onnx_proto)
systola_library(passes LIGHT FOLDERS compiler/passes PUBLIC systola_graph)
systola_library(quantize FOLDERS compiler/quantize PUBLIC systola_passes systola_isa)
systola_library(decoder LIGHT FOLDERS compiler/decoder PUBLIC systola_passes systola_onnx)
systola_library(train FOLDERS compiler/train PUBLIC systola_passes)
systola_library(partition LIGHT FOLDERS compiler/partition PUBLIC systola_quantize)
systola_library(precision LIGHT FOLDERS compiler/precision PUBLIC systola_partition)
systola_library(qdq LIGHT FOLDERS compiler/qdq PUBLIC systola_quantize systola_onnx)
systola_library(scalesim LIGHT FOLDERS compiler/scalesim PUBLIC systola_onnx systola_isa)
systola_library(npu FOLDERS compiler/npu PUBLIC systola_decoder systola_isa)
systola_library(loops LIGHT FOLDERS compiler/loops PUBLIC systola_quantize PRIVATE systola_llvm)
systola_library(cpu FOLDERS compiler/cpu PUBLIC systola_loops PRIVATE systola_llvm Threads::Threads)
systola_library(gpu LIGHT FOLDERS compiler/gpu PUBLIC systola_loops PRIVATE systola_llvm)
systola_library(ptx FOLDERS simulator/ptx PUBLIC systola_core)
systola_library(simulator FOLDERS simulator EXCEPT simulator/ptx PUBLIC systola_isa systola_ptx
  PRIVATE hwy::hwy systola_systemc nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
systola_library(runtime FOLDERS runtime EXCEPT runtime/api
  PUBLIC systola_scalesim systola_precision systola_train systola_npu systola_cpu systola_gpu systola_simulator
  PRIVATE systola_schema systola_llvm nlohmann_json::nlohmann_json)
target_include_directories(systola_runtime SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
systola_library(explore LIGHT FOLDERS explore PUBLIC systola_runtime
  PRIVATE systola_llvm nlohmann_json::nlohmann_json)
include(cmake/fingerprint.cmake)

# The public API: one shared library made of the static ones, so that users find none of theirs.
systola_sources(api_sources runtime/api)
add_library(systola_api SHARED ${api_sources})
add_library(systola::systola ALIAS systola_api)
target_sources(systola_api PUBLIC FILE_SET HEADERS BASE_DIRS runtime/api/include
  FILES runtime/api/include/systola/systola.h)
target_compile_features(systola_api PUBLIC cxx_std_20)
target_compile_definitions(systola_api PRIVATE SYSTOLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(systola_api PRIVATE systola_runtime)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_link_options(systola_api PRIVATE LINKER:--version-script=${exports})
set_target_properties(systola_api PROPERTIES OUTPUT_NAME systola EXPORT_NAME systola
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})
systola_hide_symbols(systola_api)
systola_optimize_lightly(systola_api)
systola_share_headers(systola_api light_headers)

# The ISA, the presets, the RTL, its harness, the reports' pages and the synthesis scripts are read
# at run time, from share/ beside bin/.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/systola/simulator/verilator
  ${PROJECT_BINARY_DIR}/share/systola/explore/report
  ${PROJECT_BINARY_DIR}/share/systola/explore/synthesis)
set(systola_data_folders isa configs rtl simulator/verilator/harness explore/report/assets
  explore/synthesis/flow)
foreach(folder ${systola_data_folders})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/share/systola/${folder}
    SYMBOLIC)
endforeach()

file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/systola/_text.py
  ${PROJECT_BINARY_DIR}/share/systola/text.py SYMBOLIC)

systola_library(cli LIGHT FOLDERS cli EXCEPT cli/launcher cli/main
  PUBLIC systola_explore systola_qdq PRIVATE nlohmann_json::nlohmann_json)
systola_sources(main_sources cli/main)
add_executable(systola ${main_sources})
target_compile_definitions(systola PRIVATE SYSTOLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(systola PRIVATE systola_cli CLI11::CLI11)
# With -fPIC it has no std::cerr of its own, which an isolated OpenCL driver would not see.
target_compile_options(systola PRIVATE -fPIC $<$<CONFIG:Release>:-O0>)

if(SYSTOLA_PYTHON)
  include(cmake/python.cmake)
endif()
# A wheel holds only the Python package and the command.
if(NOT SKBUILD)
  include(cmake/launcher.cmake)
  include(cmake/install.cmake)
  include(cmake/deb.cmake)
endif()

if(SYSTOLA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
