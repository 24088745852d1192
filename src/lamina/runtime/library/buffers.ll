; Printing and comparing whole buffers, for the entry points that codegen/utilities.py writes.
; `%show(stream, element)` prints one element, and `%agree(actual, expected)` compares two.

@stdout = external global ptr
@stderr = external global ptr
@head = private constant [38 x i8] c"%sbase@ = %#llx rank = %lld offset = \00"
@number = private constant [7 x i8] c"%s%lld\00"
@spaces = private constant [8 x i8] c", %s%*s\00"
@empty = private constant [1 x i8] c"\00"
@comma = private constant [3 x i8] c", \00"
@newline = private constant [2 x i8] c"\0A\00"
@sizes = private constant [11 x i8] c" sizes = [\00"
@strides = private constant [14 x i8] c"] strides = [\00"
@data = private constant [10 x i8] c" data = \0A\00"
@differs = private constant [5 x i8] c" != \00"
@offset = private constant [16 x i8] c" offset = %lld\0A\00"

declare i32 @fprintf(ptr, ptr, ...)
declare i32 @fputs(ptr, ptr)
declare i32 @fputc(i32, ptr)
declare i32 @fflush(ptr)
declare i32 @memcmp(ptr, ptr, i64)

define internal void @list(ptr %stream, ptr %opening, ptr %numbers, i64 %count) {
entry:
  call i32 @fputs(ptr %opening, ptr %stream)
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %body]
  %separator = phi ptr [@empty, %entry], [@comma, %body]
  %goes_on = icmp slt i64 %i, %count
  br i1 %goes_on, label %body, label %done
body:
  %at = getelementptr i64, ptr %numbers, i64 %i
  %number = load i64, ptr %at
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @number, ptr %separator, i64 %number)
  %next = add i64 %i, 1
  br label %head
done:
  ret void
}

define internal void @layout(ptr %stream, ptr %title, i64 %rank, ptr %buffer) {
  %aligned.at = getelementptr %descriptor, ptr %buffer, i32 0, i32 1
  %offset.at = getelementptr %descriptor, ptr %buffer, i32 0, i32 2
  %sizes = getelementptr %descriptor, ptr %buffer, i32 0, i32 3
  %strides = getelementptr i64, ptr %sizes, i64 %rank
  %aligned = load i64, ptr %aligned.at
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @head, ptr %title, i64 %aligned, i64 %rank)
  call void @list(ptr %stream, ptr @empty, ptr %offset.at, i64 1)
  call void @list(ptr %stream, ptr @sizes, ptr %sizes, i64 %rank)
  call void @list(ptr %stream, ptr @strides, ptr %strides, i64 %rank)
  call i32 @fputc(i32 93, ptr %stream)
  ret void
}

define void @lamina_print_layout(ptr %title, i64 %rank, ptr %buffer) {
  %stream = load ptr, ptr @stdout
  call void @layout(ptr %stream, ptr %title, i64 %rank, ptr %buffer)
  call i32 @fputc(i32 10, ptr %stream)
  ret void
}

; Prints the dimensions from `dim` on.
define internal void @rows(ptr %stream, ptr %show, i64 %bytes, i64 %rank, i64 %dim, ptr %buffer, ptr %first) {
entry:
  %is_element = icmp eq i64 %dim, %rank
  br i1 %is_element, label %element, label %dimension
element:
  call void %show(ptr %stream, ptr %first)
  ret void
dimension:
  %size.at = getelementptr %descriptor, ptr %buffer, i32 0, i32 3, i64 %dim
  %stride.at = getelementptr i64, ptr %size.at, i64 %rank
  %size = load i64, ptr %size.at
  %stride = load i64, ptr %stride.at
  %step = mul i64 %stride, %bytes
  %inner = add i64 %dim, 1
  %indent = trunc i64 %inner to i32
  %is_last = icmp eq i64 %inner, %rank
  %break = select i1 %is_last, ptr @empty, ptr @newline
  call i32 @fputc(i32 91, ptr %stream)
  %is_empty = icmp sle i64 %size, 0
  br i1 %is_empty, label %done, label %body
body:
  %count = phi i64 [1, %dimension], [%more, %between]
  %part = phi ptr [%first, %dimension], [%next, %between]
  call void @rows(ptr %stream, ptr %show, i64 %bytes, i64 %rank, i64 %inner, ptr %buffer, ptr %part)
  %goes_on = icmp slt i64 %count, %size
  br i1 %goes_on, label %between, label %done
between:
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @spaces, ptr %break, i32 %indent, ptr @empty)
  %more = add i64 %count, 1
  %next = getelementptr i8, ptr %part, i64 %step
  br label %body
done:
  call i32 @fputc(i32 93, ptr %stream)
  ret void
}

declare ptr @lamina_first_element(i64, ptr)

