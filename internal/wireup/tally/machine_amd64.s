#include "textflag.h"

// func readCounter() uint64
TEXT ·readCounter(SB), NOSPLIT|NOFRAME, $0-8
	RDTSC
	SHLQ $32, DX
	ORQ  DX, AX
	MOVQ AX, ret+0(FP)
	RET

// func returnAddress(depth int) uintptr
TEXT ·returnAddress(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ depth+0(FP), CX
	MOVQ BP, AX

up:
	TESTQ AX, AX
	JZ    done
	DECQ  CX
	JS    found
	MOVQ  (AX), AX
	JMP   up

found:
	MOVQ 8(AX), AX

done:
	MOVQ AX, ret+8(FP)
	RET
