// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @too_few_bytes(%acc: vector<4xi32>, %a: vector<8xi8>) {
  // expected-error @+1 {{needs four bytes of each factor for each lane}}
  arm_neon.intr.sdot %acc, %a, %a : vector<8xi8>, vector<8xi8> to vector<4xi32>
  return
}

// -----

func.func @wide_rows(%acc: vector<2xi32>, %a: vector<2x8xi8>) {
  // expected-error @+1 {{needs factors of 2 rows of 4}}
  arm_neon.2d.sdot %acc, %a, %a : vector<2x8xi8>, vector<2x8xi8> to vector<2xi32>
  return
}

// -----

func.func @halves(%acc: vector<4xf32>, %a: vector<8xf16>) {
  // expected-error @+1 {{a vector of 8 elements of bf16}}
  arm_neon.intr.bfmmla %acc, %a, %a : vector<8xf16> to vector<4xf32>
  return
}
