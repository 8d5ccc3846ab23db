// The weight-stationary systolic array, with the triangles of registers that skew its operands and
// straighten its sums. The sums of a row of data come Rows + Cols + 1 cycles after it.
module systola_array
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic           clk_i,
    input array_operand_t data_i[Rows],
    // A tile's weights come with its first data, a row a cycle or, if transposed, a column a cycle.
    input logic           load_i,
    input logic           transposed_i,
    input array_operand_t weights_i[LongSide],

    output accumulator_data_t sums_o
);
  // Weight i is i cycles late on column i and on row i, so either way it meets the token at cell
  // (r, c) after r + c cycles.
  array_operand_t skewed_weights[LongSide], column_weights[Cols];

  for (genvar i = 0; i < LongSide; i++) begin : g_weight
    systola_delay #(.Bits($bits(array_operand_t)), .Cycles(i)) u_skew (
        .clk_i,
        .data_i(weights_i[i]),
        .data_o(skewed_weights[i])
    );
  end

  for (genvar r = 0; r < Rows; r++) begin : g_row
    array_operand_t data;
    logic load, transposed;
    array_sum_t above[Cols], sums[Cols];

    if (r == 0) begin : g_top
      assign above = '{default: '0};
      assign {load, transposed} = {load_i, transposed_i};
    end else begin : g_below
      assign above = g_row[r-1].sums;
      always_ff @(posedge clk_i) {load, transposed} <= {g_row[r-1].load, g_row[r-1].transposed};
    end

    systola_delay #(.Bits($bits(array_operand_t)), .Cycles(r + 1)) u_skew (
        .clk_i,
        .data_i(data_i[r]),
        .data_o(data)
    );

    systola_array_row u_row (
        .clk_i,
        .data_i          (data),
        .load_i          (load),
        .transposed_i    (transposed),
        .row_weight_i    (skewed_weights[r]),
        .column_weights_i(column_weights),
        .sums_i          (above),
        .sums_o          (sums)
    );
  end

  for (genvar c = 0; c < Cols; c++) begin : g_column
    array_sum_t sum;

    assign column_weights[c] = skewed_weights[c];
    systola_delay #(.Bits($bits(array_sum_t)), .Cycles(Cols - c)) u_straighten (
        .clk_i,
        .data_i(g_row[Rows-1].sums[c]),
        .data_o(sum)
    );
    assign sums_o[c] = 32'(sum);
  end
endmodule
