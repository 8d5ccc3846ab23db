// `await`, and the counts that other cores await. It is done in the third cycle after its start, or
// in the second after the one in which the other core's counts show what it needs.
module systola_await
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input  logic  clk_i,
    input  logic  rst_ni,
    input  logic  clear_i,
    input  logic  halt_i,  // the other core may then never get there
    input  logic  start_i,
    input  peer_t fields_i,
    output logic  busy_o,
    output logic  done_o,

    input  logic                  loaded_i,  // an instruction of this core's LOAD is done
    input  logic                  stored_i,
    output progress_t             progress_o,
    input  progress_t [Cores-1:0] progress_i
);
  peer_t peer_q;
  progress_t seen_q;
  logic has_seen_q;

  always_ff @(posedge clk_i) begin
    if (loaded_i) progress_o.loads <= progress_o.loads + 1'b1;
    if (stored_i) progress_o.stores <= progress_o.stores + 1'b1;
    if (clear_i) progress_o <= '0;

    if (!busy_o) peer_q <= fields_i;
    if (busy_o) seen_q <= 32'(peer_q.core) < Cores ? progress_i[index_bits(Cores)'(peer_q.core)] : '1;
    busy_o <= rst_ni && (start_i || (busy_o && !done_o));
    has_seen_q <= rst_ni && busy_o && !done_o;
    done_o <= rst_ni && has_seen_q && !done_o &&
        (halt_i || (seen_q.loads >= peer_q.loads && seen_q.stores >= peer_q.stores));
  end
endmodule
