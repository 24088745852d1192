; The sanitizer's checks of single accesses, which are inlined into the program.
; Each does nothing unless it is `active`, as a lane of a mask may not be.

declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn cold nounwind
declare ptr @memchr(ptr, i32, i64)
; Gives its argument, with the promise that lets reads of the record move ahead of a loop's checks.
declare dereferenceable(88) align 8 ptr @lamina_record(ptr) speculatable memory(none) nounwind willreturn

define linkonce_odr void @lamina_check_index(i1 %active, ptr %record, i64 %index, i64 %size, i64 %dim, i64 %site) alwaysinline {
  %is_outside = icmp uge i64 %index, %size
  %fails = select i1 %active, i1 %is_outside, i1 false
  br i1 %fails, label %fault, label %done
fault:
  call void @lamina_fault(i64 3, i64 %site, ptr %record, i64 %index, i64 %size, i64 %dim)
  unreachable
done:
  ret void
}

define internal i64 @position(ptr %record, ptr %address) alwaysinline {
  %first = load ptr, ptr %record, !tbaa !2
  %from = ptrtoint ptr %first to i64
  %to = ptrtoint ptr %address to i64
  %position = sub i64 %to, %from
  ret i64 %position
}

define linkonce_odr i1 @lamina_holds(ptr %record, ptr %address) alwaysinline {
  %position = call i64 @position(ptr %record, ptr %address)
  %limit.at = getelementptr %record, ptr %record, i32 0, i32 1
  %limit = load i64, ptr %limit.at, !tbaa !2
  %holds = icmp ult i64 %position, %limit
  ret i1 %holds
}

; Gives the bytes that say whether those at the address were written.
define internal ptr @shadow(i64 %kind, ptr %record, ptr %limit.at, ptr %address, i64 %bytes, i64 %site) alwaysinline {
  %position = call i64 @position(ptr %record, ptr %address)
  %limit = load i64, ptr %limit.at, !tbaa !2
  %shadow.at = getelementptr %record, ptr %record, i32 0, i32 3
  %shadow = load ptr, ptr %shadow.at, !tbaa !2
  %tail = sub i64 %bytes, 1
  %starts = call i64 @llvm.usub.sat(i64 %limit, i64 %tail)
  %fits = icmp ult i64 %position, %starts
  br i1 %fits, label %done, label %fault
fault:
  call void @lamina_fault(i64 %kind, i64 %site, ptr %record, i64 %position, i64 %bytes, i64 0)
  unreachable
done:
  %marks = getelementptr i8, ptr %shadow, i64 %position
  ret ptr %marks
}

define linkonce_odr void @lamina_check_read(i1 %active, ptr %given, ptr %address, i64 %bytes, i64 %site) alwaysinline {
  %record = call ptr @lamina_record(ptr %given)
  br i1 %active, label %check, label %done
check:
  %limit.at = getelementptr %record, ptr %record, i32 0, i32 1
  %marks = call ptr @shadow(i64 4, ptr %record, ptr %limit.at, ptr %address, i64 %bytes, i64 %site)
  %unwritten.at = getelementptr %record, ptr %record, i32 0, i32 10
  %unwritten = load i64, ptr %unwritten.at, !tbaa !4
  %is_complete = icmp eq i64 %unwritten, 0
  br i1 %is_complete, label %done, label %look, !prof !5
look:
  switch i64 %bytes, label %any [i64 4, label %four  i64 8, label %eight]
four:
  %marks.4 = load i32, ptr %marks, align 1, !tbaa !4
  %written.4 = icmp eq i32 %marks.4, -1
  br i1 %written.4, label %done, label %fault
eight:
  %marks.8 = load i64, ptr %marks, align 1, !tbaa !4
  %written.8 = icmp eq i64 %marks.8, -1
  br i1 %written.8, label %done, label %fault
any:
  %gap = call ptr @memchr(ptr %marks, i32 0, i64 %bytes)
  %written = icmp eq ptr %gap, null
  br i1 %written, label %done, label %fault
fault:
  call void @lamina_fault(i64 6, i64 %site, ptr %record, i64 0, i64 0, i64 0)
  unreachable
done:
  ret void
}

; Marks bytes as written, and counts those that were not.
define internal i64 @mark(ptr %marks, i64 %bytes) noinline {
entry:
  br label %body
body:
  %i = phi i64 [0, %entry], [%next, %body]
  %count = phi i64 [0, %entry], [%total, %body]
  %at = getelementptr i8, ptr %marks, i64 %i
  %old = load i8, ptr %at
  store i8 -1, ptr %at
  %is_new = icmp eq i8 %old, 0
  %one = zext i1 %is_new to i64
  %total = add i64 %count, %one
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %next, %bytes
  br i1 %goes_on, label %body, label %done
done:
  ret i64 %total
}

define linkonce_odr void @lamina_check_write(i1 %active, ptr %given, ptr %address, i64 %bytes, i64 %site) alwaysinline {
  %record = call ptr @lamina_record(ptr %given)
  br i1 %active, label %check, label %done
check:
  %limit.at = getelementptr %record, ptr %record, i32 0, i32 2
  %marks = call ptr @shadow(i64 5, ptr %record, ptr %limit.at, ptr %address, i64 %bytes, i64 %site)
  %unwritten.at = getelementptr %record, ptr %record, i32 0, i32 10
  %unwritten = load i64, ptr %unwritten.at, !tbaa !4
  %is_complete = icmp eq i64 %unwritten, 0
  br i1 %is_complete, label %done, label %mark, !prof !5
mark:
  %is_word = icmp eq i64 %bytes, 4
  br i1 %is_word, label %word, label %any
word:
  %old = load i32, ptr %marks, align 1, !tbaa !4
  store i32 -1, ptr %marks, align 1, !tbaa !4
  %is_new = icmp eq i32 %old, 0
  %word.fresh = select i1 %is_new, i64 4, i64 0
  br label %count
any:
  %any.fresh = call i64 @mark(ptr %marks, i64 %bytes), !tbaa !4
  br label %count
count:
  %fresh = phi i64 [%word.fresh, %word], [%any.fresh, %any]
  %fewer = sub i64 %unwritten, %fresh
  store i64 %fewer, ptr %unwritten.at, !tbaa !4
  br label %done
done:
  ret void
}

; Records, marks and the program's data never overlap. Saying so lets checks move out of loops.
!0 = !{!"lamina"}
!1 = !{!"record", !0}
!2 = !{!1, !1, i64 0}
!3 = !{!"marks", !0}
!4 = !{!3, !3, i64 0}
!5 = !{!"branch_weights", i32 1000, i32 1}
