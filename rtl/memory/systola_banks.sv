// Rows spread over contiguous banks, each with one read and one write port. There is no arbiter:
// the program keeps its engines apart, and assertions hold it to that.
module systola_banks
  import systola_pkg::*;
#(
    parameter int Banks    = 2,
    parameter int BankRows = 2,
    parameter int RowBits  = 2,
    parameter int Bytes    = 4,
    parameter int Readers  = 2,
    parameter int Writers  = 1
) (
    input  logic               clk_i,
    input  logic               rst_ni,
    input  logic               read_i      [Readers],
    input  logic [RowBits-1:0] read_row_i  [Readers],
    output logic [8*Bytes-1:0] read_data_o [Readers],  // in the next cycle
    input  logic               write_i     [Writers],
    input  logic [RowBits-1:0] write_row_i [Writers],
    input  logic [  Bytes-1:0] write_mask_i[Writers],
    input  logic [8*Bytes-1:0] write_data_i[Writers]
);
  typedef logic [index_bits(Banks)-1:0] bank_t;
  typedef logic [index_bits(BankRows)-1:0] bank_row_t;

  function automatic bank_t bank_of(logic [RowBits-1:0] row);
    return bank_t'(row / RowBits'(BankRows));
  endfunction

  function automatic bank_row_t row_in_bank(logic [RowBits-1:0] row);
    return bank_row_t'(row % RowBits'(BankRows));
  endfunction

  logic [8*Bytes-1:0] bank_data[Banks];

  for (genvar b = 0; b < Banks; b++) begin : g_bank
    logic [Readers-1:0] readers;
    logic [Writers-1:0] writers;
    bank_row_t read_row;
    logic [index_bits(Writers)-1:0] writer;

    always_comb begin
      read_row = '0;
      writer   = '0;
      for (int p = 0; p < Readers; p++) begin
        readers[p] = read_i[p] && bank_of(read_row_i[p]) == bank_t'(b);
        if (readers[p]) read_row = row_in_bank(read_row_i[p]);
      end
      for (int p = 0; p < Writers; p++) begin
        writers[p] = write_i[p] && bank_of(write_row_i[p]) == bank_t'(b);
        if (writers[p]) writer = $bits(writer)'(p);
      end
    end

    systola_ram #(.Rows(BankRows), .Bytes(Bytes)) u_ram (
        .clk_i,
        .read_i      (|readers),
        .read_row_i  (read_row),
        .read_data_o (bank_data[b]),
        .write_i     (rst_ni && |writers),
        .write_row_i (row_in_bank(write_row_i[writer])),
        .write_mask_i(write_mask_i[writer]),
        .write_data_i(write_data_i[writer])
    );

`ifndef SYNTHESIS
    OneReader : assert property (@(posedge clk_i) disable iff (!rst_ni) $onehot0(readers));
    OneWriter : assert property (@(posedge clk_i) disable iff (!rst_ni) $onehot0(writers));
`endif
  end

  for (genvar p = 0; p < Readers; p++) begin : g_reader
    bank_t bank_q;
    always_ff @(posedge clk_i) begin
      if (read_i[p]) bank_q <= bank_of(read_row_i[p]);
    end
    assign read_data_o[p] = bank_data[bank_q];
  end
endmodule
