// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @fixed_factors(%acc: vector<[4]xi32>, %a: vector<16xi8>) {
  // expected-error @+1 {{a vector of [16] elements of i8}}
  arm_sve.smmla %acc, %a, %a : vector<16xi8> to vector<[4]xi32>
  return
}

// -----

func.func @odd_predicate(%mask: vector<[7]xi1>) {
  // expected-error @+1 {{a mask whose only scalable dimension}}
  arm_sve.convert_to_svbool %mask : vector<[7]xi1>
  return
}

// -----

func.func @half_a_register(%a: vector<[2]xf32>) {
  // expected-error @+1 {{fills one register}}
  arm_sve.zip.x2 %a, %a : vector<[2]xf32>
  return
}
