// RUN: lamina-opt %s -gpu-kernel-outlining | lamina-opt
// The programs of test_kernels.py.

!w = memref<64xf32, #gpu.address_space<workgroup>>
!strided = memref<?x?xi32, strided<[?, ?], offset: ?>>

module attributes {gpu.container_module} {
gpu.module @library {
  memref.global "private" @counts : memref<4xi32, 3>
  memref.global "private" constant @table : memref<4xi32> = dense<[10, 20, 30, 40]>

  func.func private @meet() {
    gpu.barrier
    return
  }

  func.func private @factorial(%n: i32) -> i32 {
    %one = arith.constant 1 : i32
    %is_last = arith.cmpi sle, %n, %one : i32
    %result = scf.if %is_last -> i32 {
      scf.yield %one : i32
    } else {
      %less = arith.subi %n, %one : i32
      %rest = func.call @factorial(%less) : (i32) -> i32
      %product = arith.muli %rest, %n : i32
      scf.yield %product : i32
    }
    return %result : i32
  }

  gpu.func @"uses symbols"(%out: memref<4xi32>) kernel {
    %c3 = arith.constant 3 : index
    %t = gpu.thread_id x
    %counts = memref.get_global @counts : memref<4xi32, 3>
    %table = memref.get_global @table : memref<4xi32>
    %n = arith.index_cast %t : index to i32
    %f = func.call @factorial(%n) : (i32) -> i32
    %entry = memref.load %table[%t] : memref<4xi32>
    %sum = arith.addi %f, %entry : i32
    memref.store %sum, %counts[%t] : memref<4xi32, 3>
    func.call @meet() : () -> ()
    %other = arith.subi %c3, %t : index
    %theirs = memref.load %counts[%other] : memref<4xi32, 3>
    memref.store %theirs, %out[%t] : memref<4xi32>
    gpu.return
  }

  gpu.func @scale(%from: !strided, %to: !strided, %factor: i8, %negates: i1) kernel {
    %i = gpu.block_id x
    %j = gpu.global_id y
    %x = memref.load %from[%i, %j] : !strided
    %wide = arith.extsi %factor : i8 to i32
    %y = arith.muli %x, %wide : i32
    %zero = arith.constant 0 : i32
    %negated = arith.subi %zero, %y : i32
    %z = arith.select %negates, %negated, %y : i32
    memref.store %z, %to[%i, %j] : !strided
    gpu.return
  }
}

func.func @symbols(%out: memref<4xi32>) {
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  gpu.launch_func @library::@"uses symbols" blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1) : i32 args(%out : memref<4xi32>)
  return
}

func.func @scale(%from: !strided, %to: !strided, %factor: i8, %negates: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %to, %c0 : !strided
  %n = memref.dim %to, %c1 : !strided
  gpu.launch_func @library::@scale blocks in (%m, %c1, %c1) threads in (%c1, %n, %c1) args(%from : !strided, %to : !strided, %factor : i8, %negates : i1)
  return
}

// Doubles rows 1 and 2 of a buffer on the device, and copies to and from it with strides.
func.func @device_views(%in: !strided, %out: !strided) -> (memref<4x3xi32>, memref<5xf64>) {
  %two = arith.constant 2 : i8
  %no = arith.constant false
  %seven = arith.constant 7 : i32
  %half = arith.constant 0.5 : f64
  %start = gpu.wait async
  %whole, %t0 = gpu.alloc async [%start] () : memref<4x3xi32>
  %t1 = gpu.memcpy async [%t0] %whole, %in : memref<4x3xi32>, !strided
  gpu.wait [%t1]
  %rows = memref.subview %whole[1, 0] [2, 3] [1, 1] : memref<4x3xi32> to memref<2x3xi32, strided<[3, 1], offset: 3>>
  %any = memref.cast %rows : memref<2x3xi32, strided<[3, 1], offset: 3>> to !strided
  func.call @scale(%any, %any, %two, %no) : (!strided, !strided, i8, i1) -> ()
  %column = memref.subview %whole[0, 1] [4, 1] [1, 1] : memref<4x3xi32> to memref<4xi32, strided<[3], offset: 1>>
  gpu.memset %column, %seven : memref<4xi32, strided<[3], offset: 1>>, i32
  %copy = gpu.alloc () : memref<4x3xi32>
  gpu.memset %copy, %seven : memref<4x3xi32>, i32
  memref.copy %whole, %copy : memref<4x3xi32> to memref<4x3xi32>
  gpu.memcpy %out, %copy : !strided, memref<4x3xi32>
  %t2 = gpu.dealloc async [%t1] %copy : memref<4x3xi32>
  %halves = gpu.alloc () : memref<5xf64>
  gpu.memset %halves, %half : memref<5xf64>, f64
  return %whole, %halves : memref<4x3xi32>, memref<5xf64>
}

