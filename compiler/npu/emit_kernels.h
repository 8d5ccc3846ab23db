// Turns each kind of kernel into instructions. Each gives a line that says how it was tiled.
#pragma once

#include <string>

#include "compiler/npu/emitter.h"
#include "compiler/npu/matrix_tiling.h"

namespace systola::npu {

std::string emit_matrix(Emitter& emitter, MatrixTiler& tiler, const MatrixKernel& kernel,
                        const std::string& name);
std::string emit_vector(Emitter& emitter, VectorKernel kernel);
std::string emit_copy(Emitter& emitter, const CopyKernel& kernel);

}  // namespace systola::npu
