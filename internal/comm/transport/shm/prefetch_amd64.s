//go:build linux

#include "textflag.h"

// func prefetchForWrite(p unsafe.Pointer, n int)
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ n+8(FP), CX

next:
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which processors without it ignore
	ADDQ $64, AX
	SUBQ $64, CX
	JG   next
	RET
