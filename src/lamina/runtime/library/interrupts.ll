; Ending a call at Ctrl-C, at no cost to its code.
;
; SIGINT starts a timer of processor time, whose signal goes to whichever thread is running. A thread
; that it finds in the program's own code, where no lock is held, leaves as from any other fault.

; struct sigaction: the handler, the mask, the flags and the restorer.
%action = type { ptr, [16 x i64], i32, ptr }

; The ledger of the call that may be interrupted, the bounds of its code, and whether it has been.
@watched = internal global ptr null
@code_start = internal global i64 0
@code_size = internal global i64 0
@is_interrupted = internal global i64 0
; Where the program counter is in a signal's context.
@counter_offset = internal global i64 0
@host_handler = internal global ptr null
; As struct itimerval.
@every_millisecond = private constant [4 x i64] [i64 0, i64 1000, i64 0, i64 1000]
@never = private constant [4 x i64] zeroinitializer

declare void @lamina_call(ptr, ptr, ptr)
declare ptr @lamina_current_call()
declare ptr @lamina_current_ledger()
declare void @lamina_fault(i64, i64, ptr, i64, i64, i64) noreturn
declare i32 @sigaction(i32, ptr, ptr)
declare i32 @setitimer(i32, ptr, ptr)

define internal void @on_tick(i32 %signal, ptr %information, ptr %context) {
entry:
  %flag = load atomic i64, ptr @is_interrupted seq_cst, align 8
  %is_wanted = icmp ne i64 %flag, 0
  br i1 %is_wanted, label %locate, label %stop
stop:
  call i32 @setitimer(i32 1, ptr @never, ptr null)
  ret void
locate:
  %offset = load i64, ptr @counter_offset
  %counter.at = getelementptr i8, ptr %context, i64 %offset
  %counter = load i64, ptr %counter.at
  %start = load i64, ptr @code_start
  %size = load i64, ptr @code_size
  %distance = sub i64 %counter, %start
  %is_inside = icmp ult i64 %distance, %size
  %call = call ptr @lamina_current_call()
  %has_call = icmp ne ptr %call, null
  %is_safe = and i1 %is_inside, %has_call
  br i1 %is_safe, label %identify, label %done
; Other callers may be running the same code.
identify:
  %ledger = call ptr @lamina_current_ledger()
  %parent.at = getelementptr %ledger, ptr %ledger, i32 0, i32 4
  %parent = load ptr, ptr %parent.at
  %is_root = icmp eq ptr %parent, null
  %root = select i1 %is_root, ptr %ledger, ptr %parent
  %watched = load atomic ptr, ptr @watched seq_cst, align 8
  %is_watched = icmp eq ptr %root, %watched
  br i1 %is_watched, label %leave, label %done
leave:
  call void @lamina_fault(i64 11, i64 0, ptr null, i64 0, i64 0, i64 0)
  unreachable
done:
  ret void
}

; If SIGVTALRM is the host's, it is left so, and the call runs to its end.
define internal void @on_interrupt(i32 %signal, ptr %information, ptr %context) {
entry:
  %action = alloca %action
  %host = load ptr, ptr @host_handler
  call void %host(i32 %signal, ptr %information, ptr %context)
  %watched = load atomic ptr, ptr @watched seq_cst, align 8
  %is_running = icmp ne ptr %watched, null
  br i1 %is_running, label %ask, label %done
ask:
  call i32 @sigaction(i32 26, ptr null, ptr %action)
  %handler = load ptr, ptr %action
  %is_default = icmp eq ptr %handler, null
  %is_own = icmp eq ptr %handler, @on_tick
  %is_free = or i1 %is_default, %is_own
  br i1 %is_free, label %tick, label %done
tick:
  ; SA_SIGINFO, SA_RESTART, and SA_NODEFER, since a jump out of a handler would leave it blocked.
  store %action { ptr @on_tick, [16 x i64] zeroinitializer, i32 u0x50000004, ptr null }, ptr %action
  call i32 @sigaction(i32 26, ptr %action, ptr null)
  store atomic i64 1, ptr @is_interrupted seq_cst, align 8
  call i32 @setitimer(i32 1, ptr @every_millisecond, ptr null)
  br label %done
done:
  ret void
}

; Goes in front of the host's handler, which the host may have put back since the last call. Any later
; handler is left alone, since it may be passing signals on to this one.
define internal void @intercept() {
entry:
  %action = alloca %action
  call i32 @sigaction(i32 2, ptr null, ptr %action)
  %handler = load ptr, ptr %action
  %host = load ptr, ptr @host_handler
  %is_function = icmp ugt ptr %handler, inttoptr (i64 1 to ptr)
  %is_first = icmp eq ptr %host, null
  %is_host = icmp eq ptr %handler, %host
  %is_expected = or i1 %is_first, %is_host
  %installs = and i1 %is_function, %is_expected
  br i1 %installs, label %install, label %done
install:
  store ptr %handler, ptr @host_handler
  store ptr @on_interrupt, ptr %action
  %flags.at = getelementptr %action, ptr %action, i32 0, i32 2
  %flags = load i32, ptr %flags.at
  %with_context = or i32 %flags, 4
  store i32 %with_context, ptr %flags.at
  call i32 @sigaction(i32 2, ptr %action, ptr null)
  br label %done
done:
  ret void
}

; As lamina_call, for one thread only. `code` holds the start and the size of the program's code,
; and the place of the program counter in a ucontext_t.
define void @lamina_interruptible_call(ptr %call, ptr %function, ptr %arguments, ptr %code) {
entry:
  %numbers = load [3 x i64], ptr %code
  %start = extractvalue [3 x i64] %numbers, 0
  %size = extractvalue [3 x i64] %numbers, 1
  %offset = extractvalue [3 x i64] %numbers, 2
  store i64 %start, ptr @code_start
  store i64 %size, ptr @code_size
  store i64 %offset, ptr @counter_offset
  call void @intercept()
  %ledger = getelementptr %call, ptr %call, i32 0, i32 13
  store atomic i64 0, ptr @is_interrupted monotonic, align 8
  store atomic ptr %ledger, ptr @watched release, align 8
  call void @lamina_call(ptr %call, ptr %function, ptr %arguments)
  store atomic ptr null, ptr @watched release, align 8
  %flag = atomicrmw xchg ptr @is_interrupted, i64 0 seq_cst
  %is_ticking = icmp ne i64 %flag, 0
  br i1 %is_ticking, label %stop, label %done
stop:
  call i32 @setitimer(i32 1, ptr @never, ptr null)
  br label %done
done:
  ret void
}
