; Refusing stack buffers and recursion that the thread's stack has no room for.

@once = internal global i32 0
; Holds the lowest address that the program may use.
@floor_key = internal global i32 0

declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn
declare i32 @pthread_once(ptr, ptr)
declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_setspecific(i32, ptr)
declare i64 @pthread_self()
declare i32 @pthread_getattr_np(i64, ptr)
declare i32 @pthread_attr_getstack(ptr, ptr, ptr)
declare i32 @pthread_attr_destroy(ptr)

define internal void @make_floor_key() {
  call i32 @pthread_key_create(ptr @floor_key, ptr null)
  ret void
}

; A quarter of the stack, or 256 KiB, is kept for frames that are not checked. A stack with no limit
; is taken to have 1 GiB. One whose place is not known gets the floor 1, and so is not checked.
define internal ptr @measure_stack() noinline {
entry:
  %attributes = alloca [16 x i64]
  %bottom.at = alloca i64
  %size.at = alloca i64
  %thread = call i64 @pthread_self()
  %status = call i32 @pthread_getattr_np(i64 %thread, ptr %attributes)
  %is_known = icmp eq i32 %status, 0
  br i1 %is_known, label %known, label %done
known:
  call i32 @pthread_attr_getstack(ptr %attributes, ptr %bottom.at, ptr %size.at)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %bottom = load i64, ptr %bottom.at
  %size = load i64, ptr %size.at
  %quarter = lshr i64 %size, 2
  %margin = call i64 @llvm.umin(i64 %quarter, i64 262144)
  %excess = call i64 @llvm.usub.sat(i64 %size, i64 1073741824)
  %unused = add i64 %margin, %excess
  %lowest = add i64 %bottom, %unused
  br label %done
done:
  %address = phi i64 [1, %entry], [%lowest, %known]
  %floor = inttoptr i64 %address to ptr
  %key = load i32, ptr @floor_key
  call i32 @pthread_setspecific(i32 %key, ptr %floor)
  ret ptr %floor
}

; Gives `size`, so that an alloca can be made to wait for the check.
define i64 @lamina_reserve_stack(i64 %size, i64 %site) {
entry:
  %here = alloca i8
  call i32 @pthread_once(ptr @once, ptr @make_floor_key)
  %key = load i32, ptr @floor_key
  %known = call ptr @pthread_getspecific(i32 %key)
  %is_first = icmp eq ptr %known, null
  br i1 %is_first, label %measure, label %check
measure:
  %measured = call ptr @measure_stack()
  br label %check
check:
  %floor = phi ptr [%known, %entry], [%measured, %measure]
  %low = ptrtoint ptr %floor to i64
  %high = ptrtoint ptr %here to i64
  %room = call i64 @llvm.usub.sat(i64 %high, i64 %low)
  %fits = icmp ult i64 %size, %room
  br i1 %fits, label %done, label %fault
fault:
  call void @lamina_fault(i64 10, i64 %site, ptr null, i64 %size, i64 %room, i64 0)
  unreachable
done:
  ret i64 %size
}
