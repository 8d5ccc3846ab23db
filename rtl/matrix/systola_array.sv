// The weight-stationary systolic array, with the triangles of registers that skew its operands and
// straighten its sums. The sums of a row of data come Rows + Cols + 1 cycles after it.
module systola_array
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic           clk_i,
    input logic           lines_clk_i,  // runs while a valid pixel is on its way
    input logic           rst_ni,
    input array_operand_t data_i[Rows],
    input pixel_t         pixel_i,  // if valid, data i goes down column i
    // A tile's weights come with its first data, a row a cycle or, if transposed, a column a cycle.
    input logic           load_i,
    input logic           transposed_i,
    input array_operand_t weights_i[LongSide],
    // The same for the rows from HalfRows on, while the upper ones may be loading the next tile.
    input array_operand_t lower_weights_i[Cols],

    output accumulator_data_t sums_o
);
  // With shadow weights, weight i waits i cycles at the edge of column i and of row i. Either way
  // cell (r, c) takes it after r + c cycles, just as the tile before has passed that cell. Without
  // them a whole row or column takes its weights at once, so the tile before must have left it.
  array_operand_t skewed_weights[LongSide], column_weights[2][Cols];

  // Bit i: a tile began i cycles ago. All cells that load together share it.
  localparam int RowSteps = HasShadowWeights ? Rows + Cols - 1 : Rows;
  localparam int ColumnSteps = HasShadowWeights ? Rows + Cols - 1 : Cols;
  logic [RowSteps-1:0] by_rows;
  logic [RowSteps-2:0] by_rows_q;
  logic [ColumnSteps-1:0] by_columns;
  logic [ColumnSteps-2:0] by_columns_q;

  assign by_rows    = {by_rows_q, load_i && !transposed_i};
  assign by_columns = {by_columns_q, load_i && transposed_i};

  always_ff @(posedge clk_i) begin
    by_rows_q    <= rst_ni ? by_rows[RowSteps-2:0] : '0;
    by_columns_q <= rst_ni ? by_columns[ColumnSteps-2:0] : '0;
  end

  for (genvar i = 0; i < LongSide; i++) begin : g_weight
    systola_delay #(.Bits($bits(array_operand_t)), .Cycles(HasShadowWeights ? i : 0)) u_skew (
        .clk_i,
        .data_i(weights_i[i]),
        .data_o(skewed_weights[i])
    );
  end

  // Entry i is that of i cycles ago. Most of the later ones serve only as `valid`.
  /* verilator lint_off UNUSEDSIGNAL */
  pixel_t pixels[TapRows+ShortSide];
  /* verilator lint_on UNUSEDSIGNAL */
  array_operand_t streams[DepthwiseTapsY][Cols];

  assign pixels[0] = pixel_i;
  for (genvar i = 1; i < TapRows + ShortSide; i++) begin : g_pixel
    systola_delay #(.Bits($bits(pixel_t)), .Cycles(1)) u_skew (
        .clk_i, .data_i(pixels[i-1]), .data_o(pixels[i]));
  end

  for (genvar c = 0; c < Cols; c++) begin : g_lines
    array_operand_t lines[DepthwiseTapsY];

    if (HasDepthwise2d && c < ShortSide) begin : g_buffers
      pixel_t timed[DepthwiseTapsY];
      for (genvar g = 0; g < DepthwiseTapsY; g++) begin : g_group
        assign timed[g] = pixels[c+g*DepthwiseTapsX];
      end
      systola_line_buffers u_buffers (
          .clk_i(lines_clk_i), .data_i(g_row[c].data), .pixels_i(timed), .streams_o(lines));
    end else begin : g_none
      logic unused_clk;
      assign unused_clk = lines_clk_i;
      assign lines = '{default: '0};
    end
    for (genvar g = 0; g < DepthwiseTapsY; g++) begin : g_group
      assign streams[g][c] = lines[g];
    end
  end

  for (genvar r = 0; r < Rows; r++) begin : g_row
    array_operand_t data;
    logic [Cols-1:0] plain, transposed, slides;
    array_sum_t above[Cols], sums[Cols];

    if (r == 0) begin : g_top
      assign above = '{default: '0};
    end else begin : g_below
      assign above = g_row[r-1].sums;
    end

    if (HasShadowWeights) begin : g_wave
      assign {plain, transposed} = {by_rows[r+:Cols], by_columns[r+:Cols]};
    end else begin : g_at_once
      assign {plain, transposed} = {{Cols{by_rows[r]}}, by_columns};
    end

    for (genvar c = 0; c < Cols; c++) begin : g_mode
      if (r < TapRows && c < ShortSide) begin : g_tap
        assign slides[c] = pixels[r+c].valid;
      end else begin : g_other
        assign slides[c] = 1'b0;
      end
    end

    systola_delay #(.Bits($bits(array_operand_t)), .Cycles(r)) u_skew (
        .clk_i,
        .data_i(data_i[r]),
        .data_o(data)
    );

    systola_array_row u_row (
        .clk_i,
        .data_i          (data),
        .slides_i        (slides),
        .streams_i       (streams[r<TapRows?r/DepthwiseTapsX : 0]),
        .load_i          (plain | transposed),
        .transposed_i    (transposed),
        .row_weight_i    (skewed_weights[r]),
        .column_weights_i(column_weights[r >= HalfRows]),
        .sums_i          (above),
        .sums_o          (sums)
    );
  end

  for (genvar c = 0; c < Cols; c++) begin : g_column
    array_sum_t sum;

    assign column_weights[0][c] = skewed_weights[c];
    if (HasMatmul4) begin : g_two_buses
      systola_delay #(.Bits($bits(array_operand_t)), .Cycles(HasShadowWeights ? c : 0)) u_skew (
          .clk_i,
          .data_i(lower_weights_i[c]),
          .data_o(column_weights[1][c])
      );
    end else begin : g_one_bus
      array_operand_t unused_weight;
      assign unused_weight = lower_weights_i[c];
      assign column_weights[1][c] = skewed_weights[c];
    end
    systola_delay #(.Bits($bits(array_sum_t)), .Cycles(Cols - c)) u_straighten (
        .clk_i,
        .data_i(g_row[Rows-1].sums[c]),
        .data_o(sum)
    );
    assign sums_o[c] = 32'(sum);
  end
endmodule
