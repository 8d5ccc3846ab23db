# The default, with Gemmini's default sizes. A file that names no base starts from here.
version: 1
clock_mhz: 1000
array: {rows: 16, cols: 16}
scratchpad: {kib: 256}
accumulator: {kib: 64}
vector: {lanes: 16}
dram: {bytes_per_cycle: 16, latency: 100}
