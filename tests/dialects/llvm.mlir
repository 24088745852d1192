// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  llvm.mlir.global private constant @greeting("hi\00") {addr_space = 0 : i32}
  llvm.mlir.global internal thread_local @counter(0 : i32) {addr_space = 0 : i32, alignment = 8 : i64} : i32
  llvm.mlir.global external @computed() {addr_space = 0 : i32} : !llvm.ptr {
    %0 = llvm.mlir.zero : !llvm.ptr
    llvm.return %0 : !llvm.ptr
  }
  llvm.func @printf(!llvm.ptr {llvm.noalias}, ...) -> i32

  llvm.func @calls(%arg0: f64) {
    %0 = llvm.mlir.addressof @greeting : !llvm.ptr
    %1 = llvm.call @printf(%0, %arg0) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, f64) -> i32
    llvm.call fastcc tail %0(%arg0) : !llvm.ptr, (f64) -> ()
    llvm.return
  }

  llvm.func @branches(%arg0: i1, %arg1: i32) {
    llvm.cond_br %arg0, ^bb1(%arg1 : i32), ^bb2
  ^bb1(%0: i32):  // 2 preds: ^bb0, ^bb1
    llvm.switch %0 : i32, ^bb2 [
      -1: ^bb3,
      2: ^bb1(%0 : i32)
    ]
  ^bb2:  // 2 preds: ^bb0, ^bb1
    llvm.br ^bb4
  ^bb3:  // pred: ^bb1
    llvm.unreachable
  ^bb4:  // pred: ^bb2
    llvm.return
  }

  llvm.func @arithmetic(%arg0: i32, %arg1: f32) {
    %0 = llvm.add %arg0, %arg0 overflow<nsw> : i32
    %1 = llvm.sub %arg0, %arg0 overflow<nsw> : i32
    %2 = llvm.mul %arg0, %arg0 overflow<nsw> : i32
    %3 = llvm.shl %arg0, %arg0 overflow<nsw> : i32
    %4 = llvm.udiv exact %arg0, %arg0 : i32
    %5 = llvm.sdiv exact %arg0, %arg0 : i32
    %6 = llvm.lshr exact %arg0, %arg0 : i32
    %7 = llvm.ashr exact %arg0, %arg0 : i32
    %8 = llvm.urem %arg0, %arg0 : i32
    %9 = llvm.srem %arg0, %arg0 : i32
    %10 = llvm.and %arg0, %arg0 : i32
    %11 = llvm.xor %arg0, %arg0 : i32
    %12 = llvm.fadd %arg1, %arg1 : f32
    %13 = llvm.fsub %arg1, %arg1 : f32
    %14 = llvm.fmul %arg1, %arg1 : f32
    %15 = llvm.fdiv %arg1, %arg1 : f32
    %16 = llvm.frem %arg1, %arg1 : f32
    %17 = llvm.or disjoint %arg0, %arg0 : i32
    %18 = llvm.fneg %arg1 {fastmathFlags = #llvm.fastmath<nnan, nsz>} : f32
    %19 = llvm.icmp "slt" %arg0, %arg0 : i32
    %20 = llvm.fcmp "une" %arg1, %arg1 : f32
    %21 = llvm.select %19, %arg1, %arg1 : i1, f32
    %22 = llvm.freeze %arg0 : i32
    llvm.return
  }

  llvm.func @casts(%arg0: i32, %arg1: f32, %arg2: !llvm.ptr) {
    %0 = llvm.trunc %arg0 overflow<nuw> : i32 to i8
    %1 = llvm.zext nneg %arg0 : i32 to i64
    %2 = llvm.sext %arg0 : i32 to i64
    %3 = llvm.fpext %arg1 : f32 to f64
    %4 = llvm.fptrunc %arg1 : f32 to f16
    %5 = llvm.sitofp %arg0 : i32 to f32
    %6 = llvm.uitofp %arg0 : i32 to f32
    %7 = llvm.bitcast %arg0 : i32 to f32
    %8 = llvm.fptosi %arg1 : f32 to i32
    %9 = llvm.fptoui %arg1 : f32 to i32
    %10 = llvm.ptrtoint %arg2 : !llvm.ptr to i64
    %11 = llvm.inttoptr %arg0 : i32 to !llvm.ptr
    %12 = llvm.addrspacecast %arg2 : !llvm.ptr to !llvm.ptr<3>
    llvm.return
  }

  llvm.func @values(%arg0: i32, %arg1: vector<4xf32>, %arg2: f32) {
    %0 = llvm.mlir.constant(dense<1.000000e+00> : vector<4xf32>) : vector<4xf32>
    %1 = llvm.mlir.undef : !llvm.struct<packed (i8, ptr)>
    %2 = llvm.mlir.poison : !llvm.struct<(i32, array<2 x f32>)>
    %3 = llvm.extractvalue %2[1, 0] : !llvm.struct<(i32, array<2 x f32>)>
    %4 = llvm.insertvalue %arg0, %2[0] : !llvm.struct<(i32, array<2 x f32>)>
    %5 = llvm.extractelement %arg1[%arg0 : i32] : vector<4xf32>
    %6 = llvm.insertelement %arg2, %arg1[%arg0 : i32] : vector<4xf32>
    %7 = llvm.shufflevector %arg1, %arg1 [7, -1] : vector<4xf32>
    llvm.return
  }

  llvm.func @memory(%arg0: i32, %arg1: !llvm.ptr) {
    %0 = llvm.alloca %arg0 x f32 {alignment = 16 : i64} : (i32) -> !llvm.ptr
    %1 = llvm.getelementptr inbounds|nuw %arg1[%arg0, 1] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i8, f32)>
    %2 = llvm.load volatile %arg1 : !llvm.ptr -> f32
    llvm.store %arg0, %arg1 atomic release {alignment = 4 : i64} : i32, !llvm.ptr
    %3 = llvm.atomicrmw umax %arg1, %arg0 syncscope("agent") monotonic : !llvm.ptr, i32
    %4 = llvm.cmpxchg weak %arg1, %arg0, %arg0 acq_rel monotonic : !llvm.ptr, i32
    llvm.fence seq_cst
    llvm.return
  }

  llvm.func @float_intrinsics(%arg0: f32, %arg1: i32) {
    %0 = llvm.intr.sqrt(%arg0) : (f32) -> f32
    %1 = llvm.intr.exp(%arg0) : (f32) -> f32
    %2 = llvm.intr.exp2(%arg0) : (f32) -> f32
    %3 = llvm.intr.exp10(%arg0) : (f32) -> f32
    %4 = llvm.intr.log(%arg0) : (f32) -> f32
    %5 = llvm.intr.log2(%arg0) : (f32) -> f32
    %6 = llvm.intr.log10(%arg0) : (f32) -> f32
    %7 = llvm.intr.sin(%arg0) : (f32) -> f32
    %8 = llvm.intr.cos(%arg0) : (f32) -> f32
    %9 = llvm.intr.tan(%arg0) : (f32) -> f32
    %10 = llvm.intr.asin(%arg0) : (f32) -> f32
    %11 = llvm.intr.acos(%arg0) : (f32) -> f32
    %12 = llvm.intr.atan(%arg0) : (f32) -> f32
    %13 = llvm.intr.sinh(%arg0) : (f32) -> f32
    %14 = llvm.intr.cosh(%arg0) : (f32) -> f32
    %15 = llvm.intr.tanh(%arg0) : (f32) -> f32
    %16 = llvm.intr.fabs(%arg0) : (f32) -> f32
    %17 = llvm.intr.floor(%arg0) : (f32) -> f32
    %18 = llvm.intr.ceil(%arg0) : (f32) -> f32
    %19 = llvm.intr.trunc(%arg0) : (f32) -> f32
    %20 = llvm.intr.rint(%arg0) : (f32) -> f32
    %21 = llvm.intr.nearbyint(%arg0) : (f32) -> f32
    %22 = llvm.intr.round(%arg0) : (f32) -> f32
    %23 = llvm.intr.roundeven(%arg0) : (f32) -> f32
    %24 = llvm.intr.pow(%arg0, %arg0) : (f32, f32) -> f32
    %25 = llvm.intr.atan2(%arg0, %arg0) : (f32, f32) -> f32
    %26 = llvm.intr.copysign(%arg0, %arg0) : (f32, f32) -> f32
    %27 = llvm.intr.maxnum(%arg0, %arg0) : (f32, f32) -> f32
    %28 = llvm.intr.minnum(%arg0, %arg0) : (f32, f32) -> f32
    %29 = llvm.intr.maximum(%arg0, %arg0) : (f32, f32) -> f32
    %30 = llvm.intr.minimum(%arg0, %arg0) : (f32, f32) -> f32
    %31 = llvm.intr.fma(%arg0, %arg0, %arg0) : (f32, f32, f32) -> f32
    %32 = llvm.intr.fmuladd(%arg0, %arg0, %arg0) : (f32, f32, f32) -> f32
    %33 = llvm.intr.powi(%arg0, %arg1) : (f32, i32) -> f32
    %34 = llvm.intr.ldexp(%arg0, %arg1) : (f32, i32) -> f32
    %35 = llvm.intr.lround(%arg0) : (f32) -> i64
    %36 = llvm.intr.llround(%arg0) : (f32) -> i64
    %37 = llvm.intr.lrint(%arg0) : (f32) -> i64
    %38 = llvm.intr.llrint(%arg0) : (f32) -> i64
    %39 = llvm.intr.sincos(%arg0) : (f32) -> !llvm.struct<(f32, f32)>
    %40 = "llvm.intr.is.fpclass"(%arg0) <{bit = 3 : i32}> : (f32) -> i1
    llvm.return
  }

  llvm.func @integer_intrinsics(%arg0: i32) {
    %0 = llvm.intr.ctpop(%arg0) : (i32) -> i32
    %1 = llvm.intr.bitreverse(%arg0) : (i32) -> i32
    %2 = llvm.intr.bswap(%arg0) : (i32) -> i32
    %3 = llvm.intr.smax(%arg0, %arg0) : (i32, i32) -> i32
    %4 = llvm.intr.smin(%arg0, %arg0) : (i32, i32) -> i32
    %5 = llvm.intr.umax(%arg0, %arg0) : (i32, i32) -> i32
    %6 = llvm.intr.umin(%arg0, %arg0) : (i32, i32) -> i32
    %7 = llvm.intr.sadd.sat(%arg0, %arg0) : (i32, i32) -> i32
    %8 = llvm.intr.uadd.sat(%arg0, %arg0) : (i32, i32) -> i32
    %9 = llvm.intr.ssub.sat(%arg0, %arg0) : (i32, i32) -> i32
    %10 = llvm.intr.usub.sat(%arg0, %arg0) : (i32, i32) -> i32
    %11 = llvm.intr.fshl(%arg0, %arg0, %arg0) : (i32, i32, i32) -> i32
    %12 = llvm.intr.fshr(%arg0, %arg0, %arg0) : (i32, i32, i32) -> i32
    %13 = "llvm.intr.ctlz"(%arg0) <{is_zero_poison = false}> : (i32) -> i32
    %14 = "llvm.intr.cttz"(%arg0) <{is_zero_poison = false}> : (i32) -> i32
    %15 = "llvm.intr.sadd.with.overflow"(%arg0, %arg0) : (i32, i32) -> !llvm.struct<(i32, i1)>
    %16 = "llvm.intr.ssub.with.overflow"(%arg0, %arg0) : (i32, i32) -> !llvm.struct<(i32, i1)>
    %17 = "llvm.intr.smul.with.overflow"(%arg0, %arg0) : (i32, i32) -> !llvm.struct<(i32, i1)>
    %18 = "llvm.intr.uadd.with.overflow"(%arg0, %arg0) : (i32, i32) -> !llvm.struct<(i32, i1)>
    %19 = "llvm.intr.usub.with.overflow"(%arg0, %arg0) : (i32, i32) -> !llvm.struct<(i32, i1)>
    %20 = "llvm.intr.umul.with.overflow"(%arg0, %arg0) : (i32, i32) -> !llvm.struct<(i32, i1)>
    %21 = "llvm.intr.abs"(%arg0) <{is_int_min_poison = true}> : (i32) -> i32
    llvm.return
  }

  llvm.func @vector_intrinsics(%arg0: vector<4xi32>, %arg1: f32, %arg2: vector<4xf32>) {
    %0 = "llvm.intr.vector.reduce.add"(%arg0) : (vector<4xi32>) -> i32
    %1 = "llvm.intr.vector.reduce.mul"(%arg0) : (vector<4xi32>) -> i32
    %2 = "llvm.intr.vector.reduce.and"(%arg0) : (vector<4xi32>) -> i32
    %3 = "llvm.intr.vector.reduce.or"(%arg0) : (vector<4xi32>) -> i32
    %4 = "llvm.intr.vector.reduce.xor"(%arg0) : (vector<4xi32>) -> i32
    %5 = "llvm.intr.vector.reduce.smax"(%arg0) : (vector<4xi32>) -> i32
    %6 = "llvm.intr.vector.reduce.smin"(%arg0) : (vector<4xi32>) -> i32
    %7 = "llvm.intr.vector.reduce.umax"(%arg0) : (vector<4xi32>) -> i32
    %8 = "llvm.intr.vector.reduce.umin"(%arg0) : (vector<4xi32>) -> i32
    %9 = "llvm.intr.vector.reduce.fadd"(%arg1, %arg2) <{fastmathFlags = #llvm.fastmath<none>}> : (f32, vector<4xf32>) -> f32
    %10 = "llvm.intr.vector.reduce.fmul"(%arg1, %arg2) <{fastmathFlags = #llvm.fastmath<none>}> : (f32, vector<4xf32>) -> f32
    %11 = llvm.intr.vector.reduce.fmax(%arg2) : (vector<4xf32>) -> f32
    %12 = llvm.intr.vector.reduce.fmin(%arg2) : (vector<4xf32>) -> f32
    %13 = llvm.intr.vector.reduce.fmaximum(%arg2) : (vector<4xf32>) -> f32
    %14 = llvm.intr.vector.reduce.fminimum(%arg2) : (vector<4xf32>) -> f32
    %15 = "llvm.intr.vector.interleave2"(%arg0, %arg0) : (vector<4xi32>, vector<4xi32>) -> vector<8xi32>
    %16 = "llvm.intr.vector.deinterleave2"(%arg0) : (vector<4xi32>) -> !llvm.struct<(vector<2xi32>, vector<2xi32>)>
    %17 = llvm.intr.stepvector : vector<[4]xi32>
    %18 = "llvm.intr.vscale"() : () -> i64
    llvm.return
  }

  llvm.func @memory_intrinsics(%arg0: !llvm.ptr, %arg1: vector<4xi1>, %arg2: vector<4xf32>, %arg3: vector<4x!llvm.ptr>, %arg4: i64, %arg5: i8, %arg6: i1) {
    %0 = llvm.intr.masked.load %arg0, %arg1, %arg2 {alignment = 4 : i32} : (!llvm.ptr, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
    %1 = llvm.intr.masked.gather %arg3, %arg1 {alignment = 4 : i32} : (vector<4x!llvm.ptr>, vector<4xi1>) -> vector<4xf32>
    llvm.intr.masked.store %arg2, %arg0, %arg1 {alignment = 4 : i32} : vector<4xf32>, vector<4xi1> into !llvm.ptr
    llvm.intr.masked.scatter %arg2, %arg3, %arg1 {alignment = 4 : i32} : vector<4xf32>, vector<4xi1> into vector<4x!llvm.ptr>
    %2 = "llvm.intr.masked.expandload"(%arg0, %arg1, %arg2) : (!llvm.ptr, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
    "llvm.intr.masked.compressstore"(%arg2, %arg0, %arg1) : (vector<4xf32>, !llvm.ptr, vector<4xi1>) -> ()
    "llvm.intr.memcpy"(%arg0, %arg0, %arg4) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
    "llvm.intr.memmove"(%arg0, %arg0, %arg4) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
    "llvm.intr.memset"(%arg0, %arg5, %arg4) <{isVolatile = true}> : (!llvm.ptr, i8, i64) -> ()
    "llvm.intr.prefetch"(%arg0) <{cache = 1 : i32, hint = 3 : i32, rw = 0 : i32}> : (!llvm.ptr) -> ()
    %3 = llvm.intr.stacksave : !llvm.ptr
    llvm.intr.stackrestore %3 : !llvm.ptr
    llvm.intr.assume %arg6 : i1
    llvm.intr.debugtrap
    llvm.intr.trap
    llvm.return
  }

  llvm.mlir.global_ctors ctors = [@start], priorities = [0 : i32], data = [#llvm.zero]
  llvm.mlir.global_dtors dtors = [@start], priorities = [0 : i32], data = [#llvm.zero]
  llvm.func @start() {
    llvm.return
  }
  llvm.func @predicated(%arg0: vector<4xi32>, %arg1: vector<4xf32>, %arg2: vector<4xi1>, %arg3: i32, %arg4: f32, %arg5: !llvm.ptr) {
    %0 = "llvm.intr.vp.add"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %1 = "llvm.intr.vp.sub"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %2 = "llvm.intr.vp.mul"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %3 = "llvm.intr.vp.sdiv"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %4 = "llvm.intr.vp.udiv"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %5 = "llvm.intr.vp.srem"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %6 = "llvm.intr.vp.urem"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %7 = "llvm.intr.vp.and"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %8 = "llvm.intr.vp.or"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %9 = "llvm.intr.vp.xor"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %10 = "llvm.intr.vp.shl"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %11 = "llvm.intr.vp.ashr"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %12 = "llvm.intr.vp.lshr"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %13 = "llvm.intr.vp.smax"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %14 = "llvm.intr.vp.smin"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %15 = "llvm.intr.vp.umax"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %16 = "llvm.intr.vp.umin"(%arg0, %arg0, %arg2, %arg3) : (vector<4xi32>, vector<4xi32>, vector<4xi1>, i32) -> vector<4xi32>
    %17 = "llvm.intr.vp.fadd"(%arg1, %arg1, %arg2, %arg3) : (vector<4xf32>, vector<4xf32>, vector<4xi1>, i32) -> vector<4xf32>
    %18 = "llvm.intr.vp.fsub"(%arg1, %arg1, %arg2, %arg3) : (vector<4xf32>, vector<4xf32>, vector<4xi1>, i32) -> vector<4xf32>
    %19 = "llvm.intr.vp.fmul"(%arg1, %arg1, %arg2, %arg3) : (vector<4xf32>, vector<4xf32>, vector<4xi1>, i32) -> vector<4xf32>
    %20 = "llvm.intr.vp.fdiv"(%arg1, %arg1, %arg2, %arg3) : (vector<4xf32>, vector<4xf32>, vector<4xi1>, i32) -> vector<4xf32>
    %21 = "llvm.intr.vp.frem"(%arg1, %arg1, %arg2, %arg3) : (vector<4xf32>, vector<4xf32>, vector<4xi1>, i32) -> vector<4xf32>
    %22 = "llvm.intr.vp.reduce.add"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %23 = "llvm.intr.vp.reduce.mul"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %24 = "llvm.intr.vp.reduce.and"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %25 = "llvm.intr.vp.reduce.or"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %26 = "llvm.intr.vp.reduce.xor"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %27 = "llvm.intr.vp.reduce.smax"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %28 = "llvm.intr.vp.reduce.smin"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %29 = "llvm.intr.vp.reduce.umax"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %30 = "llvm.intr.vp.reduce.umin"(%arg3, %arg0, %arg2, %arg3) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
    %31 = "llvm.intr.vp.reduce.fadd"(%arg4, %arg1, %arg2, %arg3) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %32 = "llvm.intr.vp.reduce.fmul"(%arg4, %arg1, %arg2, %arg3) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %33 = "llvm.intr.vp.reduce.fmax"(%arg4, %arg1, %arg2, %arg3) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %34 = "llvm.intr.vp.reduce.fmin"(%arg4, %arg1, %arg2, %arg3) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
    %35 = "llvm.intr.vp.select"(%arg2, %arg0, %arg0, %arg3) : (vector<4xi1>, vector<4xi32>, vector<4xi32>, i32) -> vector<4xi32>
    %36 = "llvm.intr.vp.merge"(%arg2, %arg0, %arg0, %arg3) : (vector<4xi1>, vector<4xi32>, vector<4xi32>, i32) -> vector<4xi32>
    %37 = "llvm.intr.vp.load"(%arg5, %arg2, %arg3) : (!llvm.ptr, vector<4xi1>, i32) -> vector<4xi32>
    "llvm.intr.vp.store"(%arg0, %arg5, %arg2, %arg3) : (vector<4xi32>, !llvm.ptr, vector<4xi1>, i32) -> ()
    %38 = llvm.intr.get.active.lane.mask %arg3, %arg3 : i32, i32 to vector<4xi1>
    llvm.return
  }
  llvm.func @foreign(%arg0: vector<4xf32>, %arg1: i32, %arg2: f32, ...) {
    %0 = llvm.alloca %arg1 x i64 : (i32) -> !llvm.ptr
    llvm.intr.lifetime.start %0 : !llvm.ptr
    llvm.intr.vastart %0 : !llvm.ptr
    llvm.intr.vacopy %0 to %0 : !llvm.ptr, !llvm.ptr
    %1 = llvm.va_arg %0 : (!llvm.ptr) -> i32
    llvm.intr.vaend %0 : !llvm.ptr
    llvm.intr.lifetime.end %0 : !llvm.ptr
    %2 = llvm.intr.expect %arg1, %arg1 : i32
    %3 = llvm.inline_asm has_side_effects "", "=r,0" %arg1 : (i32) -> i32
    %4 = llvm.call_intrinsic "llvm.round"(%arg2) : (f32) -> f32
    %5 = llvm.intr.matrix.multiply %arg0, %arg0 {lhs_columns = 2 : i32, lhs_rows = 2 : i32, rhs_columns = 2 : i32} : (vector<4xf32>, vector<4xf32>) -> vector<4xf32>
    %6 = llvm.intr.matrix.transpose %arg0 {columns = 2 : i32, rows = 2 : i32} : vector<4xf32> into vector<4xf32>
    llvm.return
  }
  llvm.func @stretches(%arg0: vector<[8]xf32>, %arg1: vector<4xf32>) {
    %0 = llvm.intr.vector.insert %arg1, %arg0[4] : vector<4xf32> into vector<[8]xf32>
    %1 = llvm.intr.vector.extract %0[4] : vector<[4]xf32> from vector<[8]xf32>
    llvm.return
  }
}
