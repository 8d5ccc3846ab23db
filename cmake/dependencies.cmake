# System packages only; scripts/setup installs them on Debian.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(hwy REQUIRED)
find_package(Protobuf REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
pkg_check_modules(systemc REQUIRED IMPORTED_TARGET systemc)

# Only ONNX's protobuf classes: Debian's checker and shape inference stop at opset 17.
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
add_library(systola_onnx_proto INTERFACE)
target_compile_definitions(systola_onnx_proto INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(systola_onnx_proto INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)

# Debian builds SystemC as C++17, and its link-time check must see the same level from us.
add_library(systola_systemc INTERFACE)
target_compile_definitions(systola_systemc INTERFACE SC_CPLUSPLUS=201703L)
target_link_libraries(systola_systemc INTERFACE PkgConfig::systemc Threads::Threads)
