#include "textflag.h"

// LOOKUP sets each byte of out to the needles that allow the text's byte at this offset from it.
#define LOOKUP(offset, low, high, out) \
	ADD   $offset, R4, R5               \
	VLD1  (R5), [out.B16]               \
	VUSHR $4, out.B16, V11.B16          \
	VAND  V8.B16, out.B16, out.B16      \
	VTBL  out.B16, [low.B16], out.B16   \
	VTBL  V11.B16, [high.B16], V11.B16  \
	VAND  V11.B16, out.B16, out.B16

// func skipNEON(tables *nibbleTables, text []byte) int
TEXT ·skipNEON(SB), NOSPLIT, $0-40
	MOVD tables+0(FP), R0
	MOVD text_base+8(FP), R1
	MOVD text_len+16(FP), R2
	SUB  $19, R2 // a round tests 16 positions, and reads 3 bytes more
	MOVD $0, R3

	VLD1.P 64(R0), [V0.B16, V1.B16, V2.B16, V3.B16]
	VLD1   (R0), [V4.B16, V5.B16, V6.B16, V7.B16]
	VMOVI  $15, V8.B16

round:
	CMP R2, R3
	BGT done
	ADD R3, R1, R4
	LOOKUP(0, V0, V1, V9)
	LOOKUP(1, V2, V3, V10)
	VAND V10.B16, V9.B16, V9.B16
	LOOKUP(2, V4, V5, V10)
	VAND V10.B16, V9.B16, V9.B16
	LOOKUP(3, V6, V7, V10)
	VAND V10.B16, V9.B16, V9.B16

	VMOV V9.D[0], R5
	VMOV V9.D[1], R6
	ORR  R6, R5
	CBNZ R5, done
	ADD  $16, R3
	B    round

done:
	MOVD R3, ret+32(FP)
	RET
