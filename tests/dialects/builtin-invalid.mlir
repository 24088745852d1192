// RUN: lamina-opt %s -allow-unregistered-dialect -split-input-file -verify-diagnostics

// expected-error @+1 {{allows only attributes with a dialect's prefix}}
module attributes {plain} {}

// -----

// expected-error @+1 {{needs at least one result}}
"builtin.unrealized_conversion_cast"() : () -> ()

// -----

// expected-error @+1 {{only printable characters}}
"my.\00op"() : () -> ()

// -----

// expected-error @+1 {{expected a block name}}
"my.op"()[] : () -> ()