define void @lamina_print_buffer(ptr %title, i64 %rank, ptr %buffer, i64 %bytes, ptr %show) {
entry:
  %stream = load ptr, ptr @stdout
  %first = call ptr @lamina_first_element(i64 %bytes, ptr %buffer)
  call void @layout(ptr %stream, ptr %title, i64 %rank, ptr %buffer)
  call i32 @fputs(ptr @data, ptr %stream)
  %is_scalar = icmp eq i64 %rank, 0
  br i1 %is_scalar, label %scalar, label %array
scalar:
  call i32 @fputc(i32 91, ptr %stream)
  call void %show(ptr %stream, ptr %first)
  call i32 @fputc(i32 93, ptr %stream)
  br label %done
array:
  call void @rows(ptr %stream, ptr %show, i64 %bytes, i64 %rank, i64 0, ptr %buffer, ptr %first)
  br label %done
done:
  call i32 @fputc(i32 10, ptr %stream)
  call i32 @fflush(ptr %stream)
  ret void
}

; Adds to `found` the elements that differ in the dimensions from `dim` on, and prints the first ten.
define internal i64 @differences(i64 %found, i64 %rank, i64 %dim, i64 %offset, ptr %actual, ptr %expected, i64 %bytes, ptr %show, ptr %agree) {
entry:
  %is_element = icmp eq i64 %dim, %rank
  br i1 %is_element, label %element, label %dimension
element:
  %actual.at = getelementptr %descriptor, ptr %actual, i32 0, i32 1
  %expected.at = getelementptr %descriptor, ptr %expected, i32 0, i32 1
  %actual.data = load ptr, ptr %actual.at
  %expected.data = load ptr, ptr %expected.at
  %shift = mul i64 %offset, %bytes
  %left = getelementptr i8, ptr %actual.data, i64 %shift
  %right = getelementptr i8, ptr %expected.data, i64 %shift
  %is_same = call i1 %agree(ptr %left, ptr %right)
  %has_enough = icmp sge i64 %found, 10
  %is_silent = or i1 %is_same, %has_enough
  br i1 %is_silent, label %count, label %report
report:
  %stream = load ptr, ptr @stderr
  call void %show(ptr %stream, ptr %left)
  call i32 @fputs(ptr @differs, ptr %stream)
  call void %show(ptr %stream, ptr %right)
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @offset, i64 %offset)
  br label %count
count:
  %increase = select i1 %is_same, i64 0, i64 1
  %total = add i64 %found, %increase
  ret i64 %total
dimension:
  %size.at = getelementptr %descriptor, ptr %actual, i32 0, i32 3, i64 %dim
  %stride.at = getelementptr i64, ptr %size.at, i64 %rank
  %size = load i64, ptr %size.at
  %stride = load i64, ptr %stride.at
  %inner = add i64 %dim, 1
  br label %head
head:
  %i = phi i64 [0, %dimension], [%next, %body]
  %place = phi i64 [%offset, %dimension], [%further, %body]
  %sum = phi i64 [%found, %dimension], [%more, %body]
  %goes_on = icmp slt i64 %i, %size
  br i1 %goes_on, label %body, label %done
body:
  %more = call i64 @differences(i64 %sum, i64 %rank, i64 %inner, i64 %place, ptr %actual, ptr %expected, i64 %bytes, ptr %show, ptr %agree)
  %next = add i64 %i, 1
  %further = add i64 %place, %stride
  br label %head
done:
  ret i64 %sum
}

; Gives how many elements differ, or -1 if the layouts do.
define i64 @lamina_verify_buffer(i64 %rank, ptr %actual, i64 %expected.rank, ptr %expected, i64 %bytes, ptr %show, ptr %agree) {
entry:
  %same_rank = icmp eq i64 %rank, %expected.rank
  br i1 %same_rank, label %layouts, label %mismatch
layouts:
  %actual.layout = getelementptr %descriptor, ptr %actual, i32 0, i32 2
  %expected.layout = getelementptr %descriptor, ptr %expected, i32 0, i32 2
  %extents = mul i64 %rank, 16
  %length = add i64 %extents, 8
  %order = call i32 @memcmp(ptr %actual.layout, ptr %expected.layout, i64 %length)
  %same_layout = icmp eq i32 %order, 0
  br i1 %same_layout, label %elements, label %mismatch
elements:
  %offset = load i64, ptr %actual.layout
  %count = call i64 @differences(i64 0, i64 %rank, i64 0, i64 %offset, ptr %actual, ptr %expected, i64 %bytes, ptr %show, ptr %agree)
  ret i64 %count
mismatch:
  %stream = load ptr, ptr @stderr
  call void @layout(ptr %stream, ptr @empty, i64 %rank, ptr %actual)
  call void @layout(ptr %stream, ptr @empty, i64 %expected.rank, ptr %expected)
  ret i64 -1
}
