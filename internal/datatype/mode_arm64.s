#include "textflag.h"

TEXT ·floatControl(SB), NOSPLIT, $0-4
	MOVD FPCR, R0
	MOVW R0, control+0(FP)
	RET

TEXT ·setFloatControl(SB), NOSPLIT, $0-4
	MOVWU control+0(FP), R0
	MOVD  R0, FPCR
	RET
