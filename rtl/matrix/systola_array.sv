// The systolic array of the design's dataflow. The sums of a position come Rows + Cols + 1 cycles
// after its step, or a cycle later where they leave by a bus.
module systola_array
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic                 clk_i,
    input logic                 lines_clk_i,
    input logic                 rst_ni,
    // No dataflow needs all of these.
    /* verilator lint_off UNUSEDSIGNAL */
    input array_control_t       control_i,
    input array_operand_t       data_i[DataBytes],
    input pixel_t               pixel_i,
    input array_operand_t       weights_i[LongSide],
    input array_operand_t       lower_weights_i[Cols],
    input logic [Cols-1:0][1:0] places_i,
    /* verilator lint_on UNUSEDSIGNAL */

    output accumulator_data_t sums_o
);
  if (HoldsOutputs) begin : g_outputs
    systola_output_array u_cells (
        .clk_i, .rst_ni, .data_i, .weights_i, .sums_o,
        .load_i      (control_i.load),
        .fresh_i     (control_i.fresh),
        .finishes_i  (control_i.finishes),
        .transposed_i(control_i.transposed)
    );
  end else if (HoldsInputs) begin : g_inputs
    systola_input_array u_cells (
        .clk_i, .rst_ni, .data_i, .weights_i, .sums_o,
        .load_i      (control_i.load),
        .fresh_i     (control_i.fresh),
        .transposed_i(control_i.transposed)
    );
  end else begin : g_weights
    systola_weight_array u_cells (
        .clk_i, .lines_clk_i, .rst_ni, .data_i, .pixel_i, .weights_i, .lower_weights_i, .places_i,
        .sums_o,
        .load_i      (control_i.load),
        .transposed_i(control_i.transposed),
        .sparse_i    (control_i.sparse)
    );
  end

  if (TakesBlocks) begin : g_no_lines
    logic unused_clk;
    assign unused_clk = lines_clk_i;
  end
endmodule
