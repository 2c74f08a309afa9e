//go:build !race

#include "textflag.h"

// On x86 every store comes after the earlier loads and stores.
TEXT ·release(SB), NOSPLIT, $0-8
	MOVQ word+0(FP), AX
	MOVL $0, (AX)
	RET
