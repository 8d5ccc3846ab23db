// The scratchpad. Even and odd lines lie in separate arrays, so that a port can move a line's worth
// of bytes from any address in one cycle.
module systola_scratchpad
  import systola_isa_pkg::*;
  import systola_pkg::*;
#(
    parameter int Readers = 6,
    parameter int Writers = 2
) (
    input  logic    clk_i,
    input  logic    rst_ni,
    input  access_t read_i      [Readers],
    output line_t   read_data_o [Readers],  // in the next cycle
    input  access_t write_i     [Writers],
    input  line_t   write_data_i[Writers]
);
  typedef logic [LineBytes-1:0] mask_t;

  logic read_enable[Readers][2], write_enable[Writers][2];
  pair_t read_pair[Readers][2], write_pair[Writers][2];
  mask_t write_mask[Writers][2];
  line_t rotated[Writers];

  for (genvar p = 0; p < Writers; p++) begin : g_writer
    logic odd;
    logic [LineBits-1:0] offset;
    mask_t in_first_line, in_next_line;

    systola_line_decoder u_decoder (
        .access_i(write_i[p]),
        .enable_o(write_enable[p]),
        .pair_o  (write_pair[p])
    );

    assign {odd, offset} = write_i[p].address[LineBits:0];
    assign {in_next_line, in_first_line} =
        {mask_t'(0), byte_mask(write_i[p].first, write_i[p].limit)} << offset;
    assign write_mask[p][0] = odd ? in_next_line : in_first_line;
    assign write_mask[p][1] = odd ? in_first_line : in_next_line;
    assign rotated[p] = line_t'({2{write_data_i[p]}} >> {-offset, 3'b000});
  end

  for (genvar half = 0; half < 2; half++) begin : g_half
    logic reads[Readers], writes[Writers];
    pair_t read_rows[Readers], write_rows[Writers];
    mask_t masks[Writers];
    line_t lines[Readers];

    for (genvar p = 0; p < Readers; p++) begin : g_read
      assign reads[p]     = read_enable[p][half];
      assign read_rows[p] = read_pair[p][half];
    end
    for (genvar p = 0; p < Writers; p++) begin : g_write
      assign writes[p]     = write_enable[p][half];
      assign write_rows[p] = write_pair[p][half];
      assign masks[p]      = write_mask[p][half];
    end

    systola_banks #(
        .Banks   (ScratchpadBanks),
        .BankRows(BankBytes / (2 * LineBytes)),
        .RowBits ($bits(pair_t)),
        .Bytes   (LineBytes),
        .Readers (Readers),
        .Writers (Writers)
    ) u_banks (
        .clk_i, .rst_ni,
        .read_i      (reads),
        .read_row_i  (read_rows),
        .read_data_o (lines),
        .write_i     (writes),
        .write_row_i (write_rows),
        .write_mask_i(masks),
        .write_data_i(rotated)
    );
  end

  for (genvar p = 0; p < Readers; p++) begin : g_reader
    logic odd_q;
    logic [LineBits-1:0] offset_q;
    line_t even_line, odd_line;

    systola_line_decoder u_decoder (
        .access_i(read_i[p]),
        .enable_o(read_enable[p]),
        .pair_o  (read_pair[p])
    );

    always_ff @(posedge clk_i) {odd_q, offset_q} <= read_i[p].address[LineBits:0];

    assign even_line = g_half[0].lines[p];
    assign odd_line = g_half[1].lines[p];
    assign read_data_o[p] =
        line_t'((odd_q ? {even_line, odd_line} : {odd_line, even_line}) >> {offset_q, 3'b000});
  end
endmodule
