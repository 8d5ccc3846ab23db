# The NPU's instruction set: parameters, encodings, timing and prose. Every program file carries a
# copy. docs/isa.md is generated from it, and docs/configuration.md explains the formulas.
version: 2

# Parts of the hardware that `disable` can remove. A formula sees each as 1, or as 0 once it is off.
modes:
  shadow_weights: >-
    A tile's weights enter the array right behind the last data of the tile before. Otherwise the
    array drains first.
  unaligned_reads: >-
    MATRIX reads data from any address. Otherwise the address, pitch, origin and strides in bytes of
    its data are multiples of `data_alignment_bytes`.
  fused_residual: >-
    VECTOR reads its second stream, such as a residual, in the same cycle as its first. Otherwise
    an instruction that has a second stream is `serial`.

# A formula may use only what stands above it. An entry with a `range` or `words` is a configuration
# key, which follows its `default` until someone sets it; an entry with a `value` cannot be set. A
# formula sees a word as its place in the list, from 0.
parameters:
  clock_mhz:
    range: [0.001, 100000]
    real: true
    run_time: true
    description: Turns cycles into time.
  cores:
    range: [1, 16]
    default: 1
    description: Whole NPUs that share the DRAM. Every key but DRAM's own is that of one core.
  array.rows:
    range: [2, 256]
    description: Rows of the systolic array, which span the depth of a product.
  array.cols:
    range: [2, 256]
    description: Columns of the systolic array, which span the output channels.
  array.dataflow:
    words: [weight, output, input]
    default: 0
    description: Which operand the cells hold.
  array.sparsity:
    words: [none, "2:4", "1:4"]
    default: 0
    description: The pattern of zero weights that the array skips.
  sparse_factor:
    value: select(array.sparsity == 2, 4, array.sparsity + 1)
    description: Depth that a row of the array covers in `matmul_sparse`.
  sparse_line_bytes:
    value: array.cols + select(array.sparsity, ceil_div(array.cols, 4), 0)
    description: A line of its weights, with their places.
  array.weight_group:
    range: [2, 4096]
    default: >-
      select(mod(32, array.rows) == 0, 32,
      select(gcd(array.rows, 32) >= 8, gcd(array.rows, 32), array.rows))
    description: >-
      Weights of a channel that share a scale in `matmul4`. A model keeps its 4-bit weights if its
      groups are a multiple of this.
  depthwise.taps_x:
    range: [1, 7]
    default: select(array.rows >= 15, 5, min(array.rows, 3))
    description: Taps across that `depthwise2d` takes at once.
  depthwise.taps_y:
    range: [1, 7]
    default: max(min(array.rows / depthwise.taps_x, depthwise.taps_x), 1)
    description: Taps down that it takes at once. Each but the first needs a line buffer.
  depthwise.width:
    range: [1, 256]
    default: 16
    description: Output positions across for which its line buffers have room.
  vector.lanes:
    range: [1, 256]
    follows_down: array.cols
    description: Float32 lanes of the vector engine.
  vector.table_lanes:
    range: [1, 256]
    follows_down: vector.lanes
    default: min(ceil_div(array.rows * array.cols, 64), vector.lanes)
    description: >-
      Lanes that have the units for `exp`, `log`, `sqrt`, `rsqrt`, `recip`, `erf` and `tanh`. An
      instruction with any of those takes this many channels in a step.
  data_alignment_bytes:
    value: select(unaligned_reads, 1, gcd(256, gcd(array.rows, min(array.rows, array.cols))))
    description: MATRIX reads its data at multiples of this.
  scratchpad.kib:
    range: [1, 1048576]
    description: All on-chip SRAM but the accumulator.
  scratchpad.banks:
    range: [2, 64]
    default: select(scratchpad.kib < 64, 8, 16)
    description: Banks of the scratchpad.
  accumulator.kib:
    range: [1, 262144]
    description: SRAM for int32 sums.
  accumulator.banks:
    range: [1, 64]
    default: 2
    description: Banks of the accumulator.
  accumulator_bank_rows:
    value: accumulator.kib * 1024 / (accumulator.banks * 4 * array.cols)
    description: Rows in an accumulator bank.
  accumulator_rows:
    value: accumulator.banks * accumulator_bank_rows
    description: Rows in the accumulator.
  dram.mib:
    range: [1, 1048576]
    default: 65536
    description: DRAM that a program can address.
  dram_bytes:
    value: dram.mib * 1048576
    description: The same in bytes.
  isa.count_bits:
    range: [4, 24]
    default: 16
    description: Width of a loop count. The compiler splits a tile that needs more.
  isa.wait_bits:
    range: [1, 16]
    default: 8
    description: Width of a wait. The compiler shortens one that reaches further back.
  dram.device:
    words: [flat]
    or_device: true
    default: 0
    run_time: true
    description: >-
      A `flat` memory gives its bandwidth for any addresses. A device has banks and rows, and sets
      the bandwidth and the latency.
  # After this key come `device_bandwidth`, the peak bytes in a cycle of all channels, and
  # `device_latency`, the cycles of a read that opens a row. Both are 0 for a flat memory.
  dram.channels:
    range: [1, 64]
    default: 1
    run_time: true
    description: Channels of DRAM, each with the whole bandwidth of one.
  dram.bytes_per_cycle:
    range: [1, 65536]
    run_time: true
    run_time_max: cores * dram.bus_bytes / dram.channels
    description: Bandwidth of a flat channel, for reads and writes together.
  dram.latency:
    range: [0, 1000000]
    run_time: true
    description: Cycles from a request to its first beat, in a flat memory.
  latency_cycles:
    value: select(dram.device, device_latency, dram.latency)
    description: The same in any memory.
  peak_bandwidth:
    value: select(dram.device, device_bandwidth, dram.channels * dram.bytes_per_cycle)
    description: Bytes that all channels could move in a cycle.
  dram.bus_bytes:
    range: [4, 1024]
    power_of_two: true
    default: >-
      min(max(ceil_pow2(max(ceil_div(peak_bandwidth, cores), min(peak_bandwidth, 16))), 4), 1024)
    description: Bytes in a beat of a core's AXI bus.
  bandwidth:
    value: min(peak_bandwidth, cores * dram.bus_bytes)
    description: Bytes that DRAM moves in a cycle, which the buses cap.
  line_bytes:
    value: >-
      ceil_pow2(max(max(sparse_factor * array.rows, sparse_line_bytes),
      max(4 * vector.lanes, dram.bus_bytes)))
    description: What a scratchpad port can move in a cycle.
  bank_bytes:
    value: scratchpad.kib * 1024 / scratchpad.banks / (2 * line_bytes) * (2 * line_bytes)
    description: Size of a scratchpad bank, in whole pairs of lines.
  scratchpad_bytes:
    value: scratchpad.banks * bank_bytes
    description: Scratchpad bytes that have an address.
  # `instruction_bytes` lays out the instructions, so all that their widths use stands above.
  dram.burst_beats:
    range: [1, 256]
    power_of_two: true
    default: max(min(16, 4096 / dram.bus_bytes), instruction_bytes / dram.bus_bytes)
    description: Beats in the longest burst.
  burst_bytes:
    value: dram.burst_beats * dram.bus_bytes
    description: No burst crosses a multiple of this.
  dram.max_bursts:
    range: [1, 1048576]
    run_time: true
    default: >-
      max(8, ceil_div(2 * min(bandwidth, dram.bus_bytes) * latency_cycles, 4 * dram.bus_bytes))
    description: Bursts of a core that DRAM holds in flight.
  fetch.depth:
    range: [1, 1024]
    default: 8
    description: Instructions requested and not yet dispatched.
  queue.depth:
    range: [1, 1024]
    default: 4
    description: Instructions dispatched to an engine and not yet started.
  dma.depth:
    range: [1, 1024]
    default: 8
    description: Instructions started on LOAD, or on STORE, and not yet complete.
  affine_cycles:
    value: 7
    description: Cycles for which dispatch holds an instruction that uses an argument.
  # The processor that runs what the NPU cannot. Its cycles are estimates, at `clock_mhz`.
  host.macs_per_cycle:
    range: [0.001, 1000000]
    real: true
    run_time: true
    default: 4
    description: Multiply-accumulates of the host's products in a cycle.
  host.elements_per_cycle:
    range: [0.001, 1000000]
    real: true
    run_time: true
    default: 1
    description: Elements of the host's other operators in a cycle.
  host.bytes_per_cycle:
    range: [0.001, 1000000]
    real: true
    run_time: true
    default: 4
    description: Bytes that the host converts to or from the NPU's form in a cycle.
  host.handover_cycles:
    range: [0, 1000000000]
    run_time: true
    default: 2000
    description: Cycles to pass from a stage to the next.
  host.pj_per_cycle:
    range: [0, 1000000]
    real: true
    run_time: true
    default: 100
    description: Energy of a cycle of the host, with its memory.