// Each trip makes a buffer of the host or of the device, and none is freed by hand.
func.func @count_up(%trips: index, %out: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %first = gpu.alloc host_shared () : memref<1xi32>
  memref.store %one, %first[%c0] : memref<1xi32>
  %start = gpu.wait async
  %last, %done = scf.for %i = %c0 to %trips step %c1 iter_args(%old = %first, %token = %start) -> (memref<1xi32>, !gpu.async.token) {
    %is_odd = arith.index_cast %i : index to i1
    %new = scf.if %is_odd -> memref<1xi32> {
      %host = memref.alloc() : memref<1xi32>
      scf.yield %host : memref<1xi32>
    } else {
      %device = gpu.alloc () : memref<1xi32>
      scf.yield %device : memref<1xi32>
    }
    %next = gpu.launch async [%token] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c1, %sy = %c1, %sz = %c1) {
      %value = memref.load %old[%c0] : memref<1xi32>
      %more = arith.addi %value, %one : i32
      memref.store %more, %new[%c0] : memref<1xi32>
      gpu.terminator
    }
    scf.yield %new, %next : memref<1xi32>, !gpu.async.token
  }
  gpu.wait [%done]
  gpu.memcpy %out, %last : memref<1xi32>, memref<1xi32>
  return
}

func.func @ids(%out: memref<4x40x13xindex>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  gpu.launch clusters(%cx, %cy, %cz) in (%kx = %c1, %ky = %c2, %kz = %c1) blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c4, %gz = %c1) threads(%x, %y, %z) in (%sx = %c5, %sy = %c4, %sz = %c2) {
    %t = affine.apply affine_map<(x, y, z) -> (x + 5 * y + 20 * z)>(%x, %y, %z)
    %lane = gpu.lane_id
    %subgroup = gpu.subgroup_id : index
    %subgroups = gpu.num_subgroups : index
    %size = gpu.subgroup_size : index
    %global = gpu.global_id y
    %place = gpu.cluster_block_id y
    %blocks = gpu.cluster_dim_blocks y
    %clusters = gpu.cluster_dim y
    %all = vector.from_elements %x, %y, %z, %gy, %lane, %subgroup, %subgroups, %size, %global, %cy, %place, %blocks, %clusters : vector<13xindex>
    %c0 = arith.constant 0 : index
    vector.store %all, %out[%by, %t, %c0] {alignment = 8} : memref<4x40x13xindex>, vector<13xindex>
    gpu.terminator
  }
  return
}

// A running sum of each row, with values and private buffers that live across barriers.
func.func @scan(%data: memref<?x64xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %c64 = arith.constant 64 : index
  %bytes = arith.constant 50000 : i32
  %rows = memref.dim %data, %c0 : memref<?x64xf32>
  gpu.launch blocks(%row, %by, %bz) in (%gx = %rows, %gy = %c1, %gz = %c1) threads(%t, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1)
      dynamic_shared_memory_size %bytes workgroup(%shared: !w) private(%own: memref<1xf32, #gpu.address_space<private>>) {
    %x = memref.load %data[%row, %t] : memref<?x64xf32>
    %stack = memref.alloca() : memref<f32>
    memref.store %x, %stack[] : memref<f32>
    memref.store %x, %own[%c0] : memref<1xf32, #gpu.address_space<private>>
    %sum = scf.for %level = %c0 to %c6 step %c1 iter_args(%total = %x) -> f32 {
      %distance = arith.shli %c1, %level : index
      memref.store %total, %shared[%t] : !w
      gpu.barrier
      %has_left = arith.cmpi uge, %t, %distance : index
      %more = scf.if %has_left -> f32 {
        %left = arith.subi %t, %distance : index
        %theirs = memref.load %shared[%left] : !w
        %both = arith.addf %total, %theirs : f32
        scf.yield %both : f32
      } else {
        scf.yield %total : f32
      }
      gpu.barrier
      scf.yield %more : f32
    }
    %dynamic = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %size = memref.dim %dynamic, %c0 : memref<?xi8, #gpu.address_space<workgroup>>
    %start = affine.apply affine_map<(n) -> (n - 256)>(%size)
    %end = memref.view %dynamic[%start][] : memref<?xi8, #gpu.address_space<workgroup>> to !w
    memref.store %sum, %end[%t] : !w
    gpu.barrier
    %mirrored = affine.apply affine_map<(t) -> (63 - t)>(%t)
    %theirs = memref.load %end[%mirrored] : !w
    %a = memref.load %stack[] : memref<f32>
    %b = memref.load %own[%c0] : memref<1xf32, #gpu.address_space<private>>
    %extra = arith.mulf %a, %b : f32
    %result = arith.addf %theirs, %extra : f32
    memref.store %result, %data[%row, %t] : memref<?x64xf32>
    gpu.terminator
  }
  return
}

