; The files of sparse tensors: their names, their faults, and writing them.

; A message outlives the call that failed, so it is kept here until 16 more have been made.
@messages = internal global [16 x [5120 x i8]] zeroinitializer
@message_count = internal global i64 0
@stdout = external global ptr

@plain_locale = private constant [2 x i8] c"C\00"
@variable = private constant [11 x i8] c"TENSOR%llu\00"
@unset = private constant [54 x i8] c"the environment variable %s must name a tensor's file\00"
@two_parts = private constant [7 x i8] c"%s: %s\00"
@write_mode = private constant [2 x i8] c"w\00"
@header = private constant [36 x i8] c"# extended FROSTT format\0A%lld %lld\0A\00"
@integer = private constant [7 x i8] c"%lld%c\00"
@unsigned = private constant [7 x i8] c"%llu%c\00"
@real = private constant [5 x i8] c"%.*g\00"
@word = private constant [5 x i8] c"%s%c\00"

declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn
declare ptr @__errno_location()
declare ptr @strerror(i32)
declare ptr @getenv(ptr)
declare ptr @newlocale(i32, ptr, ptr)
declare ptr @uselocale(ptr)
declare double @strtod(ptr, ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)
declare i32 @fprintf(ptr, ptr, ...)
declare ptr @fopen(ptr, ptr)
declare i32 @fflush(ptr)
declare i32 @ferror(ptr)
declare i32 @fclose(ptr)

; Lowering replaces each call of this by its place in the source, if faults are reported.
define i64 @lamina_site() {
  ret i64 0
}

; Ends the call with a message, which `format` makes of two strings.
define void @lamina_file_fault(i64 %site, ptr %format, ptr %first, ptr %second) noreturn cold {
  %count = atomicrmw add ptr @message_count, i64 1 monotonic
  %slot = and i64 %count, 15
  %message = getelementptr [5120 x i8], ptr @messages, i64 %slot
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %message, i64 5120, ptr %format, ptr %first, ptr %second)
  call void @lamina_fault(i64 -1, i64 %site, ptr %message, i64 0, i64 0, i64 0)
  unreachable
}

; Ends the call with what the system says of its last failure.
define void @lamina_file_failed(i64 %site, ptr %name) noreturn cold {
  %errno.at = call ptr @__errno_location()
  %errno = load i32, ptr %errno.at
  %cause = call ptr @strerror(i32 %errno)
  call void @lamina_file_fault(i64 %site, ptr @two_parts, ptr %name, ptr %cause)
  unreachable
}

define ptr @lamina_file_open(i64 %site, ptr %name, ptr %mode) {
  %file = call ptr @fopen(ptr %name, ptr %mode)
  %failed = icmp eq ptr %file, null
  br i1 %failed, label %fault, label %done
fault:
  call void @lamina_file_failed(i64 %site, ptr %name)
  unreachable
done:
  ret ptr %file
}

; Files have a decimal point, whatever locale the process has chosen. This one is never allocated.
define ptr @lamina_file_locale() {
  %locale = call ptr @newlocale(i32 0, ptr @plain_locale, ptr null)
  ret ptr %locale
}

define ptr @getTensorFilename(i64 %number) {
  %variable = alloca [32 x i8]
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %variable, i64 32, ptr @variable, i64 %number)
  %name = call ptr @getenv(ptr %variable)
  %is_unset = icmp eq ptr %name, null
  br i1 %is_unset, label %fault, label %done
fault:
  call void @lamina_file_fault(i64 0, ptr @unset, ptr %variable, ptr null)
  unreachable
done:
  ret ptr %name
}

; Starts a file in extended FROSTT format. The empty name stands for standard output.
define ptr @lamina_writer_open(i64 %site, ptr %name, i64 %rank, i64 %count) {
entry:
  %standard = load ptr, ptr @stdout
  %initial = load i8, ptr %name
  %is_unnamed = icmp eq i8 %initial, 0
  br i1 %is_unnamed, label %start, label %open
open:
  %opened = call ptr @lamina_file_open(i64 %site, ptr %name, ptr @write_mode)
  br label %start
start:
  %file = phi ptr [%standard, %entry], [%opened, %open]
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr @header, i64 %rank, i64 %count)
  ret ptr %file
}

; `end` is the character that follows the number.
define void @lamina_writer_integer(ptr %file, i64 %number, i32 %is_unsigned, i32 %end) {
  %is_signed = icmp eq i32 %is_unsigned, 0
  %format = select i1 %is_signed, ptr @integer, ptr @unsigned
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr %format, i64 %number, i32 %end)
  ret void
}

; Writes six digits, or as many more as it takes to read the number back.
define void @lamina_writer_real(ptr %file, double %number, i32 %is_single, i32 %end) {
entry:
  %text = alloca [32 x i8]
  %plain = call ptr @lamina_file_locale()
  %outer = call ptr @uselocale(ptr %plain)
  %is_double = icmp eq i32 %is_single, 0
  br label %try
try:
  %digits = phi i32 [6, %entry], [%more, %try]
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 32, ptr @real, i32 %digits, double %number)
  %double = call double @strtod(ptr %text, ptr null)
  %single = fptrunc double %double to float
  %rounded = fpext float %single to double
  %read = select i1 %is_double, double %double, double %rounded
  %differs = fcmp one double %read, %number
  %next = add i32 %digits, 1
  %skips = icmp eq i32 %next, 10
  %more = select i1 %skips, i32 15, i32 %next
  %has_more = icmp ult i32 %digits, 17
  %goes_on = and i1 %differs, %has_more
  br i1 %goes_on, label %try, label %done
done:
  call ptr @uselocale(ptr %outer)
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr @word, ptr %text, i32 %end)
  ret void
}

define void @lamina_writer_close(i64 %site, ptr %name, ptr %file) {
entry:
  %standard = load ptr, ptr @stdout
  %is_standard = icmp eq ptr %file, %standard
  br i1 %is_standard, label %flush, label %close
flush:
  call i32 @fflush(ptr %file)
  ret void
close:
  %earlier = call i32 @ferror(ptr %file)
  %last = call i32 @fclose(ptr %file)
  %either = or i32 %earlier, %last
  %failed = icmp ne i32 %either, 0
  br i1 %failed, label %fault, label %done
fault:
  call void @lamina_file_failed(i64 %site, ptr %name)
  unreachable
done:
  ret void
}
