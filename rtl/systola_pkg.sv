// Types that the NPU's modules share. Parameters and instruction fields come from the generated
// systola_isa_pkg.
package systola_pkg;
  import systola_isa_pkg::*;

  localparam int LineBits = $clog2(LineBytes);
  localparam int LongSide = Rows > Cols ? Rows : Cols;
  localparam int ShortSide = Rows < Cols ? Rows : Cols;
  // Cells that hold no weights take the positions in blocks, one to a row or one to a column.
  localparam bit TakesBlocks = HoldsOutputs || HoldsInputs;
  localparam int BlockPositions = HoldsOutputs ? Rows : Cols;
  // `matmul_sparse` reads more data than the array has rows, and its weights' places after them.
  localparam int DataBytes = SparseFactor * Rows;
  localparam int SparseLineBytes = HasMatmulSparse ? Cols + (Cols + 3) / 4 : Cols;
  localparam int WeightBytes = Rows > SparseLineBytes ? Rows : SparseLineBytes;
  localparam int OperandBytes = DataBytes > WeightBytes ? DataBytes : WeightBytes;
  // What the scratchpad's ports move, but for VECTOR's.
  localparam int NarrowBytes = 1 << $clog2(OperandBytes > BusBytes ? OperandBytes : BusBytes);
  // `matmul4` loads the array's upper and lower rows side by side, after the words of their groups.
  localparam int HalfRows = Rows > 4 ? (Rows + 1) / 2 : 2;
  localparam int SpanTiles = WeightGroup > Rows ? WeightGroup / Rows : 1;
  localparam int WordLines = Rows > WeightGroup ? 2 * Rows / WeightGroup : 2;
  // `depthwise2d` gives each of its taps a row of the array, and each of its channels a column.
  localparam int TapRows = HasDepthwise2d ? DepthwiseTapsY * DepthwiseTapsX : 0;
  localparam int LinePixels = DepthwiseWidth + DepthwiseTapsX - 1;
  localparam int BankRows = BankBytes / (2 * LineBytes);  // pairs of lines
  localparam logic [1:0] AxiOkay = 2'b00;
  localparam logic [1:0] AxiIncrementing = 2'b01;

  localparam int AddressCycles = 3;  // from a sequencer's step to its addresses
  localparam int ReadCycles = 3;  // from a request to the scratchpad to its data

  // Wide enough for any window that the checker lets through, and a run of channels beyond it.
  localparam int CoordinateBits = 34;
  typedef logic signed [CoordinateBits-1:0] coordinate_t;

  typedef logic [LineBits:0] span_t;  // 0 to LineBytes
  typedef logic [8*LineBytes-1:0] line_t;
  typedef logic [LineBytes-1:0] line_mask_t;
  typedef logic [8*NarrowBytes-1:0] narrow_t;
  typedef logic [(BankRows > 1 ? $clog2(BankRows) : 1)-1:0] bank_row_t;
  typedef logic [21:0] burst_count_t;  // wraps, but holds those that are in flight
  typedef logic [(Lanes > 1 ? $clog2(Lanes) : 1)-1:0] lane_t;
  typedef logic [$clog2(Cols)-1:0] column_t;
  typedef logic [Lanes-1:0] lane_mask_t;
  typedef logic [Operands-1:0] operand_mask_t;
  typedef logic [Engines-1:0] engine_mask_t;
  localparam engine_mask_t DmaEngines =
      engine_mask_t'(1) << EngineLoad | engine_mask_t'(1) << EngineStore;
  typedef logic [Lanes-1:0][31:0] vector_data_t;
  typedef logic [Cols-1:0][31:0] accumulator_data_t;
  typedef argument_value_t [3:0] arguments_t;
  // Holds an argument times a scale, and any field that it may set.
  localparam int AmountBits = $bits(argument_value_t) + 16;
  typedef logic [($bits(dram_address_t) > AmountBits ? $bits(dram_address_t) : AmountBits)-1:0] amount_t;
  typedef logic signed [8:0] array_operand_t;
  typedef logic signed [17+$clog2(Rows):0] array_sum_t;  // holds a column's products exactly

  // The AXI4 channels of a master. What never varies is added by the top module.
  typedef struct packed {
    logic        valid;
    logic [ 7:0] len;
    logic [63:0] addr;
  } axi_address_t;

  typedef struct packed {
    logic         rready;
    axi_address_t ar;
  } axi_read_request_t;

  typedef struct packed {
    logic                  arready;
    logic                  rvalid;
    logic                  rlast;
    logic [           1:0] rresp;
    logic [8*BusBytes-1:0] rdata;
  } axi_read_reply_t;

  typedef struct packed {
    axi_address_t          aw;
    logic                  wvalid;
    logic                  wlast;
    logic [  BusBytes-1:0] wstrb;
    logic [8*BusBytes-1:0] wdata;
  } axi_write_request_t;

  typedef struct packed {
    logic       awready;
    logic       wready;
    logic       bvalid;
    logic [1:0] bresp;
  } axi_write_reply_t;

  // Byte i of a scratchpad port's data is at `address + i`, and only first <= i < limit take part.
  // So `address` itself may lie in padding, and wraps.
  typedef struct packed {
    logic   valid;
    bytes_t address;
    span_t  first;
    span_t  limit;
  } access_t;

  typedef struct packed {
    logic valid;
    row_t row;
  } row_access_t;

  typedef struct packed {
    logic        is_signed;
    zero_point_t zero_point;
  } operand_format_t;

  // Where a pixel of `depthwise2d` stands in its pass.
  typedef logic [2:0] tap_t;
  typedef struct packed {
    logic                            valid;
    tap_t                            lines;  // above it, of those that its taps reach
    logic [$clog2(LinePixels+1)-1:0] column;
  } pixel_t;

  // What the array does with the operands that come beside it.
  typedef struct packed {
    logic load;        // a tile begins
    logic fresh;       // and the cells take new sums or new data, if they hold those
    logic finishes;    // and it ends the sums that they hold
    logic transposed;
    logic sparse;
  } array_control_t;

  typedef struct packed {
    access_t         data;
    pixel_t          pixel;
    operand_format_t data_format;
    access_t         weights;
    operand_format_t weight_format;
    logic            words;  // the weights' line is of `matmul4`, and holds these
    logic            codes;
    array_control_t  control;
    row_access_t     sums;
    logic            accumulate;
    logic            last;
  } matrix_step_t;

  // The instructions that a core has completed.
  typedef struct packed {
    completions_t stores;
    completions_t loads;
  } progress_t;

  // What the vector datapath does in one cycle with the data that arrives beside it.
  typedef struct packed {
    // Operand registers to fill: from either stream, converted, or from `immediates`.
    operand_mask_t             take_first;
    operand_mask_t             take_second;
    operand_mask_t             take_immediate;
    logic [Operands-1:0][31:0] immediates;
    // The bias register takes the first stream's raw words, or is added to them as int32.
    logic                      take_bias;
    logic                      add_bias;

    element_t    first_type;
    zero_point_t first_zero_point;
    logic        first_broadcast;   // every lane takes element 0
    lane_mask_t  present;           // the other lanes of the first stream are 0.0, and no terms
    element_t    second_type;
    zero_point_t second_zero_point;
    logic        second_broadcast;

    // Evaluate the expression, once the registers are filled.
    logic   fire;
    logic   restart;          // a reduction forgets its running values first
    logic   across_channels;  // and combines all lanes in lane 0
    shift_t sum_shift;
    lane_t  first_total;      // the lane that keeps the running value of this step's first channel

    access_t     result;  // valid if this step's values are written
    element_t    result_type;
    zero_point_t result_zero_point;
    stops_t      stops;
    logic        last;    // of its instruction
  } lane_step_t;

  // A step of VECTOR with its reads.
  typedef struct packed {
    lane_step_t  step;
    access_t     first;  // also of held operands
    access_t     second;
    row_access_t accumulator;
    column_t     column;
  } vector_step_t;

  // Where a step's values go.
  typedef struct packed {
    access_t     access;
    element_t    element;
    zero_point_t zero_point;
    stops_t      stops;
    logic        last;
  } destination_t;

  function automatic logic [1:0] element_size_log2(element_t element);
    if (element inside {ElementInt8, ElementUint8}) return 2'd0;
    return element == ElementFloat16 ? 2'd1 : 2'd2;
  endfunction

  function automatic access_t only_if(logic valid, access_t access);
    return {valid && access.valid, access.address, access.first, access.limit};
  endfunction

  // Which of an outer and an inner loop advance with a step.
  function automatic logic [1:0] nested(logic advance, logic last_inner);
    return {advance && last_inner, advance};
  endfunction

  function automatic line_mask_t byte_mask(span_t first, span_t limit);
    return ({LineBytes{1'b1}} << first) & ~({LineBytes{1'b1}} << limit);
  endfunction

  // {row / bank_rows, row % bank_rows}. A divider would not meet the clock.
  function automatic logic [63:0] split_row(logic [31:0] row, int bank_rows, int banks);
    logic [31:0] rest;
    if ((bank_rows & (bank_rows - 1)) == 0) return {row / 32'(bank_rows), row % 32'(bank_rows)};
    split_row = {32'd0, row};
    for (int bank = 1; bank < banks; bank++) begin
      rest = row - 32'(bank * bank_rows);
      if (!rest[31]) split_row = {32'(bank), rest};
    end
  endfunction

  // A width of at least one bit for an index into `count` things.
  function automatic int index_bits(int count);
    return count > 1 ? $clog2(count) : 1;
  endfunction
endpackage
