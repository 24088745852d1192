; The main program of an emulated process. It calls functions for runtime/emulation.py, whose
; socket is the descriptor that the last argument names.

@channel = internal global i32 0
@stdout = external global ptr

declare i32 @atoi(ptr)
declare ptr @dlsym(ptr, ptr)
declare void @_exit(i32) noreturn
declare i32 @poll(ptr, i64, i32)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i64 @read(i32, ptr, i64)
declare i64 @write(i32, ptr, i64)
declare void @setlinebuf(ptr)
declare ptr @signal(i32, ptr)

define internal void @transfer(ptr %move, ptr %data, i64 %size) {
entry:
  %channel = load i32, ptr @channel
  br label %head
head:
  %moved = phi i64 [0, %entry], [%total, %body]
  %left = sub i64 %size, %moved
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %body
body:
  %at = getelementptr i8, ptr %data, i64 %moved
  %count = call i64 %move(i32 %channel, ptr %at, i64 %left)
  %total = add i64 %moved, %count
  %goes_on = icmp sgt i64 %count, 0
  br i1 %goes_on, label %head, label %quit
quit:
  call void @_exit(i32 1)
  unreachable
done:
  ret void
}

define internal void @receive(ptr %data, i64 %size) {
  call void @transfer(ptr @read, ptr %data, i64 %size)
  ret void
}

; Goes through a copy, so that a wild address is a segmentation fault, as it is natively.
define internal void @deliver(ptr %data, i64 %size) {
entry:
  %buffer = alloca [65536 x i8]
  br label %head
head:
  %sent = phi i64 [0, %entry], [%total, %head]
  %left = sub i64 %size, %sent
  %count = call i64 @llvm.umin(i64 %left, i64 65536)
  %at = getelementptr i8, ptr %data, i64 %sent
  call void @llvm.memcpy(ptr %buffer, ptr %at, i64 %count, i1 false)
  call void @transfer(ptr @write, ptr %buffer, i64 %count)
  %total = add i64 %sent, %count
  %goes_on = icmp ult i64 %total, %size
  br i1 %goes_on, label %head, label %done
done:
  ret void
}

define internal ptr @look_up(i64 %size) {
  %name = alloca i8, i64 %size
  call void @receive(ptr %name, i64 %size)
  %address = call ptr @dlsym(ptr null, ptr %name)
  ret ptr %address
}

; Ends the process when the socket hangs up, even in the middle of a call.
define internal ptr @watch(ptr %unused) {
entry:
  %request = alloca { i32, i32 }
  %channel = load i32, ptr @channel
  %no_events = insertvalue { i32, i32 } zeroinitializer, i32 %channel, 0
  store { i32, i32 } %no_events, ptr %request
  br label %wait
wait:
  %count = call i32 @poll(ptr %request, i64 1, i32 -1)
  %has_hung_up = icmp sgt i32 %count, 0
  br i1 %has_hung_up, label %quit, label %wait
quit:
  call void @_exit(i32 1)
  unreachable
}

; Greets with three functions. A request is then a function and six words for it,
; and the answer is one word. The linker starts here, so that the program may export a `main` too.
define i32 @__wrap_main(i32 %count, ptr %arguments) {
entry:
  %words = alloca [7 x i64]
  %end = getelementptr ptr, ptr %arguments, i32 %count
  %last.at = getelementptr ptr, ptr %end, i32 -1
  %last = load ptr, ptr %last.at
  %channel = call i32 @atoi(ptr %last)
  store i32 %channel, ptr @channel
  ; Ctrl-C reaches every process of a terminal, and is for the parent to act on.
  call ptr @signal(i32 2, ptr inttoptr (i64 1 to ptr))
  ; So that a crash loses no line.
  %stream = load ptr, ptr @stdout
  call void @setlinebuf(ptr %stream)
  call i32 @pthread_create(ptr %words, ptr null, ptr @watch, ptr null)
  store [3 x ptr] [ptr @look_up, ptr @receive, ptr @deliver], ptr %words
  call void @transfer(ptr @write, ptr %words, i64 24)
  br label %serve
serve:
  call void @receive(ptr %words, i64 56)
  %request = load { ptr, i64, i64, i64, i64, i64, i64 }, ptr %words
  %function = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 0
  %a = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 1
  %b = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 2
  %c = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 3
  %d = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 4
  %e = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 5
  %f = extractvalue { ptr, i64, i64, i64, i64, i64, i64 } %request, 6
  %answer = call i64 %function(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f)
  store i64 %answer, ptr %words
  call void @transfer(ptr @write, ptr %words, i64 8)
  br label %serve
}
