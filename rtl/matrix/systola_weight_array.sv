// The weight-stationary systolic array, with the triangles of registers that skew its operands and
// straighten its sums.
module systola_weight_array
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic           clk_i,
    input logic           lines_clk_i,  // runs while a valid pixel is on its way
    input logic           rst_ni,
    input array_operand_t data_i[DataBytes],
    input pixel_t         pixel_i,  // if valid, data i goes down column i
    // A tile's weights come with its first data, a row a cycle or, if transposed, a column a cycle.
    input logic           load_i,
    input logic           transposed_i,
    input array_operand_t weights_i[LongSide],
    // The same for the rows from HalfRows on, while the upper ones may be loading the next tile.
    input array_operand_t lower_weights_i[Cols],
    // With sparse weights, each cell picks its data by the place that comes with its weight.
    input logic                 sparse_i,
    input logic [Cols-1:0][1:0] places_i,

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
  logic [ColumnSteps-1:0] by_columns;

  systola_wave #(.Steps(RowSteps)) u_by_rows (
      .clk_i, .rst_ni, .now_i(load_i && !transposed_i), .past_o(by_rows));
  systola_wave #(.Steps(ColumnSteps)) u_by_columns (
      .clk_i, .rst_ni, .now_i(load_i && transposed_i), .past_o(by_columns));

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
  array_operand_t streams[DepthwiseTapsY][Cols];
  /* verilator lint_on UNUSEDSIGNAL */

  // Their clock stops soon after a reset, so that must clear which are valid.
  logic [TapRows+ShortSide-1:0] valid_pixels;

  systola_wave #(.Steps(TapRows + ShortSide)) u_pixels (
      .clk_i(lines_clk_i), .rst_ni, .now_i(pixel_i.valid), .past_o(valid_pixels));
  assign pixels[0] = {valid_pixels[0], pixel_i.lines, pixel_i.column};
  for (genvar i = 1; i < TapRows + ShortSide; i++) begin : g_pixel
    logic [$bits(pixel_t)-2:0] place;

    systola_delay #(.Bits($bits(place)), .Cycles(1)) u_skew (
        .clk_i(lines_clk_i), .data_i({pixels[i-1].lines, pixels[i-1].column}), .data_o(place));
    assign pixels[i] = {valid_pixels[i], place};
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

  logic [Rows+Cols-2:0] sparse;
  array_operand_t picked[Rows][Cols];

  if (HasMatmulSparse) begin : g_sparse
    localparam int Kept = 4 / SparseFactor;
    logic [Cols-1:0][1:0] places;

    systola_wave #(.Steps(Rows + Cols - 1)) u_sparse (
        .clk_i, .rst_ni, .now_i(sparse_i), .past_o(sparse));
    for (genvar c = 0; c < Cols; c++) begin : g_place
      systola_delay #(.Bits(2), .Cycles(HasShadowWeights ? c : 0)) u_skew (
          .clk_i, .data_i(places_i[c]), .data_o(places[c]));
    end
    for (genvar g = 0; g < Rows / Kept; g++) begin : g_group
      array_operand_t [3:0] data, skewed;
      array_operand_t own[Kept][Cols];
      logic [Kept-1:0][Cols-1:0] loads;

      // Dense products leave these registers at rest.
      assign data = sparse_i ? {data_i[4*g+3], data_i[4*g+2], data_i[4*g+1], data_i[4*g]} : '0;
      systola_delay #(.Bits($bits(data)), .Cycles(g * Kept)) u_skew (
          .clk_i, .data_i(data), .data_o(skewed));
      systola_sparse_feed u_feed (
          .clk_i, .data_i(skewed), .load_i(loads), .places_i(places), .picked_o(own));
      for (genvar k = 0; k < Kept; k++) begin : g_kept
        assign loads[k] = g_row[g*Kept+k].plain;
        assign picked[g*Kept+k] = own[k];
      end
    end
  end else begin : g_dense
    logic unused_places;
    assign unused_places = ^{sparse_i, places_i};
    assign sparse = '0;
    for (genvar r = 0; r < Rows; r++) begin : g_none
      assign picked[r] = '{default: '0};
    end
  end

  for (genvar r = 0; r < Rows; r++) begin : g_row
    array_operand_t data;
    array_operand_t diverted[Cols];
    logic [Cols-1:0] plain, transposed, diverts;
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
        assign diverts[c]  = pixels[r+c].valid || sparse[r+c];
        assign diverted[c] = sparse[r+c] ? picked[r][c] : streams[r/DepthwiseTapsX][c];
      end else begin : g_other
        assign diverts[c]  = sparse[r+c];
        assign diverted[c] = picked[r][c];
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
        .diverts_i       (diverts),
        .diverted_i      (diverted),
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
