# Generates C++ from the ISA's YAML files, and from the schema of the program file.
add_executable(write_headers isa/bootstrap/write_headers.cpp)
target_compile_options(write_headers PRIVATE -O0)
target_link_libraries(write_headers PRIVATE yaml-cpp fmt::fmt)
set_target_properties(write_headers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

set(folder ${PROJECT_BINARY_DIR}/include/isa/generated)
set(headers fields.inc walkers.inc semantics.inc accesses.inc)
list(TRANSFORM headers PREPEND ${folder}/)
add_custom_command(OUTPUT ${headers}
  COMMAND write_headers ${PROJECT_SOURCE_DIR}/isa ${folder}
  DEPENDS write_headers isa/npu.yaml isa/accesses.yaml VERBATIM)
target_sources(systola_isa PRIVATE ${headers})
target_include_directories(systola_isa PUBLIC ${PROJECT_BINARY_DIR}/include)

# The schemas of the program files. They stand apart, since systola-gpu-run has no Protobuf.
set(folder ${PROJECT_BINARY_DIR}/include/schema)
add_library(systola_schema STATIC)
foreach(schema isa/program/file/program.proto runtime/formats/origin.proto)
  cmake_path(GET schema STEM name)
  cmake_path(GET schema PARENT_PATH parent)
  add_custom_command(OUTPUT ${folder}/${name}.pb.cc ${folder}/${name}.pb.h
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND protobuf::protoc --cpp_out=${folder} -I ${PROJECT_SOURCE_DIR}/${parent} ${name}.proto
    DEPENDS ${schema} VERBATIM)
  target_sources(systola_schema PRIVATE ${folder}/${name}.pb.cc ${folder}/${name}.pb.h)
endforeach()
systola_hide_symbols(systola_schema)
target_compile_options(systola_schema PRIVATE -w -O1)
target_include_directories(systola_schema SYSTEM PUBLIC ${folder})
target_link_libraries(systola_schema PUBLIC protobuf::libprotobuf)
target_link_libraries(systola_isa PRIVATE systola_schema)
