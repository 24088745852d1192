; Calls from C, which has no exceptions. The words for a fault are those of runtime/calls.py.

; Gets the message of a fault, after which the call returns. Without one, the process aborts.
@lamina_fault_handler = weak global ptr null

@stderr = external global ptr
@located = private constant [18 x i8] c"%s:%u:%u: error: \00"
@unlocated = private constant [12 x i8] c"%s: error: \00"
@line = private constant [4 x i8] c"%s\0A\00"
@plain = private constant [3 x i8] c"%s\00"
@assertion = private constant [21 x i8] c"assertion failed: %s\00"
@allocation = private constant [27 x i8] c"cannot allocate %lld bytes\00"
@large_frame = private constant [57 x i8] c"stack overflow: %lld bytes are needed, and %lld are left\00"
@deep_calls = private constant [38 x i8] c"stack overflow: calls nest too deeply\00"

declare void @lamina_call(ptr, ptr, ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)
declare i32 @fprintf(ptr, ptr, ...)
declare i32 @fflush(ptr)
declare void @abort() noreturn

define internal void @describe(ptr %text, i64 %room, i64 %kind, ptr %detail, i64 %a, i64 %b) {
  switch i64 %kind, label %plain [
    i64 1, label %assertion  i64 2, label %allocation  i64 9, label %check  i64 10, label %stack
  ]
plain:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %room, ptr @plain, ptr %detail)
  ret void
assertion:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %room, ptr @assertion, ptr %detail)
  ret void
allocation:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %room, ptr @allocation, i64 %a)
  ret void
check:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %room, ptr %detail, i64 %a, i64 %b)
  ret void
stack:
  %is_deep = icmp eq i64 %a, 0
  %format = select i1 %is_deep, ptr @deep_calls, ptr @large_frame
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %room, ptr %format, i64 %a, i64 %b)
  ret void
}

; The text has 4,608 bytes. The name of a file has at most 255, so its place leaves room for the rest.
define internal void @spell(ptr %call, ptr %file, ptr %text) cold noinline {
  %report.at = getelementptr %call, ptr %call, i32 0, i32 1
  %report = load { i64, i64, ptr, i64, i64 }, ptr %report.at
  %kind = extractvalue { i64, i64, ptr, i64, i64 } %report, 0
  %site = extractvalue { i64, i64, ptr, i64, i64 } %report, 1
  %detail = extractvalue { i64, i64, ptr, i64, i64 } %report, 2
  %a = extractvalue { i64, i64, ptr, i64, i64 } %report, 3
  %b = extractvalue { i64, i64, ptr, i64, i64 } %report, 4
  %high = lshr i64 %site, 32
  %row = trunc i64 %high to i32
  %column = trunc i64 %site to i32
  %has_site = icmp ne i64 %site, 0
  %format = select i1 %has_site, ptr @located, ptr @unlocated
  %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 512, ptr %format, ptr %file, i32 %row, i32 %column)
  %written = call i32 @llvm.umin(i32 %length, i32 511)
  %rest = getelementptr i8, ptr %text, i32 %written
  call void @describe(ptr %rest, i64 4096, i64 %kind, ptr %detail, i64 %a, i64 %b)
  ret void
}

define internal void @report(ptr %call, ptr %file) cold noinline {
  %text = alloca [4608 x i8]
  call void @spell(ptr %call, ptr %file, ptr %text)
  %handler = load ptr, ptr @lamina_fault_handler
  %is_handled = icmp ne ptr %handler, null
  br i1 %is_handled, label %handle, label %abort
handle:
  call void %handler(ptr %text)
  ret void
abort:
  call i32 @fflush(ptr null)
  %stream = load ptr, ptr @stderr
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @line, ptr %text)
  call void @abort()
  unreachable
}

; Returns 1 after a fault. One that is caught is described in the error, if there is one.
define i32 @lamina_call_from_c(ptr %function, ptr %frame, ptr %file, i1 %catches, ptr %error) noinline {
  %call = alloca %call, align 16
  %end = getelementptr %call, ptr null, i64 1
  %size = ptrtoint ptr %end to i64
  call void @llvm.memset(ptr %call, i8 0, i64 %size, i1 false)
  call void @lamina_call(ptr %call, ptr %function, ptr %frame)
  %kind.at = getelementptr %call, ptr %call, i32 0, i32 1
  %kind = load i64, ptr %kind.at
  %has_failed = icmp ne i64 %kind, 0
  br i1 %has_failed, label %fault, label %done
fault:
  br i1 %catches, label %caught, label %uncaught
uncaught:
  call void @report(ptr %call, ptr %file)
  ret i32 1
caught:
  %is_wanted = icmp ne ptr %error, null
  br i1 %is_wanted, label %describe, label %failed
describe:
  call void @spell(ptr %call, ptr %file, ptr %error)
  br label %failed
failed:
  ret i32 1
done:
  ret i32 0
}