# A message may quote any parameter in braces.
requirements:
  - holds: array.dataflow * array.sparsity == 0
    message: >-
      array.sparsity needs array.dataflow=weight, since it is a cell's own weight that picks the
      cell's data
  - holds: select(array.dataflow, shadow_weights, 1)
    message: >-
      only a weight-stationary array can do without shadow_weights; the other dataflows load while
      they compute
  - holds: mod(select(array.sparsity, sparse_factor * array.rows, 0), 4) == 0
    message: at 2:4, two rows share four of depth, so array.rows must be even, and not {array.rows}
  - holds: mod(max(array.rows, array.weight_group), min(array.rows, array.weight_group)) == 0
    message: >-
      array.weight_group is {array.weight_group}, but must divide the array's {array.rows} rows or
      be a multiple of them
  - holds: depthwise.taps_y * depthwise.taps_x <= array.rows
    message: >-
      depthwise.taps_y and depthwise.taps_x are {depthwise.taps_y} and {depthwise.taps_x}, but each
      tap needs one of the array's {array.rows} rows
  - holds: bank_bytes > 0
    message: >-
      a scratchpad bank cannot hold two lines of {line_bytes} bytes, which the array, the lanes or
      the bus need; raise scratchpad.kib or lower scratchpad.banks
  - holds: accumulator_bank_rows >= 1
    message: >-
      an accumulator bank cannot hold one row of {array.cols} int32; raise accumulator.kib or lower
      accumulator.banks
  - holds: burst_bytes >= instruction_bytes
    message: >-
      a burst of {burst_bytes} bytes cannot fetch an instruction of {instruction_bytes}; raise
      dram.burst_beats
  - holds: burst_bytes <= 4096
    message: a burst of {burst_bytes} bytes is longer than AXI's 4096; lower dram.burst_beats

