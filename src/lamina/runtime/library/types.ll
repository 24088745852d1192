; The types that all parts of the runtime share. runtime/calls.py mirrors %call and %record.

; A set of live heap blocks.
%ledger = type {
  i64,      ; 0 whether it is locked
  ptr,      ; 1 its slots, each a block or null
  i64, i64, ; 2, 3 how many slots there are, and how many blocks
  ptr       ; 4 for a thread of the pool, the ledger of the call that it works for
}

; One call of a program from outside.
%call = type {
  [64 x i64],   ; 0 the jump buffer that a fault returns through
  i64,          ; 1 the kind of fault, or 0
  i64,          ; 2 its site: a line in the high half, a column in the low
  ptr,          ; 3 its message or record
  [3 x i64],    ; 4 its numbers
  ptr,          ; 5 the sanitizer's live heap records, newest first
  ptr,          ; 6 its stack records, newest first
  ptr,          ; 7 its records of globals and arguments
  ptr, ptr, i64, ; 8, 9, 10 its released records: the oldest, the newest and their count
  ptr, ptr,     ; 11, 12 if it has tasks: its thread, and what to call at a fault and at its end
  %ledger,      ; 13 what it has allocated
  ptr           ; 14 for a task, the ledger to use instead
}

; What the sanitizer knows of one allocation.
%record = type {
  ptr,      ; 0 the first byte
  i64,      ; 1 how many bytes may be read: 0 once it is released
  i64,      ; 2 how many may be written
  ptr,      ; 3 a byte for each byte, all ones once that is written
  i64,      ; 4 the size
  i64,      ; 5 the storage: heap, stack, global, constant or argument
  i64, i64, ; 6, 7 the site of the allocation, and that of the release or -1
  ptr, ptr, ; 8, 9 the next and the previous in its list
  i64       ; 10 at most this many bytes are not yet written; at 0, the marks need no look
}

; The descriptor of a ranked memref. Its sizes and then its strides follow.
%descriptor = type { ptr, ptr, i64, [0 x i64] }
%unranked = type { i64, ptr }


; A text file that is being read.
%words = type {
  ptr, ; 0 the current word
  ptr, ; 1 the whole text
  ptr, ; 2 the file's name
  i64, ; 3 the site that reads it
  ptr, ; 4 the locale of its numbers
  ptr  ; 5 what has been made of it, which is freed with it
}

; What the header of a sparse tensor's file says.
%layout = type {
  i64, ; 0 how many entries follow, or -1 if there is no header
  i64, ; 1 how many numbers a value has at least
  i64, ; 2 and at most
  i1,  ; 3 whether the file lists elements by columns, without their indices
  i64  ; 4 its place in @symmetries
}
; A dimension's size so far, and the most that it may be.
%extent = type { i64, i64 }
; Such a file as it is being read.
%reader = type {
  %words,
  i64, i64, i64, ; 1, 2, 3 the tensor's rank, and its elements' `parts` and `bits`
  [0 x %extent]  ; 4
}
