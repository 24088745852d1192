import pytest

from lamina.text import parse_attribute, parse_module, parse_type, print_op


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("42", "42 : i64"),
        ("0xFF : i8", "-1 : i8"),
        ("255 : ui8", "255 : ui8"),
        ("1 : i1", "true"),
        ("1.5", "1.500000e+00 : f64"),
        ("1.0e-5 : f32", "9.99999974E-6 : f32"),
        ("3.14159265 : f32", "3.14159274 : f32"),
        ("16777216.0 : f32", "0x4B800000 : f32"),
        ("0x7F800000 : f32", "0x7F800000 : f32"),
        ('"a\\nb\\"é"', '"a\\0Ab\\22\\C3\\A9"'),
        ("[1, 2.0, 3 : i32, unit]", "[1, 2.000000e+00, 3 : i32, unit]"),
        ('{b, "a b" = @f::@"g h"}', '{"a b" = @f::@"g h", b}'),
        ("array<i1: true, false>", "array<i1: true, false>"),
        ("dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>", "dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>"),
        ('dense<"0x0100"> : vector<4xi16>', "dense<1> : vector<4xi16>"),
        ("dense<(1, 2)> : tensor<complex<i8>>", "dense<(1,2)> : tensor<complex<i8>>"),
        ("dense<> : tensor<0x3xf32>", "dense<> : tensor<0x3xf32>"),
        (
            "dense<7> : tensor<100000x100000x100000xi8>",
            "dense<7> : tensor<100000x100000x100000xi8>",
        ),
        ("strided<[?, 1], offset: 0>", "strided<[?, 1]>"),
        (
            "affine_map<(i)[n] -> (2 + n + i, i - i floordiv 4 * 4)>",
            "affine_map<(d0)[s0] -> (d0 + s0 + 2, d0 mod 4)>",
        ),
        ("affine_set<(i) : (i <= 9, i == 0)>", "affine_set<(d0) : (-d0 + 9 >= 0, d0 == 0)>"),
        ('loc(callsite("f"("a.py":1:2) at unknown))', 'loc(callsite("f"("a.py":1:2) at unknown))'),
    ],
)
def test_attribute(written, printed):
    assert str(parse_attribute(written)) == printed


@pytest.mark.parametrize(
    "text",
    [
        "si7",
        "tensor<0x?x3xcomplex<f32>>",
        "tensor<*xindex>",
        'tensor<4xf32, "note">',
        "vector<2x[4]xbf16>",
        "memref<?x4xi8, strided<[4, 1], offset: ?>, 3>",
        "memref<*xmemref<f32>, 1>",
        "(i1, tuple<>) -> (() -> ())",
    ],
)
def test_type(text):
    assert str(parse_type(text)) == text


def test_long_constants_print_as_hex_and_read_back():
    for element, values in (("i16", range(101)), ("i1", [i % 3 // 2 for i in range(101)])):
        attribute = parse_attribute(f"dense<{list(values)}> : tensor<101x{element}>")
        assert str(attribute).startswith('dense<"0x')
        assert parse_attribute(str(attribute)).values() == list(values)


def test_resources_aliases_and_unknown_dialects_round_trip():
    text = """#map = affine_map<(d0) -> (d0 + 1)>
module {
  %0:2 = "my.op"() <{p = 1 : i32}> {a = #my.attr<"x>", [1]>, m = #map} : () -> (!my.type<a -> b>, i1)
  "my.use"(%0#1) {r = dense_resource<blob> : tensor<2xi8>} : (i1) -> ()
}

{-#
  dialect_resources: {
    builtin: {
      blob: "0x010000000102"
    }
  }
#-}
"""
    module = parse_module(text, allow_unregistered=True)
    assert print_op(module) == text
    assert module.walk()[-1].attrs["r"].dense().values() == [1, 2]