# `holds` is a value that the type must be wide enough for. Signed fields are two's complement.
types:
  opcode: {bits: 8}
  wait: {bits: isa.wait_bits}
  flag: {bits: 1}
  count: {bits: isa.count_bits, min: 1}
  line_count: {bits: "max(16, isa.count_bits)", min: 1}
  line_step: {bits: "max(16, isa.count_bits)"}
  line_offset: {bits: "max(16, isa.count_bits) + 1", signed: true}
  bytes: {bits: bits(scratchpad_bytes), holds: scratchpad_bytes}
  byte_count: {bits: bits(scratchpad_bytes), holds: scratchpad_bytes, min: 1}
  byte_offset: {bits: bits(scratchpad_bytes) + 1, holds: scratchpad_bytes, signed: true}
  row: {bits: bits(accumulator_rows), holds: accumulator_rows}
  byte_or_row:
    bits: bits(max(scratchpad_bytes, accumulator_rows))
    holds: max(scratchpad_bytes, accumulator_rows)
  column_count: {bits: bits(array.cols), holds: array.cols, min: 1}
  dram_address: {bits: bits(dram_bytes), holds: dram_bytes}
  dram_offset: {bits: bits(dram_bytes) + 1, holds: dram_bytes, signed: true}
  index_count: {bits: 31, min: 1}
  zero_point: {bits: 9, holds: 255, signed: true}
  shift: {bits: 8, signed: true}
  word: {bits: 32, holds: "max(4294967295, scratchpad_bytes)"}
  element: {bits: 3, values: [float32, float16, int32, int8, uint8]}
  source: {bits: 3, values: [immediate, first, second, channel, row]}
  core_number: {bits: 4, holds: cores - 1}
  completions: {bits: 24}
  argument: {bits: 2}
  argument_value: {bits: 20}
  argument_scale: {bits: 16, min: 1}
  affine_field:
    bits: 4
    values:
      [none, skip, dram_address, run_bytes, count0, count1, count2, out_height, out_width, depth,
       channels]

