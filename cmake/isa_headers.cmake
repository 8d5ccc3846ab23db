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

# The schema of the program file.
set(schema ${PROJECT_SOURCE_DIR}/isa/program/file)
add_custom_command(OUTPUT ${folder}/program.pb.cc ${folder}/program.pb.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND protobuf::protoc --cpp_out=${folder} -I ${schema} program.proto
  DEPENDS ${schema}/program.proto VERBATIM)
target_sources(systola_isa PRIVATE ${folder}/program.pb.cc ${folder}/program.pb.h)
set_source_files_properties(${folder}/program.pb.cc PROPERTIES COMPILE_OPTIONS "-w;-O1"
  SKIP_PRECOMPILE_HEADERS ON)
