// RUN: lamina-opt %s -mlir-print-debuginfo | lamina-opt -mlir-print-debuginfo -verify-roundtrip | FileCheck %s --check-prefix=LOC
// RUN: lamina-opt %s --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s --check-prefix=LOCAL
// RUN: lamina-opt %s -mlir-elide-elementsattrs-if-larger=2 | FileCheck %s --check-prefix=ELIDED
// RUN: lamina-opt %s -cse -symbol-dce -mlir-print-ir-before=symbol-dce -mlir-print-ir-after cse -o %t 2>&1 | FileCheck %s --check-prefix=NAMED
// RUN: lamina-opt %s -symbol-dce -cse -cse -mlir-print-ir-after-all -mlir-print-ir-after-change -o %t 2>&1 | FileCheck %s --check-prefix=CHANGE
// RUN: lamina-opt %s -p 'builtin.module(func.func(cse))' -mlir-print-ir-before-all -mlir-print-ir-module-scope -mlir-print-skip-regions -o %t 2>&1 | FileCheck %s --check-prefix=SCOPE
// RUN: not lamina-opt %s -cse -arith-emulate-wide-int=widest-int-supported=3 -mlir-print-ir-after-failure -o %t 2>&1 | FileCheck %s --check-prefix=FAILURE
// RUN: lamina-opt %s -cse -canonicalize=max-iterations=2 -mlir-timing -dump-pass-pipeline -verify-each=0 -o %t 2>&1 | FileCheck %s --check-prefix=TIME
// RUN: not lamina-opt %s -canonicalise 2>&1 | FileCheck %s --check-prefix=TYPO
// RUN: not lamina-opt %s -mlir-print-ir-after=csee 2>&1 | FileCheck %s --check-prefix=NO-PASS
// RUN: lamina-opt -help | FileCheck %s --check-prefix=HELP
// RUN: lamina-opt -show-dialects | FileCheck %s --check-prefix=DIALECTS

// LOC: #[[ARGUMENT:loc[0-9]*]] = loc("x")
// LOC: @f(%arg0: i32 {other.mark} loc("x"))
// LOC-NEXT: arith.addi %arg0, %arg0 : i32 loc(#[[SUM:loc[0-9]*]])
// LOC: #[[SUM]] = loc("model.py":3:4)
// LOCAL-NOT: #loc
// LOCAL: arith.addi %arg0, %arg0 : i32 loc("model.py":3:4)
// LOCAL-NEXT: arith.addi %arg0, %arg0 : i32 loc("{{.*}}opt-flags.mlir":{{[0-9]+}}:8)
// ELIDED: dense_resource<__elided__> : tensor<3xi8>

// NAMED-NOT: Before CSE
// NAMED: // -----// IR Dump After CSE (cse) //----- //
// NAMED: IR Dump Before SymbolDCE (symbol-dce)
// NAMED-NOT: IR Dump
// CHANGE-NOT: SymbolDCE
// CHANGE: IR Dump After CSE
// CHANGE-NOT: IR Dump
// SCOPE: IR Dump Before CSE (cse) ('func.func' operation: @f)
// SCOPE-NEXT: module {...}
// FAILURE-NOT: CSE
// FAILURE: IR Dump After ArithEmulateWideInt Failed
// FAILURE: error: widest-int-supported must be a power of two

// TIME: builtin.module(cse,canonicalize{max-iterations={2}})
// TIME: %)  Parser
// TIME-NEXT: %)  CSE
// TIME-NEXT: %)  Canonicalizer
// TIME-NEXT: %)  Output
// TIME-NEXT: (100.0%)  Total
// TYPO: no flag or pass 'canonicalise'; did you mean 'canonicalize'?
// NO-PASS: there is no pass 'csee'; did you mean 'cse'?
// HELP: -mlir-timing
// HELP: -canonicalize
// HELP: region-simplify=disabled|normal|aggressive
// DIALECTS: affine,arith,

func.func @f(%x: i32 {other.mark} loc("x")) -> (i32, i32, tensor<3xi8>) {
  %a = arith.addi %x, %x : i32 loc("model.py":3:4)
  %b = arith.addi %x, %x : i32
  %t = arith.constant dense<[1, 2, 3]> : tensor<3xi8>
  return %a, %b, %t : i32, i32, tensor<3xi8>
}
