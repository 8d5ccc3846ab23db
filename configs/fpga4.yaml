# Fits a Lattice ECP5-85F. `systola synthesize --fpga ecp5-85f --config fpga4` routes it.
version: 1
clock_mhz: 70
array: {rows: 4, cols: 4}
scratchpad: {kib: 32, banks: 4}
accumulator: {kib: 8}
vector: {lanes: 1}
dram: {bytes_per_cycle: 4, latency: 20, mib: 256}
isa: {count_bits: 12, wait_bits: 4}
fetch: {depth: 2}
queue: {depth: 2}
dma: {depth: 2}
