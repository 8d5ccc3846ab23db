# Four times the cells of edge16, on twice its bandwidth.
version: 1
clock_mhz: 1000
array: {rows: 32, cols: 32}
scratchpad: {kib: 1024}
accumulator: {kib: 128}
vector: {lanes: 32}
dram: {bytes_per_cycle: 32, latency: 100}
