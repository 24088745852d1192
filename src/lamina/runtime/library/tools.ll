; The clocks, allocators and random numbers of upstream's runner.

@stderr = external global ptr
@flops = private constant [12 x i8] c"%lf GFLOPS\0A\00"

declare i32 @fprintf(ptr, ptr, ...)
declare i32 @clock_gettime(i32, ptr)
declare ptr @malloc(i64)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)

define void @printFlops(double %flops) {
  %stream = load ptr, ptr @stderr
  %billions = fdiv double %flops, 1.0e9
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @flops, double %billions)
  ret void
}

define i64 @_mlir_ciface_nanoTime() {
  %slot = alloca {i64, i64}
  call i32 @clock_gettime(i32 0, ptr %slot)
  %time = load {i64, i64}, ptr %slot
  %seconds = extractvalue {i64, i64} %time, 0
  %rest = extractvalue {i64, i64} %time, 1
  %whole = mul i64 %seconds, 1000000000
  %nanoseconds = add i64 %whole, %rest
  ret i64 %nanoseconds
}

define double @rtclock() {
  %count = call i64 @_mlir_ciface_nanoTime()
  %nanoseconds = sitofp i64 %count to double
  %seconds = fdiv double %nanoseconds, 1.0e9
  ret double %seconds
}

define ptr @mlirAlloc(i64 %size) {
  %block = call ptr @malloc(i64 %size)
  ret ptr %block
}

define ptr @mlirAlignedAlloc(i64 %alignment, i64 %size) {
  %block = call ptr @aligned_alloc(i64 %alignment, i64 %size)
  ret ptr %block
}

define void @mlirFree(ptr %block) {
  call void @free(ptr %block)
  ret void
}

define void @mlirAlignedFree(ptr %block) {
  call void @free(ptr %block)
  ret void
}

; The Mersenne Twister MT19937: its words, and the place of the next.
%twister = type { [624 x i32], i64 }

define ptr @rtsrand(i64 %seed) {
entry:
  %state = call ptr @malloc(i64 2504)
  %first = trunc i64 %seed to i32
  br label %fill
fill:
  %i = phi i32 [0, %entry], [%next, %fill]
  %word = phi i32 [%first, %entry], [%following, %fill]
  %at = getelementptr i32, ptr %state, i32 %i
  store i32 %word, ptr %at
  %next = add i32 %i, 1
  %top = lshr i32 %word, 30
  %mixed = xor i32 %word, %top
  %scaled = mul i32 %mixed, 1812433253
  %following = add i32 %scaled, %next
  %goes_on = icmp ult i32 %next, 624
  br i1 %goes_on, label %fill, label %done
done:
  %place.at = getelementptr %twister, ptr %state, i32 0, i32 1
  store i64 0, ptr %place.at
  ret ptr %state
}

define void @rtdrand(ptr %state) {
  call void @free(ptr %state)
  ret void
}

; 32 random bits. Each word is twisted just before it is used.
define internal i64 @draw(ptr %state) {
  %place.at = getelementptr %twister, ptr %state, i32 0, i32 1
  %place = load i64, ptr %place.at
  %after = add i64 %place, 1
  %ahead = add i64 %place, 397
  %next = urem i64 %after, 624
  %far = urem i64 %ahead, 624
  store i64 %next, ptr %place.at
  %own.at = getelementptr i32, ptr %state, i64 %place
  %next.at = getelementptr i32, ptr %state, i64 %next
  %far.at = getelementptr i32, ptr %state, i64 %far
  %own.word = load i32, ptr %own.at
  %next.word = load i32, ptr %next.at
  %far.word = load i32, ptr %far.at
  %high = and i32 %own.word, u0x80000000
  %low = and i32 %next.word, u0x7FFFFFFF
  %joined = or i32 %high, %low
  %half = lshr i32 %joined, 1
  %is_odd = trunc i32 %joined to i1
  %twist = select i1 %is_odd, i32 u0x9908B0DF, i32 0
  %twisted = xor i32 %half, %twist
  %y0 = xor i32 %twisted, %far.word
  store i32 %y0, ptr %own.at
  %s1 = lshr i32 %y0, 11
  %y1 = xor i32 %y0, %s1
  %s2 = shl i32 %y1, 7
  %m2 = and i32 %s2, u0x9D2C5680
  %y2 = xor i32 %y1, %m2
  %s3 = shl i32 %y2, 15
  %m3 = and i32 %s3, u0xEFC60000
  %y3 = xor i32 %y2, %m3
  %s4 = lshr i32 %y3, 18
  %y4 = xor i32 %y3, %s4
  %bits = zext i32 %y4 to i64
  ret i64 %bits
}

