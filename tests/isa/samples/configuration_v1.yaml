# A configuration in version 1 of the format, which every later release must still read.
version: 1
base: tiny8
clock_mhz: 312.5
array: {rows: 12, cols: 6}
scratchpad:
  kib: 48
  banks: 6
dram: {bytes_per_cycle: 6, latency: 25}
isa.count_bits: 12
disable: [matmul_t, sigmoid]
instructions:
  - name: softsign
    operands: [x]
    expr: x * recip(1 + abs(x))
    description: A cheap squashing function.
