# Sixteen times the cells of edge16, on four times its bandwidth.
version: 1
clock_mhz: 1000
array: {rows: 64, cols: 64}
scratchpad: {kib: 4096}
accumulator: {kib: 512}
vector: {lanes: 64}
dram: {bytes_per_cycle: 64, latency: 100}
