# `make` builds the testbench with Verilator and runs it. `make SAMPLES=2` runs only the first two.
VERILATOR ?= verilator
JOBS ?= 0

# Paths are relative, so the folder may have spaces, which Verilator would refuse in its CURDIR.
sources := $(wildcard *.cc ../driver/*.c ../program/*.c)

.PHONY: run build clean
run: build
	obj_dir/testbench ../program $(SAMPLES)

# Without -fno-life, Verilator 5.032 can lose a write to an array that comes before a call.
build:
	$(VERILATOR) --cc --exe --build -j $(JOBS) --assert -fno-life --top-module systola_npu -F ../files.f \
	  -CFLAGS "-I../../driver -I../../program" -MAKEFLAGS "-s CURDIR=. $(OPTIMIZE:%=OPT_FAST=%)" \
	  -o testbench $(sources)

clean:
	rm -rf obj_dir
