// The AXI-Lite control registers: starting a program, its status and interrupt, and the counters.
module systola_registers
  import systola_isa_pkg::*;
  import systola_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic [ 7:0] awaddr_i,
    input  logic        awvalid_i,
    output logic        awready_o,
    input  logic [31:0] wdata_i,
    input  logic [ 3:0] wstrb_i,
    input  logic        wvalid_i,
    output logic        wready_o,
    output logic        bvalid_o,
    input  logic        bready_i,
    input  logic [ 7:0] araddr_i,
    input  logic        arvalid_i,
    output logic        arready_o,
    output logic [31:0] rdata_o,
    output logic        rvalid_o,
    input  logic        rready_i,
    output logic        irq_o,

    output logic        clear_o,  // the program's cycle 0 is the next
    output logic        running_o,
    output logic        halt_o,
    output logic        abort_o,
    output logic [ 3:0] cache_o,
    output logic [ 1:0] protection_o,
    output logic [63:0] base_o,
    output logic [63:0] code_o,
    output logic [31:0] count_o,
    output arguments_t  arguments_o,
    output logic [Cores-1:0][31:0] core_starts_o,

    input logic                     idle_i,
    input fault_t                   fault_i,
    input logic [ 3:0]              fault_core_i,
    input logic [31:0]              fault_instruction_i,
    input engine_mask_t [Cores-1:0] busy_i
);
  logic write, done_q, irq_enable_q;
  fault_t fault_q;
  logic [31:0] fault_instruction_q, written;
  logic [63:0] cycles_q, busy_cycles_q[Engines];
  logic [3:0] fault_core_q;
  logic [Engines-1:0][$clog2(Cores+1)-1:0] busy, busy_q;  // how many cores' are
  logic [7:0] write_register;

  function automatic logic [31:0] value_of(logic [7:0] address);
    unique case (address & ~8'd3)
      RegisterHardwareIdLow:    value_of = HardwareId[31:0];
      RegisterHardwareIdHigh:   value_of = HardwareId[63:32];
      RegisterControl:          value_of = irq_enable_q ? ControlIrqEnable : '0;
      RegisterStatus:           value_of = (running_o ? StatusBusy : '0) |
                                    (done_q ? StatusDone : '0) | (halt_o ? StatusError : '0);
      RegisterBaseLow:          value_of = base_o[31:0];
      RegisterBaseHigh:         value_of = base_o[63:32];
      RegisterCodeLow:          value_of = code_o[31:0];
      RegisterCodeHigh:         value_of = code_o[63:32];
      RegisterInstructionCount: value_of = count_o;
      RegisterFault:            value_of = 32'(fault_q);
      RegisterFaultInstruction: value_of = fault_instruction_q;
      RegisterBusAttributes:    value_of = {24'b0, cache_o, 2'b0, protection_o};
      RegisterCyclesLow:        value_of = cycles_q[31:0];
      RegisterCyclesHigh:       value_of = cycles_q[63:32];
      RegisterLoadBusyLow:      value_of = busy_cycles_q[EngineLoad][31:0];
      RegisterLoadBusyHigh:     value_of = busy_cycles_q[EngineLoad][63:32];
      RegisterMatrixBusyLow:    value_of = busy_cycles_q[EngineMatrix][31:0];
      RegisterMatrixBusyHigh:   value_of = busy_cycles_q[EngineMatrix][63:32];
      RegisterVectorBusyLow:    value_of = busy_cycles_q[EngineVector][31:0];
      RegisterVectorBusyHigh:   value_of = busy_cycles_q[EngineVector][63:32];
      RegisterStoreBusyLow:     value_of = busy_cycles_q[EngineStore][31:0];
      RegisterStoreBusyHigh:    value_of = busy_cycles_q[EngineStore][63:32];
      RegisterArgument0:        value_of = 32'(arguments_o[0]);
      RegisterArgument1:        value_of = 32'(arguments_o[1]);
      RegisterArgument2:        value_of = 32'(arguments_o[2]);
      RegisterArgument3:        value_of = 32'(arguments_o[3]);
      RegisterFaultCore:        value_of = 32'(fault_core_q);
      default:                  value_of = '0;
    endcase
    for (int c = 1; c < Cores; c++) begin
      if ((address & ~8'd3) == RegisterCoreStart + 8'(4 * c)) value_of = core_starts_o[c];
    end
  endfunction

  // AXI allows no path from an input to an output, so both ready signals follow a cycle after both
  // halves of a write have come.
  assign awready_o      = write;
  assign wready_o       = write;
  assign arready_o      = !rvalid_o;
  assign write_register = awaddr_i & ~8'd3;

  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      write    <= 1'b0;
      bvalid_o <= 1'b0;
      rvalid_o <= 1'b0;
    end else begin
      write    <= awvalid_i && wvalid_i && !write && !bvalid_o;
      bvalid_o <= write || (bvalid_o && !bready_i);
      rvalid_o <= rvalid_o ? !rready_i : arvalid_i;
    end
    if (arvalid_i && arready_o) rdata_o <= value_of(araddr_i);
    if (awvalid_i && wvalid_i) begin
      // Bytes that are not written keep their value, but do not clear a status.
      written <= write_register == RegisterStatus ? '0 : value_of(awaddr_i);
      for (int i = 0; i < 4; i++) begin
        if (wstrb_i[i]) written[8*i+:8] <= wdata_i[8*i+:8];
      end
    end
  end

  assign clear_o =
      write && write_register == RegisterControl && (written & ControlStart) != '0 && !running_o;
  assign irq_o = done_q && irq_enable_q;

  // Dropping the low address bits keeps every burst inside a 4 KiB page.
  always_ff @(posedge clk_i) begin
    if (!rst_ni) begin
      irq_enable_q <= 1'b0;
      base_o       <= '0;
      code_o       <= '0;
      count_o      <= '0;
      arguments_o  <= '0;
      cache_o      <= 4'b0011;
      protection_o <= 2'b10;
    end else if (write) begin
      if (write_register == RegisterControl) irq_enable_q <= (written & ControlIrqEnable) != '0;
      if (!running_o) begin
        if (write_register == RegisterBaseLow) base_o[31:0] <= written & ~32'hfff;
        if (write_register == RegisterBaseHigh) base_o[63:32] <= written;
        if (write_register == RegisterCodeLow) code_o[31:0] <= written & ~32'(InstructionBytes - 1);
        if (write_register == RegisterCodeHigh) code_o[63:32] <= written;
        if (write_register == RegisterInstructionCount) count_o <= written;
        for (int i = 0; i < 4; i++) begin
          if (write_register == RegisterArgument0 + 8'(4 * i)) begin
            arguments_o[i] <= argument_value_t'(written);
          end
        end
        if (write_register == RegisterBusAttributes) begin
          {cache_o, protection_o} <= {written[7:4], written[1:0]};
        end
      end
    end
  end

  assign core_starts_o[0] = '0;
  for (genvar c = 1; c < Cores; c++) begin : g_core
    logic [31:0] start_q;

    assign core_starts_o[c] = start_q;
    always_ff @(posedge clk_i) begin
      if (write && !running_o && write_register == RegisterCoreStart + 8'(4 * c)) start_q <= written;
      if (!rst_ni) start_q <= '0;
    end
  end

  always_comb begin
    busy = '0;
    for (int e = 0; e < Engines; e++) begin
      for (int c = 0; c < Cores; c++) busy[e] += $bits(busy[e])'(busy_i[c][e]);
    end
  end

  always_ff @(posedge clk_i) begin
    busy_q <= rst_ni ? busy : '0;
    if (!rst_ni || clear_o) begin
      running_o           <= rst_ni;
      done_q              <= 1'b0;
      {halt_o, abort_o}   <= '0;
      fault_q             <= FaultNone;
      fault_core_q        <= '0;
      fault_instruction_q <= '0;
      cycles_q            <= '0;
      busy_cycles_q       <= '{default: '0};
    end else begin
      if (write && write_register == RegisterStatus && (written & StatusDone) != '0) done_q <= 1'b0;
      if (running_o && idle_i) begin
        running_o <= 1'b0;
        abort_o   <= 1'b0;
        done_q    <= 1'b1;
      end else if (running_o && write && write_register == RegisterControl &&
                   (written & ControlAbort) != '0) begin
        {halt_o, abort_o} <= '1;
        if (!halt_o) fault_q <= FaultAborted;
      end
      if (running_o && !idle_i) cycles_q <= cycles_q + 1'b1;
      for (int e = 0; e < Engines; e++) begin
        if (busy_q[e] != '0) busy_cycles_q[e] <= busy_cycles_q[e] + (Cores == 1 ? 64'd1 : 64'(busy_q[e]));
      end
      if (!halt_o && fault_i != FaultNone) begin
        halt_o              <= 1'b1;
        fault_q             <= fault_i;
        fault_core_q        <= fault_core_i;
        fault_instruction_q <= fault_instruction_i;
      end
    end
  end
endmodule
