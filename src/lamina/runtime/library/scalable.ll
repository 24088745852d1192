; Parallel loops over scalable vectors. Each thread has its own length, and the parts of a loop fit
; together only if all have the caller's, so a thread of the pool takes that on first.

%loop = type {
  ptr, ptr, ; 0, 1 the function, and its frame
  i64, i64  ; 2, 3 the bytes of an SVE vector, and those of an SME one or 0
}

declare i32 @prctl(i32, ...)
declare void @lamina_parallel(ptr, ptr, i64)

define internal i64 @sve_bytes() noinline {
  %scale = call i64 @llvm.vscale()
  %bytes = mul i64 %scale, 16
  ret i64 %bytes
}

define internal i64 @sme_bytes() noinline "target-features"="+sve,+sme" {
  %words = call i64 @llvm.aarch64.sme.cntsd()
  %bytes = mul i64 %words, 8
  ret i64 %bytes
}

define internal void @follow(i32 %option, i64 %own, i64 %wanted) {
  %is_same = icmp eq i64 %own, %wanted
  br i1 %is_same, label %done, label %set
set:
  call i32 (i32, ...) @prctl(i32 %option, i64 %wanted)
  br label %done
done:
  ret void
}

define internal void @run_part(ptr %loop.at, i64 %part) {
  %loop = load %loop, ptr %loop.at
  %function = extractvalue %loop %loop, 0
  %frame = extractvalue %loop %loop, 1
  %sve = extractvalue %loop %loop, 2
  %sme = extractvalue %loop %loop, 3
  %own.sve = call i64 @sve_bytes()
  call void @follow(i32 50, i64 %own.sve, i64 %sve)
  %has_sme = icmp ne i64 %sme, 0
  br i1 %has_sme, label %tiles, label %run
tiles:
  %own.sme = call i64 @sme_bytes()
  call void @follow(i32 63, i64 %own.sme, i64 %sme)
  br label %run
run:
  call void %function(ptr %frame, i64 %part) noinline
  ret void
}

define internal void @share(ptr %function, ptr %frame, i64 %parts, i64 %sme) {
  %loop.at = alloca %loop
  %sve = call i64 @sve_bytes()
  %l0 = insertvalue %loop poison, ptr %function, 0
  %l1 = insertvalue %loop %l0, ptr %frame, 1
  %l2 = insertvalue %loop %l1, i64 %sve, 2
  %l3 = insertvalue %loop %l2, i64 %sme, 3
  store %loop %l3, ptr %loop.at
  call void @lamina_parallel(ptr @run_part, ptr %loop.at, i64 %parts)
  ret void
}

define void @lamina_parallel_sve(ptr %function, ptr %frame, i64 %parts) noinline {
  call void @share(ptr %function, ptr %frame, i64 %parts, i64 0)
  ret void
}

define void @lamina_parallel_sme(ptr %function, ptr %frame, i64 %parts) noinline {
  %sme = call i64 @sme_bytes()
  call void @share(ptr %function, ptr %frame, i64 %parts, i64 %sme)
  ret void
}
