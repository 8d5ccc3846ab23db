# What each matrix and DMA instruction of npu.yaml reads and writes. The checker's bounds and races,
# the compiler's waits, SRAM traffic, energy and the tests' random instructions follow from it.
# Unlike npu.yaml it is compiled in, because no program may talk the checker out of a bound.
#
# An operand is a run of `size` bytes, or of accumulator rows, that starts at the field `at` and
# moves under `loops` of [count, stride]. On chip, `reads` and `writes` give the bytes that pass
# through its port, every pass counted; `true` says only that it is read or written. Formulas are as
# in npu.yaml, and see the instruction's fields, the array's size and the `terms`. A matrix
# instruction's term `tile` is the number of channels in a row of the accumulator.
#
# `like` starts from an earlier instruction, whose terms and operands are replaced by name.

load:
  terms:
    outer_steps: count2
    bytes: run_bytes * count0 * count1 * count2
  operands:
    source:
      space: dram
      at: dram_address
      size: run_bytes
      loops: [[count0, dram_stride0], [count1, dram_stride1], [outer_steps, dram_stride2]]
      reads: true
    destination:
      space: scratchpad
      at: scratchpad_address
      size: run_bytes
      loops: [[count0, scratchpad_stride0], [count1, scratchpad_stride1], [count2, scratchpad_stride2]]
      writes: bytes

gather:
  like: load
  terms:
    outer_steps: index_limit
  operands:
    indices: {space: scratchpad, at: index_address, size: 4 * count2, reads: 4 * count2}

store:
  operands:
    destination:
      space: dram
      at: dram_address
      size: run_bytes
      loops: [[count0, dram_stride0], [count1, dram_stride1], [count2, dram_stride2]]
      writes: true
    source:
      space: scratchpad
      at: scratchpad_address
      size: run_bytes
      loops: [[count0, scratchpad_stride0], [count1, scratchpad_stride1], [count2, scratchpad_stride2]]
      reads: run_bytes * count0 * count1 * count2

await:
  operands: {}

matmul:
  terms:
    tile: array.cols
    tiles: ceil_div(channels, tile)
    positions: data.out_height * data.out_width
    taps: data.taps_y * data.taps_x
    # Cells that hold the data read it once, and any but those that hold the weights read them again
    # for each block of positions.
    bytes_per_tap: select(array.dataflow == 2, 1, tiles) * depth
    weight_reads: >-
      select(array.dataflow,
      ceil_div(positions, select(array.dataflow == 1, array.rows, array.cols)), 1)
    weight_lines: taps * depth
    weight_line_bytes: channels
    sum_rows: batches * tiles * positions
    # Each tile of weights passes over its rows once, unless the cells hold the sums.
    passes: select(array.dataflow == 1, 1, taps * ceil_div(depth, array.rows))
  operands:
    data:
      space: scratchpad
      at: data.address
      size: data.width
      loops: [[data.height, data.pitch], [batches, data_batch_stride]]
      reads: batches * positions * taps * bytes_per_tap
    weights:
      space: scratchpad
      at: weight_address
      size: weight_line_bytes
      loops: [[weight_lines, weight_stride], [batches, weight_batch_stride]]
      reads: weight_reads * batches * taps * depth * channels
    sums:
      space: accumulator
      at: accumulator_row
      size: sum_rows
      reads: (passes - 1 + accumulate) * sum_rows * 4 * array.cols
      writes: passes * sum_rows * 4 * array.cols

matmul_t:
  like: matmul
  terms:
    weight_lines: channels
    weight_line_bytes: taps * depth

depthwise:
  like: matmul
  terms:
    tile: min(array.rows, array.cols)
    bytes_per_tap: channels

depthwise2d:
  like: depthwise
  terms:
    weight_lines: (data.taps_y - 1) * depth + data.taps_x
    passes: 1
    pixels: (data.out_height + data.taps_y - 1) * (data.out_width + data.taps_x - 1)
  operands:
    data:
      space: scratchpad
      at: data.address
      size: data.width
      loops: [[data.height, data.pitch], [batches, data_batch_stride]]
      reads: batches * pixels * channels
    weights:
      space: scratchpad
      at: weight_address
      size: channels
      loops: [[weight_lines, weight_stride], [batches, weight_batch_stride]]
      reads: batches * taps * channels

matmul4:
  like: matmul
  terms:
    weight_lines: >-
      tiles * (ceil_div(depth, array.rows) * max(ceil_div(array.rows, 2), 2)
      + 2 * ceil_div(array.rows, array.weight_group)
      * ceil_div(depth, max(array.rows, array.weight_group)))
  operands:
    weights:
      space: scratchpad
      at: weight_address
      size: array.cols
      loops: [[weight_lines, weight_stride]]
      reads: weight_lines * array.cols

matmul_sparse:
  like: matmul
  terms:
    weight_lines: taps * depth / sparse_factor
    passes: taps * ceil_div(depth, sparse_factor * array.rows)
  operands:
    weights:
      space: scratchpad
      at: weight_address
      size: sparse_line_bytes
      loops: [[weight_lines, weight_stride], [batches, weight_batch_stride]]
      reads: batches * weight_lines * sparse_line_bytes
