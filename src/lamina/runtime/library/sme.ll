; The routines that LLVM calls in code for SME, as Arm's procedure call standard defines them.
; Most may change only x14 to x17. LLVM cannot define such a function, and has no assembler for Arm
; on other hosts, so they are machine words, which a test assembles from the comments.

; Gives whether SME is present, streaming and using ZA, and the pending save.
define void @__arm_sme_state() naked noinline prologue [5 x i32] [
  i32 u0xD53B4240, ;    mrs x0, svcr
  i32 u0x92400400, ;    and x0, x0, #3
  i32 u0xB2420400, ;    orr x0, x0, #0xc000000000000000
  i32 u0xD53BD0A1, ;    mrs x1, tpidr2_el0
  i32 u0xD65F03C0  ;    ret
] {
  unreachable
}

; Carries out a save of ZA that a caller left pending. Its block has the buffer and the rows.
define void @__arm_tpidr2_save() naked noinline prologue [13 x i32] [
  i32 u0xD53BD0B0, ;    mrs x16, tpidr2_el0
  i32 u0xB4000170, ;    cbz x16, 2f
  i32 u0xF9400211, ;    ldr x17, [x16]
  i32 u0x7940120E, ;    ldrh w14, [x16, #8]
  i32 u0xB4000111, ;    cbz x17, 2f
  i32 u0x340000EE, ;    cbz w14, 2f
  i32 u0x5280000F, ;    mov w15, #0
  i32 u0xE1206220, ; 1: str za[w15, 0], [x17]
  i32 u0x04315831, ;    addsvl x17, x17, #1
  i32 u0x110005EF, ;    add w15, w15, #1
  i32 u0x6B0E01FF, ;    cmp w15, w14
  i32 u0x54FFFF83, ;    b.lo 1b
  i32 u0xD65F03C0  ; 2: ret
] {
  unreachable
}

; Loads ZA from the buffer of such a block.
define void @__arm_tpidr2_restore() naked noinline prologue [11 x i32] [
  i32 u0xF9400011, ;    ldr x17, [x0]
  i32 u0x7940100E, ;    ldrh w14, [x0, #8]
  i32 u0xB4000111, ;    cbz x17, 2f
  i32 u0x340000EE, ;    cbz w14, 2f
  i32 u0x5280000F, ;    mov w15, #0
  i32 u0xE1006220, ; 1: ldr za[w15, 0], [x17]
  i32 u0x04315831, ;    addsvl x17, x17, #1
  i32 u0x110005EF, ;    add w15, w15, #1
  i32 u0x6B0E01FF, ;    cmp w15, w14
  i32 u0x54FFFF83, ;    b.lo 1b
  i32 u0xD65F03C0  ; 2: ret
] {
  unreachable
}

; Carries out a pending save, and turns ZA off.
define void @__arm_za_disable() naked noinline prologue [15 x i32] [
  i32 u0xD53BD0B0, ;    mrs x16, tpidr2_el0
  i32 u0xB4000170, ;    cbz x16, 2f
  i32 u0xF9400211, ;    ldr x17, [x16]
  i32 u0x7940120E, ;    ldrh w14, [x16, #8]
  i32 u0xB4000111, ;    cbz x17, 2f
  i32 u0x340000EE, ;    cbz w14, 2f
  i32 u0x5280000F, ;    mov w15, #0
  i32 u0xE1206220, ; 1: str za[w15, 0], [x17]
  i32 u0x04315831, ;    addsvl x17, x17, #1
  i32 u0x110005EF, ;    add w15, w15, #1
  i32 u0x6B0E01FF, ;    cmp w15, w14
  i32 u0x54FFFF83, ;    b.lo 1b
  i32 u0xD51BD0BF, ; 2: msr tpidr2_el0, xzr
  i32 u0xD503447F, ;    smstop za
  i32 u0xD65F03C0  ;    ret
] {
  unreachable
}

; The length of a vector, in units of 64 bits.
define void @__arm_get_current_vg() naked noinline prologue [2 x i32] [
  i32 u0x04E0E3E0, ;    cntd x0
  i32 u0xD65F03C0  ;    ret
] {
  unreachable
}

; The C library's versions of the rest may use instructions that streaming mode lacks.
define ptr @__arm_sc_memmove(ptr %to, ptr %from, i64 %size) #0 {
entry:
  %is_forward = icmp ult ptr %to, %from
  br label %head
head:
  %count = phi i64 [0, %entry], [%next, %body]
  %is_done = icmp eq i64 %count, %size
  br i1 %is_done, label %done, label %body
body:
  %next = add i64 %count, 1
  %from_end = sub i64 %size, %next
  %i = select i1 %is_forward, i64 %count, i64 %from_end
  %from.at = getelementptr i8, ptr %from, i64 %i
  %to.at = getelementptr i8, ptr %to, i64 %i
  %byte = load i8, ptr %from.at
  store i8 %byte, ptr %to.at
  br label %head
done:
  ret ptr %to
}

define ptr @__arm_sc_memcpy(ptr %to, ptr %from, i64 %size) #0 {
entry:
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %body]
  %is_done = icmp uge i64 %i, %size
  br i1 %is_done, label %done, label %body
body:
  %mask = call <vscale x 16 x i1> @llvm.get.active.lane.mask(i64 %i, i64 %size)
  %from.at = getelementptr i8, ptr %from, i64 %i
  %to.at = getelementptr i8, ptr %to, i64 %i
  %bytes = call <vscale x 16 x i8> @llvm.masked.load(ptr %from.at, <vscale x 16 x i1> %mask, <vscale x 16 x i8> poison)
  call void @llvm.masked.store(<vscale x 16 x i8> %bytes, ptr %to.at, <vscale x 16 x i1> %mask)
  %scale = call i64 @llvm.vscale()
  %step = mul i64 %scale, 16
  %next = add i64 %i, %step
  br label %head
done:
  ret ptr %to
}

define ptr @__arm_sc_memset(ptr %to, i32 %value, i64 %size) #0 {
entry:
  %byte = trunc i32 %value to i8
  %lane = insertelement <vscale x 16 x i8> poison, i8 %byte, i32 0
  %bytes = shufflevector <vscale x 16 x i8> %lane, <vscale x 16 x i8> poison, <vscale x 16 x i32> zeroinitializer
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %body]
  %is_done = icmp uge i64 %i, %size
  br i1 %is_done, label %done, label %body
body:
  %mask = call <vscale x 16 x i1> @llvm.get.active.lane.mask(i64 %i, i64 %size)
  %to.at = getelementptr i8, ptr %to, i64 %i
  call void @llvm.masked.store(<vscale x 16 x i8> %bytes, ptr %to.at, <vscale x 16 x i1> %mask)
  %scale = call i64 @llvm.vscale()
  %step = mul i64 %scale, 16
  %next = add i64 %i, %step
  br label %head
done:
  ret ptr %to
}

define ptr @__arm_sc_memchr(ptr %data, i32 %value, i64 %size) #0 {
entry:
  %wanted = trunc i32 %value to i8
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %body]
  %is_done = icmp eq i64 %i, %size
  br i1 %is_done, label %done, label %body
body:
  %at = getelementptr i8, ptr %data, i64 %i
  %byte = load i8, ptr %at
  %next = add i64 %i, 1
  %is_found = icmp eq i8 %byte, %wanted
  br i1 %is_found, label %done, label %head
done:
  %found = phi ptr [null, %head], [%at, %body]
  ret ptr %found
}

attributes #0 = { "aarch64_pstate_sm_compatible" "aarch64_preserves_za" "no-builtins" }
