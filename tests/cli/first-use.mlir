// RUN: lamina run %s --input -1e-3 --interpret | FileCheck %s --check-prefix=NUMBER
// NUMBER: 0.001
// RUN: lamina --version | FileCheck %s --check-prefix=VERSION
// VERSION: Lamina {{.*}}, for MLIR 22
// RUN: lamina-opt -h | FileCheck %s --check-prefix=HELP
// HELP: Usage: lamina-opt
// RUN: not lamina-translate %s -mlir-to-llvmir 2>&1 | FileCheck %s --check-prefix=HIGH
// HIGH: lower it with lamina-opt
// RUN: not lamina-opt %s -canonicalize='max-iterations=0 test-convergence' 2>&1 | FileCheck %s --check-prefix=UNSETTLED
// UNSETTLED: is not yet canonical
// RUN: lamina-opt -canonicalize=test-convergence -mlir-elide-resource-strings-if-larger=14 -- %s | FileCheck %s
// CHECK: builtin: {
// CHECK-NEXT: short: "0x0100000007"
// CHECK-NOT: long

func.func @main(%x: f32) -> f32
    attributes {a.b = [dense_resource<long> : tensor<2xi8>, dense_resource<short> : tensor<1xi8>]} {
  %unused = arith.constant 1 : i8
  %y = arith.negf %x : f32
  return %y : f32
}

{-# dialect_resources: { builtin: { long: "0x010000000708", short: "0x0100000007" } } #-}
