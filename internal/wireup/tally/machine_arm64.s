#include "textflag.h"

// func readCounter() uint64
TEXT ·readCounter(SB), NOSPLIT|NOFRAME, $0-8
	MRS  CNTVCT_EL0, R0
	MOVD R0, ret+0(FP)
	RET

// func returnAddress(depth int) uintptr
TEXT ·returnAddress(SB), NOSPLIT|NOFRAME, $0-16
	MOVD depth+0(FP), R1
	MOVD R29, R0

up:
	CBZ  R0, done
	CBZ  R1, found
	SUB  $1, R1
	MOVD (R0), R0
	B    up

found:
	MOVD 8(R0), R0

done:
	MOVD R0, ret+8(FP)
	RET
