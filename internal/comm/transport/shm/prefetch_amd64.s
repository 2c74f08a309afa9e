//go:build linux

#include "textflag.h"

// func prefetchForWrite(c *cell)
TEXT ·prefetchForWrite(SB), NOSPLIT, $0-8
	MOVQ c+0(FP), AX
	BYTE $0x0f; BYTE $0x0d; BYTE $0x08 // PREFETCHW (AX), which processors without it ignore
	RET
