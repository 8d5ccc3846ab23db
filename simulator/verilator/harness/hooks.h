// Goes ahead of Verilator's run-time library, which would otherwise print and abort on a failure.
#pragma once

#define VL_USER_STOP
#define VL_USER_FATAL
#define VL_PRINTF systola_rtl_print

int systola_rtl_print(const char* format, ...);

// The FST writer of 5.052 aborts after a failed write, and has no hook. The argument throws.
#if VM_TRACE_FST
#include <cstdlib>
[[noreturn]] int systola_rtl_abort();
#define abort() exit(systola_rtl_abort())
#endif
