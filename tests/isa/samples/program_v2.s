# `append` adds a row of 4 bytes to a log, and `read` gives the log's first rows beside 4 constant
# bytes. program_v2.npu is assembled from this.
.version 2
.hardware tiny8 dram.latency=20
.dram bytes=2048
.argument row min=0 max=7
.argument rows min=0 max=8
.state log address=256 bytes=32
.constant mark type=uint8 shape=4 address=128
.bytes 01 02 09 09
.recipe "mark #0" type=uint8 shape=2
.step shape=4 fill=9
.copy shape=2 from=0 from_strides=1 to=0 to_strides=1

.entry append
.input x type=uint8 shape=4 address=0
.layer append kind=copy
  load run_bytes=4
  store wait.load=1 sets0=dram_address scale0=4 dram_address=256 run_bytes=4

.entry read
.output y type=uint8 shape=9x4 address=64
.layer read kind=copy
  load dram_address=128 run_bytes=4
  load sets0=run_bytes argument0=1 scale0=4 dram_address=256 scratchpad_address=4 run_bytes=32
  store wait.load=1 dram_address=64 run_bytes=4
  store sets0=run_bytes argument0=1 scale0=4 dram_address=68 scratchpad_address=4 run_bytes=32
