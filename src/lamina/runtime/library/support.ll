; Printing and copying, under the names that upstream's runner gives them, and conversions that
; LLVM leaves to a library.

@signed = private constant [5 x i8] c"%lld\00"
@unsigned = private constant [5 x i8] c"%llu\00"
@nine_digits = private constant [7 x i8] c"%09llu\00"
@real = private constant [3 x i8] c"%g\00"
@string = private constant [3 x i8] c"%s\00"
@open = private constant [3 x i8] c"( \00"
@close = private constant [3 x i8] c" )\00"
@comma = private constant [3 x i8] c", \00"
@newline = private constant [2 x i8] c"\0A\00"

declare i32 @printf(ptr, ...)

define void @printI64(i64 %number) {
  call i32 (ptr, ...) @printf(ptr @signed, i64 %number)
  ret void
}

define void @printU64(i64 %number) {
  call i32 (ptr, ...) @printf(ptr @unsigned, i64 %number)
  ret void
}

; Prints an unsigned number of `count` words, the lowest first, and leaves it zero.
define void @lamina_print_words(ptr %words, i64 %count) {
entry:
  br label %divide
divide:
  %left = phi i64 [%count, %entry], [%i, %divide]
  %carry = phi i64 [0, %entry], [%rest, %divide]
  %seen = phi i32 [0, %entry], [%any, %divide]
  %i = sub i64 %left, 1
  %at = getelementptr i32, ptr %words, i64 %i
  %word = load i32, ptr %at
  %low = zext i32 %word to i64
  %high = shl i64 %carry, 32
  %both = or i64 %high, %low
  %quotient = udiv i64 %both, 1000000000
  %rest = urem i64 %both, 1000000000
  %kept = trunc i64 %quotient to i32
  store i32 %kept, ptr %at
  %any = or i32 %seen, %kept
  %goes_on = icmp ne i64 %i, 0
  br i1 %goes_on, label %divide, label %divided
divided:
  %is_first = icmp eq i32 %any, 0
  br i1 %is_first, label %first, label %later
first:
  call void @printU64(i64 %rest)
  ret void
later:
  call void @lamina_print_words(ptr %words, i64 %count)
  call i32 (ptr, ...) @printf(ptr @nine_digits, i64 %rest)
  ret void
}

define void @printF64(double %number) {
  call i32 (ptr, ...) @printf(ptr @real, double %number)
  ret void
}

define void @printF32(float %number) {
  %wide = fpext float %number to double
  call void @printF64(double %wide)
  ret void
}

define void @printF16(i16 %bits) {
  %number = bitcast i16 %bits to half
  %wide = fpext half %number to double
  call void @printF64(double %wide)
  ret void
}

define void @printBF16(i16 %bits) {
  %number = bitcast i16 %bits to bfloat
  %wide = fpext bfloat %number to double
  call void @printF64(double %wide)
  ret void
}

define void @printString(ptr %text) {
  call i32 (ptr, ...) @printf(ptr @string, ptr %text)
  ret void
}

define void @printOpen() {
  call void @printString(ptr @open)
  ret void
}

define void @printClose() {
  call void @printString(ptr @close)
  ret void
}

define void @printComma() {
  call void @printString(ptr @comma)
  ret void
}

define void @printNewline() {
  call void @printString(ptr @newline)
  ret void
}

; Copies the dimensions from `dim` on, between two places that are laid out as two descriptors say.
define void @lamina_copy_elements(i64 %bytes, i64 %rank, i64 %dim, ptr %source, ptr %from, ptr %target, ptr %to) {
entry:
  %is_element = icmp eq i64 %dim, %rank
  br i1 %is_element, label %element, label %dimension
element:
  call void @llvm.memmove(ptr %to, ptr %from, i64 %bytes, i1 false)
  ret void
dimension:
  %inner = add i64 %dim, 1
  %stride.word = add i64 %rank, %dim
  %size.at = getelementptr %descriptor, ptr %source, i32 0, i32 3, i64 %dim
  %from.stride.at = getelementptr %descriptor, ptr %source, i32 0, i32 3, i64 %stride.word
  %to.stride.at = getelementptr %descriptor, ptr %target, i32 0, i32 3, i64 %stride.word
  %size = load i64, ptr %size.at
  %from.stride = load i64, ptr %from.stride.at
  %to.stride = load i64, ptr %to.stride.at
  %is_last = icmp eq i64 %inner, %rank
  %from.is_dense = icmp eq i64 %from.stride, 1
  %to.is_dense = icmp eq i64 %to.stride, 1
  %is_dense = and i1 %from.is_dense, %to.is_dense
  %is_row = and i1 %is_last, %is_dense
  br i1 %is_row, label %row, label %head
row:
  %length = mul i64 %size, %bytes
  call void @llvm.memmove(ptr %to, ptr %from, i64 %length, i1 false)
  ret void
head:
  %i = phi i64 [0, %dimension], [%next, %body]
  %goes_on = icmp slt i64 %i, %size
  br i1 %goes_on, label %body, label %done
body:
  %step = mul i64 %i, %bytes
  %from.shift = mul i64 %step, %from.stride
  %to.shift = mul i64 %step, %to.stride
  %from.part = getelementptr i8, ptr %from, i64 %from.shift
  %to.part = getelementptr i8, ptr %to, i64 %to.shift
  call void @lamina_copy_elements(i64 %bytes, i64 %rank, i64 %inner, ptr %source, ptr %from.part, ptr %target, ptr %to.part)
  %next = add i64 %i, 1
  br label %head
done:
  ret void
}

