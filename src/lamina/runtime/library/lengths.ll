; Setting the length of Arm's scalable vectors, for the calling thread and those that it starts.

@refusal = private constant [88 x i8] c"cannot set the length of vectors: it takes SVE or SME, and a power of two from 128 bits\00"

declare i32 @prctl(i32, ...)
declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn

; Linux takes the longest that the processor has, up to the given one.
define internal void @set_length(i32 %option, i32 %bits) {
  %narrow = lshr i32 %bits, 3
  %bytes = zext i32 %narrow to i64
  %status = call i32 (i32, ...) @prctl(i32 %option, i64 %bytes)
  %ones = call i32 @llvm.ctpop(i32 %bits)
  %is_power = icmp eq i32 %ones, 1
  %is_set = icmp sge i32 %status, 0
  %is_fine = and i1 %is_power, %is_set
  br i1 %is_fine, label %done, label %fault
fault:
  call void @lamina_fault(i64 -1, i64 0, ptr @refusal, i64 0, i64 0, i64 0)
  unreachable
done:
  ret void
}

define void @setArmVLBits(i32 %bits) {
  call void @set_length(i32 50, i32 %bits)
  ret void
}

define void @setArmSVLBits(i32 %bits) {
  call void @set_length(i32 63, i32 %bits)
  ret void
}
