# Installs into a prefix and moves it, then builds and runs an example that sees only that prefix.
set(work ${BUILD}/install-test)
set(digits ${SOURCE}/examples/digits)
file(REMOVE_RECURSE ${work})
file(COPY ${SOURCE}/examples/classify-image DESTINATION ${work})
unset(ENV{SYSTOLA_DATA})

function(expect pattern)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${work} RESULT_VARIABLE status
    OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0 OR NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "${ARGN}\ngave status ${status}; expected '${pattern}' in:\n${output}")
  endif()
endfunction()

expect("systola.h" ${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/staged)
file(RENAME ${work}/staged ${work}/prefix)
expect("cycles" prefix/bin/systola run ${digits}/model.onnx --timing-only --config tiny8)
expect(".*" prefix/bin/systola export-rtl -o rtl --config tiny8)
expect("done" ${CMAKE_COMMAND} -S classify-image -B user -G ${GENERATOR}
  -DCMAKE_PREFIX_PATH=${work}/prefix -DCMAKE_CXX_COMPILER=${COMPILER})
expect("classify_image" ${CMAKE_COMMAND} --build user)
expect("digit 7\n[0-9]+ cycles" user/classify_image ${digits} classify-image/seven.png systemc)
file(REMOVE_RECURSE ${work})