define ptr @lamina_first_element(i64 %bytes, ptr %buffer) {
  %head = load %descriptor, ptr %buffer
  %aligned = extractvalue %descriptor %head, 1
  %offset = extractvalue %descriptor %head, 2
  %shift = mul i64 %offset, %bytes
  %first = getelementptr i8, ptr %aligned, i64 %shift
  ret ptr %first
}

define void @memrefCopy(i64 %bytes, ptr %source.unranked, ptr %target.unranked) {
  %source.pair = load %unranked, ptr %source.unranked
  %target.pair = load %unranked, ptr %target.unranked
  %rank = extractvalue %unranked %source.pair, 0
  %source = extractvalue %unranked %source.pair, 1
  %target = extractvalue %unranked %target.pair, 1
  %from = call ptr @lamina_first_element(i64 %bytes, ptr %source)
  %to = call ptr @lamina_first_element(i64 %bytes, ptr %target)
  call void @lamina_copy_elements(i64 %bytes, i64 %rank, i64 0, ptr %source, ptr %from, ptr %target, ptr %to)
  ret void
}

; Rounds to nearest, ties to even, and keeps a NaN a NaN.
define bfloat @__truncsfbf2(float %number) {
  %bits = bitcast float %number to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %biased = add i32 %bits, %bias
  %rounded = lshr i32 %biased, 16
  %quiet = or i32 %high, 64
  %is_nan = fcmp uno float %number, %number
  %chosen = select i1 %is_nan, i32 %quiet, i32 %rounded
  %half = trunc i32 %chosen to i16
  %result = bitcast i16 %half to bfloat
  ret bfloat %result
}

; A narrower number can be rounded from this as if from the double, so nothing is rounded twice.
define internal float @rounded_to_odd(double %number) {
  %narrow = fptrunc double %number to float
  %back = fpext float %narrow to double
  %size = call double @llvm.fabs(double %number)
  %back.size = call double @llvm.fabs(double %back)
  %went_up = fcmp ogt double %back.size, %size
  %is_inexact = fcmp one double %back, %number
  %bits = bitcast float %narrow to i32
  %excess = zext i1 %went_up to i32
  %sticky = zext i1 %is_inexact to i32
  %cut = sub i32 %bits, %excess
  %odd = or i32 %cut, %sticky
  %rounded = bitcast i32 %odd to float
  ret float %rounded
}

define bfloat @__truncdfbf2(double %number) {
  %odd = call float @rounded_to_odd(double %number)
  %result = call bfloat @__truncsfbf2(float %odd)
  ret bfloat %result
}

; libgcc has it only since GCC 12. Adding a power of two rounds the number to the step of its binade.
define half @__truncdfhf2(double %number) {
  %bits = bitcast double %number to i64
  %size = call double @llvm.fabs(double %number)
  %bounded = call double @llvm.minnum(double %size, double 65536.0)
  %normal = call double @llvm.maxnum(double %bounded, double 0x3F10000000000000)
  %normal.bits = bitcast double %normal to i64
  %exponent = lshr i64 %normal.bits, 52
  %shifted = add i64 %exponent, 42
  %power.bits = shl i64 %shifted, 52
  %power = bitcast i64 %power.bits to double
  %sum = fadd double %bounded, %power
  %sum.bits = bitcast double %sum to i64
  %steps = sub i64 %sum.bits, %power.bits
  %binades = sub i64 %exponent, 1009
  %base = shl i64 %binades, 10
  %finite = add i64 %base, %steps
  %is_nan = fcmp uno double %number, %number
  %magnitude = select i1 %is_nan, i64 u0x7E00, i64 %finite
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, u0x8000
  %whole = or i64 %sign, %magnitude
  %narrow = trunc i64 %whole to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}