# A field is [type, prose]. `name: {group: G}` stands for G's fields as `name.field`, and with
# `repeat: N` for N copies of them as `field0`, `field1` and so on.
groups:
  waits:
    description: >-
      A wait of d on an engine holds the instruction until the d-th latest of that engine's
      instructions before it has completed, and so all before that. 0 waits for nothing.
    fields:
      load: [wait, On LOAD.]
      matrix: [wait, On MATRIX.]
      vector: [wait, On VECTOR.]
      store: [wait, On STORE.]
  affine:
    description: |-
      Makes a field depend on an argument register, which the host sets before a start. With

          amount = (the register - from) * scale

      `dram_address` grows by the amount, and any other field is cut down to it. If the amount for
      any but `dram_address` is 0 or less, the instruction is skipped: it does nothing, but waits
      and completes in its turn. `skip` changes no field.
    fields:
      sets: [affine_field, A field of this instruction; of its window for `out_height` and `out_width`.]
      argument: [argument, Which register.]
      from: [argument_value, The register's value at which the amount is 0.]
      scale: [argument_scale, The amount for each further unit.]
  loop:
    description: One loop of a transfer.
    fields:
      count: [count, Steps.]
      dram_stride: [dram_offset, DRAM bytes per step.]
      scratchpad_stride: [bytes, Scratchpad bytes per step.]
  window:
    description: |-
      A window that slides over an image of `height` lines of `width` bytes. At output position
      (y, x) and tap (ky, kx), byte b is found at `address + line * pitch + column`, where

          line   = y_origin + y * y_step + ky * ky_step
          column = x_origin + x * x_step + kx * kx_step + b

      An element is padding unless its line and all its bytes are inside the image. Output positions
      are numbered `row = y * out_width + x`, and taps `tap = ky * taps_x + kx`.
    fields:
      address: [byte_or_row, Start of the image.]
      height: [line_count, Lines in the image.]
      width: [byte_count, Bytes in a line.]
      pitch: [bytes, Bytes from one line to the next.]
      y_origin: [line_offset, Line of the first position's first tap.]
      x_origin: [byte_offset, Column of the first position's first tap.]
      out_height: [count, Output positions down.]
      out_width: [count, Output positions across.]
      y_step: [line_step, Lines per position down.]
      x_step: [bytes, Bytes per position across.]
      taps_y: [line_count, Taps down.]
      taps_x: [line_count, Taps across.]
      ky_step: [line_step, Lines per tap down.]
      kx_step: [bytes, Bytes per tap across.]
  stream:
    description: >-
      Channel c of output position (y, x) is at `address + y * y_stride + x * x_stride + c * size`
      in the scratchpad, where `size` is that of an element.
    fields:
      address: [bytes, The first element.]
      y_stride: [bytes, Bytes per position down.]
      x_stride: [bytes, Bytes per position across.]
      type: [element, Type of the elements.]
      zero_point: [zero_point, Of an 8-bit type and within it; otherwise 0.]
  operand:
    description: >-
      Where an operand of the expression comes from. An `immediate` is the float32 whose bits are in
      `value`; `first` and `second` are the streams; `channel` and `row` are the float32 at
      scratchpad address `value + 4 * c` and `value + 4 * row`.
    fields:
      source: [source, Any operand takes any source.]
      value: [word, Bits or an address.]

# Every layout starts with these. Fields are packed upwards from bit 0 of byte 0.
header:
  opcode: [opcode, Which instruction this is; none has 0.]
  wait: {group: waits, description: What must complete first.}
  affines: {group: affine, repeat: 2, description: Fields that are known only at run time.}

layouts:
  transfer:
    description: Runs of bytes, at any alignment, under three loops.
    fields:
      dram_address: [dram_address, The first run in DRAM.]
      scratchpad_address: [bytes, The first run in the scratchpad.]
      run_bytes: [byte_count, Length of a run.]
      loops: {group: loop, repeat: 3, description: Innermost first.}
  indexed_transfer:
    extends: transfer
    description: >-
      Step i of the outermost loop uses, on the DRAM side, the i-th index in place of i. A negative
      index counts back from `index_limit`; one that is still out of range is a fault. No index may
      change the timing, so `dram_stride2` is a multiple of `burst_bytes`, or else a power of two of
      at least a beat, with each entry inside one aligned stride.
    fields:
      index_address: [bytes, The int32 indices in the scratchpad.]
      index_limit: [index_count, Entries in the table.]
  peer:
    description: How far another core must have got. At least one of the counts is not 0.
    fields:
      core: [core_number, The other core.]
      loads: [completions, "Instructions that its LOAD has completed, from the start of the run."]
      stores: [completions, The same of its STORE.]
  matrix:
    description: |-
      Multiplies windows of 8-bit data by 8-bit weights into the accumulator. Zero points are
      subtracted from both, padding is 0, and the int32 sums wrap. Channels are cut into tiles of
      `array.cols`, or of the array's shorter side for `depthwise` and `depthwise2d`. Channel n of
      position `row` in batch b goes to column `n % tile` of accumulator row

          accumulator_row + (b * tiles + n / tile) * positions + row

      and columns without a channel receive a sum of 0.
    fields:
      data: {group: window, description: The left operand.}
      depth: [count, Products per tap.]
      channels: [count, Output channels.]
      weight_address: [bytes, The first weight.]
      weight_stride: [bytes, Bytes per row of weights.]
      batches: [count, Independent products.]
      data_batch_stride: [bytes, Added to the data's address per batch.]
      weight_batch_stride: [bytes, Added to the weights' address per batch.]
      accumulator_row: [row, The first row of sums.]
      accumulate: [flag, Add to the accumulator instead of replacing.]
      data_signed: [flag, The data is int8 instead of uint8.]
      weight_signed: [flag, The weights are int8 instead of uint8.]
      data_zero_point: [zero_point, Within the data's type.]
      weight_zero_point: [zero_point, Within the weights' type.]
    terms:
      positions: data.out_height * data.out_width
      passes: batches * data.taps_y * data.taps_x * ceil_div(depth, array.rows)
      # Without shadow weights, a tile's last data must cross the array before the next tile loads.
      streaming: positions + select(shadow_weights, 0, array.cols - 1)
      # The sums of the other dataflows leave by a bus, which takes a cycle more.
      fill_and_drain: array.rows + array.cols + 10 + min(array.dataflow, 1)
      # The other dataflows take the positions in blocks: one to a row, or one to a column.
      blocks: ceil_div(positions, select(array.dataflow == 1, array.rows, array.cols))
      long_side: max(array.rows, array.cols)
      tile_cycles: >-
        select(array.dataflow, blocks * select(array.dataflow == 1, array.rows, long_side),
        max(streaming, array.rows))
  vector:
    description: |-
      Evaluates the instruction's expression in float32 for every output position and channel. A
      stream that no operand names is not read, but `first` always gives the loop counts. The first
      stream reads channel c at byte `c * size` of its window, and padding as 0.0. From the
      accumulator it has one tap and no padding, and reads column `c % tile_channels` of row

          first.address + (c / tile_channels) * positions + row

      An instruction that reduces combines its expression's values over the taps, leaving padding
      out; any other has one tap. If one that does not reduce has a bare operand as its expression,
      an int32 first stream, with any bias, reaches an int32 result exactly.

      One reduction may span instructions that have one output position and, unless
      `across_channels`, at most `vector.lanes` channels, within one tile if they come from the
      accumulator. After a `suspend`, the next instruction that reduces must `resume`, with the same
      reduction, direction, shift and number of results.
    fields:
      first: {group: window, description: The first stream.}
      first_type: [element, Type of the first stream in the scratchpad.]
      first_zero_point: [zero_point, Of an 8-bit type and within it; otherwise 0.]
      from_accumulator: [flag, The first stream is the accumulator's int32.]
      tile_channels: [column_count, Channels per accumulator row.]
      has_bias: [flag, Add a bias to an int32 first stream before converting it.]
      bias_address: [bytes, An int32 per channel.]
      second: {group: stream, description: The second stream.}
      second_broadcast: [flag, Every channel of the second stream reads channel 0.]
      serial: [flag, Read the streams in turn so that they may share a bank.]
      result: {group: stream, description: Where the values go.}
      channels: [count, Channels per position.]
      operands: {group: operand, repeat: 8, description: Those beyond the expression's are 0.}
      across_channels: [flag, Reduce over the channels too and write channel 0.]
      sum_shift: [shift, A sum first rounds its terms to this many fraction bits; with -128 it does not.]
      suspend: [flag, Keep the running values in the lanes and write nothing.]
      resume: [flag, Start from the values that were kept.]
      stop_on_nan: [flag, A NaN for an integer result is a fault.]
      stop_on_overflow:
        [flag, "So is a result beyond int32, a finite one beyond float16, or an 8-bit one of 65,536 or more in size."]
    # Also known here: `channel_operands` and `row_operands` count the operands of those sources,
    # `expression_cycles` is the longest path through the operators, `lanes` is the channels of a
    # step, and `reduces` is 1 or 0.
    terms:
      positions: first.out_height * first.out_width
      steps: first.taps_y * first.taps_x * (1 + serial)
      held: channel_operands + has_bias
      groups: >-
        select(from_accumulator,
        channels / tile_channels * ceil_div(tile_channels, lanes)
        + ceil_div(mod(channels, tile_channels), lanes),
        ceil_div(channels, lanes))

# What the hardware knows how to do. docs/hardware.md says how `issue` and `latency` are counted.
semantics:
  load: {engine: load, layout: transfer, issue: 2, latency: 2}
  gather: {engine: load, layout: indexed_transfer, issue: 10, latency: 2}
  store: {engine: store, layout: transfer, issue: 3, latency: 2}
  matmul:
    engine: matrix
    layout: matrix
    issue: passes * ceil_div(channels, array.cols) * tile_cycles
    latency: fill_and_drain
  matmul_t:
    engine: matrix
    layout: matrix
    # Its weights enter a column a cycle, where the others' enter a row a cycle.
    # A column is free once its lowest cell is, which on a tall array takes longer than a row.
    issue: >-
      passes * ceil_div(channels, array.cols) * select(array.dataflow,
      blocks * select(array.dataflow == 1, long_side, array.cols),
      max(streaming, array.cols) + select(shadow_weights, 0, max(array.rows - array.cols, 0)))
    latency: fill_and_drain
  depthwise:
    engine: matrix
    layout: matrix
    issue: passes * ceil_div(channels, min(array.rows, array.cols)) * tile_cycles
    latency: fill_and_drain
  matmul4:
    engine: matrix
    layout: matrix
    # A line of codes fills two rows of the array, and a group's scales are two lines.
    issue: >-
      1 + channels / array.cols * (passes * max(streaming, max(ceil_div(array.rows, 2), 2))
      + 2 * ceil_div(array.rows, array.weight_group)
      * ceil_div(depth, max(array.rows, array.weight_group)))
    latency: fill_and_drain
  depthwise2d:
    engine: matrix
    layout: matrix
    # A tile of channels reads each pixel once, those that only the last taps reach too.
    issue: >-
      batches * ceil_div(channels, min(array.rows, array.cols))
      * max((data.out_height + data.taps_y - 1) * (data.out_width + data.taps_x - 1)
      + streaming - positions, array.rows)
    latency: fill_and_drain
  matmul_sparse:
    engine: matrix
    layout: matrix
    issue: >-
      batches * data.taps_y * data.taps_x * ceil_div(depth, sparse_factor * array.rows)
      * tile_cycles
    latency: fill_and_drain
  # It ends `issue` cycles after its start, or `latency` after what it awaits, whichever is later.
  await: {engine: load, layout: peer, issue: 4, latency: 3}
  vector:
    engine: vector
    layout: vector
    issue: >-
      select(row_operands + across_channels > 0,
      positions * (row_operands + groups * (held + steps)),
      groups * (held + positions * steps))
    latency: 17 + expression_cycles + reduces * (9 + ceil_div(bits(vector.lanes - 1), 2))

# The operators of a lane, with their latencies in cycles.
operators:
  {add: 5, sub: 5, mul: 4, exp: 14, log: 14, sqrt: 14, rsqrt: 14, recip: 14, erf: 14, tanh: 14,
   min: 2, max: 2, neg: 2, abs: 2, floor: 2, ceil: 2, round: 2,
   less: 2, less_equal: 2, equal: 2, select: 2}

# An entry without `semantics` is a vector instruction, just like one that a configuration adds.
# One with `when` exists only where that holds.
instructions:
  - name: load
    opcode: 0x01
    semantics: load
    description: Copies from DRAM to the scratchpad.
  - name: gather
    opcode: 0x02
    semantics: gather
    description: Copies the entries that indices pick from a table in DRAM to the scratchpad.
  - name: store
    opcode: 0x03
    semantics: store
    description: Copies from the scratchpad to DRAM.
  - name: await
    opcode: 0x04
    semantics: await
    when: cores > 1
    description: >-
      Starts once LOAD's earlier instructions have completed, and holds LOAD until another core has
      completed so many of its own.

  - name: matmul
    opcode: 0x08
    semantics: matmul
    description: >-
      Channel n sums, over taps and k < `depth`, byte k of the data times the weight at
      `weight_address + (tap * depth + k) * weight_stride + n`.
  - name: matmul_t
    opcode: 0x09
    semantics: matmul_t
    optional: true
    description: >-
      As `matmul` with the weights transposed, at
      `weight_address + n * weight_stride + tap * depth + k`.
  - name: depthwise
    opcode: 0x0a
    semantics: depthwise
    optional: true
    description: >-
      Channel n sums, over taps, byte n of the data times the weight at
      `weight_address + tap * weight_stride + n`. `depth` is 1.
  - name: matmul4
    opcode: 0x0b
    semantics: matmul4
    optional: true
    when: array.dataflow == 0
    description: >-
      As `matmul` with 4-bit weights, for one tap, one batch and whole tiles of channels. They are
      lines of `array.cols` bytes, `weight_stride` apart. For each tile of channels and then each
      `array.rows` of depth come two lines for every group that begins there, and h lines of codes,
      where h is half the rows, rounded up, and at least 2. Line i has row i in its low nibbles and
      row i + h in its high ones. A group's lines are the low and the high bytes of a word for each
      channel, with a zero point z in 4 bits and above it a signed factor f. Code q stands for the
      weight `floor(((q - z) * f + 64) / 128)`.
  - name: depthwise2d
    opcode: 0x0c
    semantics: depthwise2d
    optional: true
    when: array.dataflow == 0
    description: >-
      As `depthwise`, but it takes all its taps at once: at most `depthwise.taps_y` by
      `depthwise.taps_x`, as far apart as its positions. With several taps down, it has at most
      `depthwise.width` positions across. The weight is at
      `weight_address + (ky * depth + kx) * weight_stride + n`, and `depth` is at most 255.
  - name: matmul_sparse
    opcode: 0x0d
    semantics: matmul_sparse
    when: array.sparsity > 0
    description: >-
      As `matmul` for `array.cols` channels, with only the weights that the pattern keeps. `depth`
      is a multiple of 4. A tap has `depth / sparse_factor` lines, `weight_stride` apart, and those
      of each 4 of depth follow one another. A line is a weight for each channel, and then 2 bits
      for each, from the lowest of a byte up, which say which of the 4 it multiplies.

  - {name: move, opcode: 0x10, operands: [x], expr: x, description: Copies and converts.}
  - {name: add, opcode: 0x11, operands: [a, b], expr: a + b, description: Adds.}
  - {name: sub, opcode: 0x12, operands: [a, b], expr: a - b, description: Subtracts.}
  - {name: mul, opcode: 0x13, operands: [a, b], expr: a * b, description: Multiplies.}
  - {name: min, opcode: 0x14, operands: [a, b], expr: "min(a, b)",
     description: "The lesser, or NaN if either is."}
  - {name: max, opcode: 0x15, operands: [a, b], expr: "max(a, b)",
     description: "The greater, or NaN if either is."}
  - {name: neg, opcode: 0x16, operands: [x], expr: -x, description: Flips the sign.}
  - {name: abs, opcode: 0x17, operands: [x], expr: abs(x), description: Clears the sign.}
  - {name: floor, opcode: 0x18, operands: [x], expr: floor(x), description: Rounds down.}
  - {name: ceil, opcode: 0x19, operands: [x], expr: ceil(x), description: Rounds up.}
  - {name: round, opcode: 0x1a, operands: [x], expr: round(x),
     description: "Rounds to the nearest integer, ties to even."}
  - {name: exp, opcode: 0x1b, operands: [x], expr: exp(x), description: Exponential.}
  - {name: log, opcode: 0x1c, operands: [x], expr: log(x), description: Natural logarithm.}
  - {name: sqrt, opcode: 0x1d, operands: [x], expr: sqrt(x), description: Square root.}
  - {name: rsqrt, opcode: 0x1e, operands: [x], expr: rsqrt(x),
     description: Reciprocal of the square root.}
  - {name: recip, opcode: 0x1f, operands: [x], expr: recip(x),
     description: Reciprocal. The lanes have no divider.}
  - {name: erf, opcode: 0x20, operands: [x], expr: erf(x), description: Error function.}
  - {name: tanh, opcode: 0x21, operands: [x], expr: tanh(x), description: Hyperbolic tangent.}
  - {name: less, opcode: 0x22, operands: [a, b], expr: a < b, description: 1 or 0.}
  - {name: less_equal, opcode: 0x23, operands: [a, b], expr: a <= b, description: 1 or 0.}
  - {name: equal, opcode: 0x24, operands: [a, b], expr: a == b, description: 1 or 0.}
  - {name: select, opcode: 0x25, operands: [c, a, b], expr: "select(c, a, b)",
     description: "Takes a unless c is zero, and then b."}
  - {name: sum, opcode: 0x26, operands: [x], expr: x,
     reduce: sum, description: Average pooling and means.}
  - {name: maximum, opcode: 0x27, operands: [x], expr: x,
     reduce: max, description: Max pooling and the largest score of a softmax.}

  # Fused instructions keep their expression's order of operations, so none of them changes a bit.
  - {name: mul_add, opcode: 0x40, operands: [a, b, c], expr: a * b + c,
     optional: true, description: "Rounds twice, as mul and add would."}
  - {name: clamp, opcode: 0x41, operands: [x, lo, hi], expr: "min(max(x, lo), hi)",
     optional: true, description: Clip and ReLU6.}
  - {name: scale_max, opcode: 0x42, operands: [x, s, lo], expr: "max(x * s, lo)",
     optional: true, description: Requantisation with ReLU.}
  - {name: scale_clamp, opcode: 0x43, operands: [x, s, lo, hi], expr: "min(max(x * s, lo), hi)",
     optional: true, description: Requantisation with Clip.}
  - {name: scale_add, opcode: 0x44, operands: [x, s, r, t], expr: x * s + r * t,
     optional: true, description: Requantisation with a residual.}
  - {name: scale_add_max, opcode: 0x45, operands: [x, s, r, t, lo], expr: "max(x * s + r * t, lo)",
     optional: true, description: Requantisation with a residual and ReLU.}
  - {name: scale_add_clamp, opcode: 0x46, operands: [x, s, r, t, lo, hi],
     expr: "min(max(x * s + r * t, lo), hi)",
     optional: true, description: Requantisation with a residual and Clip.}
  - {name: sub_mul, opcode: 0x47, operands: [x, m, s], expr: (x - m) * s,
     optional: true, description: Normalisation.}
  - {name: exp_sub, opcode: 0x48, operands: [x, m], expr: exp(x - m),
     optional: true, description: The numerator of a softmax.}
  - {name: sigmoid, opcode: 0x49, operands: [x], expr: recip(1 + exp(-x)),
     optional: true, description: The logistic function.}
  - {name: leaky_relu, opcode: 0x4a, operands: [x, a], expr: "select(x < 0, x * a, x)",
     optional: true, description: LeakyRelu and PRelu.}
  - {name: gated_clamp, opcode: 0x4b, operands: [x, a, b, lo, hi],
     expr: "x * min(max(x * a + b, lo), hi)",
     optional: true, description: Hard-swish.}
  - {name: sum_of_products, opcode: 0x4c, operands: [a, b], expr: a * b,
     reduce: sum, optional: true, description: Dot products and sums of squares.}
  - {name: mul_mul, opcode: 0x4d, operands: [x, a, b], expr: x * a * b,
     optional: true, description: The end of a softmax with its requantisation.}
  - {name: largest_size, opcode: 0x4e, operands: [x], expr: abs(x),
     reduce: max, optional: true, description: The range of a row that has its own scale.}
