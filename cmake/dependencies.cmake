# Finds the system's packages, which scripts/setup installs on Debian, and names all that are missing.
set(missing_things)
set(missing_packages)

# Notes a thing and its Debian packages, unless the variable `found` is true.
function(systola_need found thing)
  if(NOT ${found})
    set(missing_things "${missing_things}  ${thing}\n" PARENT_SCOPE)
    set(missing_packages ${missing_packages} ${ARGN} PARENT_SCOPE)
  endif()
endfunction()

macro(systola_find name package)
  find_package(${name} QUIET)
  systola_need(${name}_FOUND ${name} ${package})
endmacro()

function(systola_stop_if_missing)
  if(missing_things)
    list(REMOVE_DUPLICATES missing_packages)
    list(JOIN missing_packages " " packages)
    message(FATAL_ERROR "Building Systola needs these, which were not found:\n${missing_things}"
      "On Debian or Ubuntu, run:\n  sudo apt install ${packages}\n")
  endif()
endfunction()

# No library can be looked for without a compiler.
set(compiler "${CMAKE_CXX_COMPILER}$ENV{CXX}${CMAKE_TOOLCHAIN_FILE}")
if(NOT compiler)
  find_program(ANY_CXX_COMPILER NAMES c++ g++ clang++ NO_CMAKE_SYSTEM_PATH)
  systola_need(ANY_CXX_COMPILER "a C++ compiler (the libraries are looked for once there is one)" g++)
  systola_stop_if_missing()
endif()
enable_language(C CXX)

find_package(Threads REQUIRED)
systola_find(fmt libfmt-dev)
systola_find(ZLIB zlib1g-dev)
systola_find(yaml-cpp libyaml-cpp-dev)
systola_find(nlohmann_json nlohmann-json3-dev)
systola_find(CLI11 libcli11-dev)
systola_find(hwy libhwy-dev)
systola_find(Protobuf libprotobuf-dev)
systola_need(Protobuf_PROTOC_EXECUTABLE "Protobuf's compiler, protoc" protobuf-compiler)

# Only ONNX's protobuf classes: Debian's checker and shape inference stop at opset 17.
find_library(ONNX_PROTO_LIBRARY onnx_proto)
systola_need(ONNX_PROTO_LIBRARY "ONNX's library onnx_proto" libonnx-dev)

systola_find(PkgConfig pkgconf)
macro(systola_find_module name module package)
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  systola_need(${name}_FOUND "${module}, through pkg-config" ${package})
endmacro()
systola_find_module(exif libexif libexif-dev)
systola_find_module(icu icu-uc libicu-dev)
systola_find_module(magic libmagic libmagic-dev)
systola_find_module(spng spng libspng-dev)
systola_find_module(stb stb libstb-dev)
systola_find_module(systemc systemc libsystemc-dev)
systola_find_module(zip libzip libzip-dev)

# Only OpenCL's headers: its loader is opened at run time.
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
systola_need(OPENCL_INCLUDE_DIR "OpenCL's headers" opencl-c-headers)

# llvm-config answers for any installed version, where LLVM's CMake package takes only an exact one.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config)
foreach(fact version includedir libdir libfiles)
  execute_process(COMMAND ${LLVM_CONFIG} --link-shared --${fact} OUTPUT_VARIABLE llvm_${fact}
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endforeach()
if(llvm_version VERSION_GREATER_EQUAL 19 AND llvm_libfiles AND EXISTS ${llvm_includedir}/llvm/IR)
  set(llvm_found ON)
else()
  # Look again once the right one is installed.
  unset(LLVM_CONFIG CACHE)
endif()
systola_need(llvm_found "LLVM 19 or later, with its headers and shared library" llvm-19-dev)

if(NOT SKBUILD)
  find_library(STATIC_ZLIB libz.a)
  systola_need(STATIC_ZLIB "zlib's static library, for systola-gpu-run" zlib1g-dev)
endif()

if(SYSTOLA_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  systola_need(Python_FOUND "Python 3.11 or later, with its headers" python3-dev)
endif()

if(SYSTOLA_TESTS)
  set(for_tests "for the tests (-DSYSTOLA_TESTS=OFF leaves them out)")
  find_package(GTest QUIET)
  systola_need(GTest_FOUND "GoogleTest, ${for_tests}" libgtest-dev libgmock-dev)
  find_package(rapidcheck QUIET)
  systola_need(rapidcheck_FOUND "RapidCheck, ${for_tests}" librapidcheck-dev)
  find_program(VERILATOR verilator)
  systola_need(VERILATOR "Verilator, ${for_tests}" verilator make)
endif()

systola_stop_if_missing()

if(SYSTOLA_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET HINTS ${nanobind_folder})
  if(NOT nanobind_FOUND)
    message(FATAL_ERROR "The Python package needs nanobind. Run:\n"
      "  ${Python_EXECUTABLE} -m pip install nanobind\n")
  endif()
endif()

add_library(systola_onnx_proto INTERFACE)
target_compile_definitions(systola_onnx_proto INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(systola_onnx_proto INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)

# Debian builds SystemC as C++17, and its link-time check must see the same level from us.
add_library(systola_systemc INTERFACE)
target_compile_definitions(systola_systemc INTERFACE SC_CPLUSPLUS=201703L)
target_link_libraries(systola_systemc INTERFACE PkgConfig::systemc Threads::Threads)

add_library(systola_llvm INTERFACE)
target_include_directories(systola_llvm SYSTEM INTERFACE ${llvm_includedir})
target_link_libraries(systola_llvm INTERFACE ${llvm_libfiles})

# What is installed remembers LLVM's folder only if the loader does not know it. On Debian that
# folder is llvm-19-dev's, and the .deb would then not depend on the library's own package.
file(REAL_PATH ${llvm_libfiles} llvm_library)
cmake_path(GET llvm_library PARENT_PATH llvm_folder)
if(NOT llvm_folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
  set(CMAKE_INSTALL_RPATH ${llvm_folder})
endif()
