# A 64-bit channel of one rank, 25.6 GB/s. The timings are those of DRAMsim3's DDR4_8Gb_x8_3200.
version: 1
clock_ns: 0.625
access_bytes: 64
row_bytes: 8192
bank_groups: 4
banks_per_group: 4
address_order: [group, column, bank]
controller_ns: 60  # our assumption
queue_depth: 32

# In clocks.
tBURST: 4
CL: 22
CWL: 16
tRCD: 22
tRP: 22
tRAS: 52
tCCD_S: 4
tCCD_L: 8
tRRD_S: 4
tRRD_L: 8
tFAW: 34
tWR: 24
tRTP: 12
tWTR_S: 4
tWTR_L: 12
tRTRS: 1
tRFC: 560
tREFI: 12480

# Derived from that file's currents, for eight chips. They leave out the I/O.
bit_pj: 5.4
activate_pj: 4200
standby_mw: 584
