//go:build !race

#include "textflag.h"

// RESTORE is FLDENV 0(SP), which the assembler cannot encode.
#define RESTORE BYTE $0xd9; BYTE $0x24; BYTE $0x24

// LOOP computes (DI) = (DI) OP (SI) on CX bytes, and clears the padding. It rounds to the nearest and never traps,
// whatever a C program has set on this thread, and leaves those settings and the flags as they were.
#define LOOP(OP) \
	FSTENV 0(SP) \
	MOVW   $0x037f, 32(SP) \
	FLDCW  32(SP) \
again: \
	FMOVX  0(DI), F0 \
	FMOVX  0(SI), F0 \
	OP     F0, F1 \
	MOVQ   $0, 8(DI) \
	FMOVXP F0, 0(DI) \
	ADDQ   $16, SI \
	ADDQ   $16, DI \
	SUBQ   $16, CX \
	JNZ    again \
	RESTORE

TEXT ·addExtended(SB), NOSPLIT, $40-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	LOOP(FADDDP)
	RET

TEXT ·mulExtended(SB), NOSPLIT, $40-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	LOOP(FMULDP)
	RET
