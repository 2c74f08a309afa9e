#include "textflag.h"

TEXT ·floatControl(SB), NOSPLIT, $0-4
	STMXCSR control+0(FP)
	RET

TEXT ·setFloatControl(SB), NOSPLIT, $0-4
	LDMXCSR control+0(FP)
	RET
