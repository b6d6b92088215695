#include "textflag.h"

// NEXT_ROUND goes on unless the flags say that BX, which has a bit for each position, has one set. It leaves the result in AX.
#define NEXT_ROUND \
	JNZ  found   \
	ADDQ $32, AX \
	JMP  round   \
found:           \
	BSFL BX, BX  \
	ADDQ BX, AX  \
done:            \
	VZEROUPPER

// LOOKUP sets each byte of out to the needles that allow the text's byte at this offset from it.
#define LOOKUP(offset, low, high, out) \
	VMOVDQU offset(SI)(AX*1), out \
	VPSRLW  $4, out, Y11          \
	VPAND   Y8, out, out          \
	VPAND   Y8, Y11, Y11          \
	VPSHUFB out, low, out         \
	VPSHUFB Y11, high, Y11        \
	VPAND   Y11, out, out

// func skipAVX2(tables *nibbleTables, text []byte) int
TEXT ·skipAVX2(SB), NOSPLIT, $0-40
	MOVQ tables+0(FP), DX
	MOVQ text_base+8(FP), SI
	MOVQ text_len+16(FP), CX
	SUBQ $35, CX // a round tests 32 positions, and reads 3 bytes more
	XORQ AX, AX

	VBROADCASTI128 0(DX), Y0
	VBROADCASTI128 16(DX), Y1
	VBROADCASTI128 32(DX), Y2
	VBROADCASTI128 48(DX), Y3
	VBROADCASTI128 64(DX), Y4
	VBROADCASTI128 80(DX), Y5
	VBROADCASTI128 96(DX), Y6
	VBROADCASTI128 112(DX), Y7
	MOVQ           $15, BX
	VMOVQ          BX, X8
	VPBROADCASTB   X8, Y8
	VPXOR          Y12, Y12, Y12

round:
	CMPQ AX, CX
	JGT  done
	LOOKUP(0, Y0, Y1, Y9)
	LOOKUP(1, Y2, Y3, Y10)
	VPAND Y10, Y9, Y9
	LOOKUP(2, Y4, Y5, Y10)
	VPAND Y10, Y9, Y9
	LOOKUP(3, Y6, Y7, Y10)
	VPAND Y10, Y9, Y9

	VPCMPEQB  Y12, Y9, Y9
	VPMOVMSKB Y9, BX
	XORL      $-1, BX
	NEXT_ROUND
	MOVQ AX, ret+32(FP)
	RET

// COMPARE sets each byte of out if the text's byte at this offset from it has the needle's fixed bits.
#define COMPARE(offset, mask, value, out) \
	VPAND    offset(SI)(AX*1), mask, out \
	VPCMPEQB value, out, out

// func skipLoneAVX2(lone *maskedNeedle, text []byte) int
TEXT ·skipLoneAVX2(SB), NOSPLIT, $0-40
	MOVQ lone+0(FP), DX
	MOVQ text_base+8(FP), SI
	MOVQ text_len+16(FP), CX
	SUBQ $35, CX
	XORQ AX, AX

	VPBROADCASTB 0(DX), Y0
	VPBROADCASTB 1(DX), Y1
	VPBROADCASTB 2(DX), Y2
	VPBROADCASTB 3(DX), Y3
	VPBROADCASTB 4(DX), Y4
	VPBROADCASTB 5(DX), Y5
	VPBROADCASTB 6(DX), Y6
	VPBROADCASTB 7(DX), Y7

round:
	CMPQ AX, CX
	JGT  done
	COMPARE(0, Y0, Y4, Y8)
	COMPARE(1, Y1, Y5, Y9)
	VPAND Y9, Y8, Y8
	COMPARE(2, Y2, Y6, Y9)
	VPAND Y9, Y8, Y8
	COMPARE(3, Y3, Y7, Y9)
	VPAND Y9, Y8, Y8

	VPMOVMSKB Y8, BX
	TESTL     BX, BX
	NEXT_ROUND
	MOVQ AX, ret+32(FP)
	RET
