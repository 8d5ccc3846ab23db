# The Python package: the module systola._native, staged with python/systola in python/ of the build
# folder, laid out as in the wheel.
systola_sources(native_sources python/native)
# Only with its run-time part in a package of its own does nanobind keep to Python 3.11's stable ABI.
nanobind_add_module(systola_python BACKEND_MODULE nanobind_backend BACKEND_PYPI nanobind_backend
  STABLE_ABI_VERSION 3.11 NB_SUPPRESS_WARNINGS PROTECT_STACK NOSTRIP
  ${native_sources} $<TARGET_OBJECTS:systola_api>)

systola_optimize_lightly(systola_python)
target_include_directories(systola_python PRIVATE runtime/api/include)
target_compile_definitions(systola_python PRIVATE SYSTOLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(systola_python PRIVATE systola_explore nlohmann_json::nlohmann_json)
set(exports ${PROJECT_SOURCE_DIR}/cmake/python_exports.map)
target_link_options(systola_python PRIVATE LINKER:--version-script=${exports}
  LINKER:--undefined=sc_main)
# A RUNPATH would hide the interpreter's RPATH. Conda's C++ library would then lose to the system's
# older one, and the environment's other modules could not be imported after this one.
target_link_options(systola_python PRIVATE LINKER:--disable-new-dtags)
set(staged ${PROJECT_BINARY_DIR}/python/systola)
set_target_properties(systola_python PROPERTIES OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${staged} LINK_DEPENDS ${exports} VISIBILITY_INLINES_HIDDEN ON)

# Python would prefer a module that an earlier build made for one version.
file(GLOB stale ${staged}/_native.cpython-*)
if(stale)
  file(REMOVE ${stale})
endif()

# Links, so that an edit of a Python file needs no build.
file(GLOB_RECURSE stale ${PROJECT_BINARY_DIR}/python/*.py ${PROJECT_BINARY_DIR}/python/*.pyi)
foreach(link ${stale})
  if(NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()
file(GLOB_RECURSE python_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
  python/*.py python/*.pyi python/*.typed)
foreach(file ${python_files})
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${file} ${PROJECT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()
foreach(folder bin share)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${staged}/${folder} SYMBOLIC)
endforeach()

# The wheel's contents, which a plain `cmake --install` leaves out.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
systola_install_program(systola ${in_wheel})
install(TARGETS systola_python LIBRARY DESTINATION systola ${in_wheel})
install(DIRECTORY python/ DESTINATION . ${in_wheel} FILES_MATCHING
  PATTERN *.py PATTERN *.pyi PATTERN py.typed PATTERN native EXCLUDE PATTERN __pycache__ EXCLUDE)

# What the program takes from the system besides libraries, which scripts/wheel adds afterwards.
if(SYSTOLA_PORTABLE)
  find_program(LLD lld HINTS ${llvm_libdir}/../bin NO_DEFAULT_PATH REQUIRED)
  install(PROGRAMS ${LLD} DESTINATION systola/share/systola RENAME ld.lld ${in_wheel})
  find_file(MAGIC_DATABASE magic.mgc PATHS /usr/share/misc /usr/share/file REQUIRED)
  file(REAL_PATH ${MAGIC_DATABASE} magic_database)
  install(FILES ${magic_database} DESTINATION systola/share/systola ${in_wheel})
endif()
