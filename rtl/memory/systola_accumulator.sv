// The accumulator: rows of int32 that MATRIX adds to, one a cycle, and that VECTOR reads.
module systola_accumulator
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    // The row is announced a cycle before its sums, and is written in the cycle that they come.
    input row_access_t       update_i,
    input logic              accumulate_i,
    input accumulator_data_t sums_i,

    input  row_access_t       read_i,
    output accumulator_data_t read_data_o  // in the next cycle
);
  row_access_t write_q;
  logic accumulate_q, forward_q;
  accumulator_data_t before_sums, after_sums, written_q;
  logic [32*Cols-1:0] read_data[2];

  always_ff @(posedge clk_i) begin
    write_q <= update_i;
    if (!rst_ni) write_q.valid <= 1'b0;
    accumulate_q <= accumulate_i;
    // The RAM cannot yet have what is written in the cycle of the read.
    forward_q <= write_q.valid && write_q.row == update_i.row;
    if (write_q.valid && write_q.row == update_i.row) written_q <= after_sums;
  end

  assign before_sums = !accumulate_q ? '0 : forward_q ? written_q : read_data[0];
  for (genvar c = 0; c < Cols; c++) begin : g_column
    assign after_sums[c] = before_sums[c] + sums_i[c];
  end
  assign read_data_o = read_data[1];

  systola_banks #(
      .Banks   (AccumulatorBanks),
      .BankRows(AccumulatorBankRows),
      .RowBits ($bits(row_t)),
      .Bytes   (4 * Cols),
      .Readers (2),
      .Writers (1)
  ) u_banks (
      .clk_i, .rst_ni,
      .read_i      ('{update_i.valid, read_i.valid}),
      .read_row_i  ('{update_i.row, read_i.row}),
      .read_data_o (read_data),
      .write_i     ('{write_q.valid}),
      .write_row_i ('{write_q.row}),
      .write_mask_i('{{4 * Cols{1'b1}}}),
      .write_data_i('{after_sums})
  );
endmodule