; A number from 0 to `most`, by Lemire's method. A wide one is drawn in two halves.
define i64 @rtrand(ptr %state, i64 %most) {
entry:
  %most.high = lshr i64 %most, 32
  %is_narrow = icmp eq i64 %most.high, 0
  br i1 %is_narrow, label %narrow, label %wide
narrow:
  %range = add i64 %most, 1
  %bits = call i64 @draw(ptr %state)
  %product = mul i64 %bits, %range
  %fraction = and i64 %product, 4294967295
  %excess = urem i64 4294967296, %range
  %is_biased = icmp ult i64 %fraction, %excess
  %scaled = lshr i64 %product, 32
  br i1 %is_biased, label %narrow, label %done
wide:
  %high = call i64 @rtrand(ptr %state, i64 %most.high)
  %low = call i64 @draw(ptr %state)
  %shifted = shl i64 %high, 32
  %joined = or i64 %shifted, %low
  %is_past = icmp ugt i64 %joined, %most
  br i1 %is_past, label %wide, label %done
done:
  %number = phi i64 [%scaled, %narrow], [%joined, %wide]
  ret i64 %number
}

declare ptr @lamina_first_element(i64, ptr)

; Puts the number `i` at `j`, and what was there at `i`.
define internal void @enter(ptr %numbers, i64 %i, i64 %j) {
  %i.at = getelementptr i64, ptr %numbers, i64 %i
  %j.at = getelementptr i64, ptr %numbers, i64 %j
  %moved = load i64, ptr %j.at
  store i64 %moved, ptr %i.at
  store i64 %i, ptr %j.at
  ret void
}

; Fills a buffer with a random permutation. To give upstream's, one draw serves two places if it can.
define void @_mlir_ciface_shuffle(ptr %buffer, ptr %state) {
entry:
  %numbers = call ptr @lamina_first_element(i64 8, ptr %buffer)
  %size.at = getelementptr %descriptor, ptr %buffer, i32 0, i32 3
  %size = load i64, ptr %size.at
  %is_empty = icmp sle i64 %size, 0
  br i1 %is_empty, label %done, label %start
start:
  store i64 0, ptr %numbers
  %is_short = icmp ult i64 %size, 65536
  br label %head
head:
  %i = phi i64 [1, %start], [%second, %one], [%third, %two]
  %second = add i64 %i, 1
  %third = add i64 %i, 2
  %left = sub i64 %size, %i
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %choose
choose:
  %is_odd = trunc i64 %left to i1
  %takes_two = select i1 %is_odd, i1 false, i1 %is_short
  br i1 %takes_two, label %two, label %one
one:
  %j = call i64 @rtrand(ptr %state, i64 %i)
  call void @enter(ptr %numbers, i64 %i, i64 %j)
  br label %head
two:
  %pairs = mul i64 %second, %third
  %most = sub i64 %pairs, 1
  %pair = call i64 @rtrand(ptr %state, i64 %most)
  %j.first = udiv i64 %pair, %third
  %j.second = urem i64 %pair, %third
  call void @enter(ptr %numbers, i64 %i, i64 %j.first)
  call void @enter(ptr %numbers, i64 %second, i64 %j.second)
  br label %head
done:
  ret void
}