func.func @shuffles(%width: i32, %out: memref<40x12xi64>) {
  %c1 = arith.constant 1 : index
  %c40 = arith.constant 40 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %y, %z) in (%sx = %c40, %sy = %c1, %sz = %c1) {
    %c0 = arith.constant 0 : index
    %three = arith.constant 3 : i32
    %spread = arith.constant 0x100000001 : i64
    %number = arith.index_cast %t : index to i64
    %x = arith.muli %number, %spread : i64
    %a, %a_valid = gpu.shuffle xor %x, %three, %width : i64
    %b, %b_valid = gpu.shuffle up %x, %three, %width : i64
    %c, %c_valid = gpu.shuffle down %x, %three, %width : i64
    %d, %d_valid = gpu.shuffle idx %x, %three, %width : i64
    %e, %e_valid = gpu.rotate %x, 3, 8 : i64
    %f = gpu.subgroup_broadcast %x, specific_lane %three : i64
    %half = arith.sitofp %number : i64 to f16
    %pair = vector.broadcast %half : f16 to vector<2xf16>
    %theirs = gpu.subgroup_broadcast %pair, first_active_lane : vector<2xf16>
    %second = vector.extract %theirs[1] : f16 from vector<2xf16>
    %g = arith.fptosi %second : f16 to i64
    %flags = vector.from_elements %a_valid, %b_valid, %c_valid, %d_valid, %e_valid : vector<5xi1>
    %valid = arith.extui %flags : vector<5xi1> to vector<5xi64>
    %values = vector.from_elements %a, %b, %c, %d, %e, %f, %g : vector<7xi64>
    %c7 = arith.constant 7 : index
    vector.store %values, %out[%t, %c0] {alignment = 8} : memref<40x12xi64>, vector<7xi64>
    vector.store %valid, %out[%t, %c7] {alignment = 8} : memref<40x12xi64>, vector<5xi64>
    gpu.terminator
  }
  return
}

func.func @reductions(%in: memref<?xi32>, %out: memref<?x6xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %in, %c0 : memref<?xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %y, %z) in (%sx = %n, %sy = %c1, %sz = %c1) {
    %zero = arith.constant 0 : i32
    %x = memref.load %in[%t] : memref<?xi32>
    %a = gpu.all_reduce add %x uniform {} : (i32) -> i32
    %b = gpu.all_reduce %x {
    ^bb0(%l: i32, %r: i32):
      %is_less = arith.cmpi slt, %l, %r : i32
      cf.cond_br %is_less, ^left, ^right
    ^left:
      gpu.yield %l : i32
    ^right:
      gpu.yield %r : i32
    } : (i32) -> i32
    %real = arith.sitofp %x : i32 to f64
    %most = gpu.all_reduce maximumf %real {} : (f64) -> f64
    %c = arith.fptosi %most : f64 to i32
    %d = gpu.subgroup_reduce xor %x uniform : (i32) -> i32
    %e = gpu.subgroup_reduce add %x uniform cluster(size = 4, stride = 2) : (i32) -> i32
    %is_positive = arith.cmpi sgt, %x, %zero : i32
    %f = scf.if %is_positive -> i32 {
      %some = gpu.subgroup_reduce add %x : (i32) -> i32
      scf.yield %some : i32
    } else {
      scf.yield %zero : i32
    }
    %all = vector.from_elements %a, %b, %c, %d, %e, %f : vector<6xi32>
    vector.store %all, %out[%t, %c0] {alignment = 4} : memref<?x6xi32>, vector<6xi32>
    gpu.terminator
  }
  return
}

func.func @speak(%limit: index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %y, %z) in (%sx = %c2, %sy = %c1, %sz = %c1) {
    %small = arith.constant -2 : i8
    %half = arith.constant 0.5 : f16
    %is_allowed = arith.cmpi ult, %t, %limit : index
    cf.assert %is_allowed, "100% too far"
    gpu.printf "%d: %d %.2f %lld%%\n", %t, %small, %half, %limit : index, i8, f16, index
    gpu.terminator
  }
  return
}
}
