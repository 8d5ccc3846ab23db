# A target is made of folders: every .cpp file below them belongs to it.
function(systola_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Most of a file's time goes to its headers and their templates, so each folder is compiled as one
# file, after the precompiled headers of the target `common`.
function(systola_share_headers target common)
  if(NOT SYSTOLA_UNITY)
    return()
  endif()
  target_precompile_headers(${target} REUSE_FROM ${common})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    # Highway includes such a file again for each instruction set.
    file(STRINGS ${source} includes_itself REGEX HWY_TARGET_INCLUDE)
    if(NOT includes_itself)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# A target that only precompiles a header.
function(systola_common_headers target header)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  target_precompile_headers(${target} PRIVATE ${header})
  target_link_libraries(${target} PRIVATE fmt::fmt ${ARGN})
endfunction()

# The same objects go into the shared library, which exports the public API alone.
function(systola_hide_symbols target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# For code whose time goes to the kernels that it calls, where more would only slow the build.
function(systola_optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# From version 13, GCC takes a precompiled header only at its own level of optimisation.
foreach(target library_headers light_headers)
  systola_common_headers(${target} cmake/common_headers.h)
  systola_hide_symbols(${target})
endforeach()
systola_optimize_lightly(light_headers)

function(systola_library name)
  cmake_parse_arguments(ARG "LIGHT" "" "FOLDERS;EXCEPT;PUBLIC;PRIVATE" ${ARGN})
  systola_sources(sources ${ARG_FOLDERS})
  if(ARG_EXCEPT)
    systola_sources(others ${ARG_EXCEPT})
    list(REMOVE_ITEM sources ${others})
  endif()
  add_library(systola_${name} STATIC ${sources})
  systola_hide_symbols(systola_${name})
  if(ARG_LIGHT)
    systola_optimize_lightly(systola_${name})
    systola_share_headers(systola_${name} light_headers)
  else()
    systola_share_headers(systola_${name} library_headers)
  endif()
  target_include_directories(systola_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(systola_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# Installs the program, and the data that it finds from its own folder wherever the prefix moves.
# Further arguments are install()'s.
function(systola_install_program prefix)
  install(TARGETS systola RUNTIME DESTINATION ${prefix}/bin ${ARGN})
  install(FILES python/systola/_text.py DESTINATION ${prefix}/share/systola RENAME text.py ${ARGN})
  foreach(folder ${systola_data_folders})
    if(folder STREQUAL isa)
      # It also holds the sources of its library.
      install(FILES isa/npu.yaml DESTINATION ${prefix}/share/systola/isa ${ARGN})
    else()
      install(DIRECTORY ${folder}/ DESTINATION ${prefix}/share/systola/${folder} ${ARGN})
    endif()
  endforeach()
endfunction()
