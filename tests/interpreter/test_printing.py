import pytest


@pytest.mark.parametrize(
    ("literal", "type", "text"),
    [
        ("-1", "index", "18446744073709551615"),
        ("-3", "i3", "-3"),
        ("1234567.0", "f64", "1.23457e+06"),
        ("0xFFC00000", "f32", "-nan"),
        ("0x7F800000", "f32", "inf"),
        ("dense<[true, false]>", "vector<2xi1>", "( 1, 0 )"),
        ("dense<[-1, 0]>", "vector<2xsi1>", "( 1, 0 )"),
        ("dense<[255, 2]>", "vector<2xui8>", "( 255, 2 )"),
        ("dense<1.5>", "vector<f32>", "( 1.5 )"),
        ("dense<[[0.1], [-0.0]]>", "vector<2x1xf16>", "( ( 0.0999756 ), ( -0 ) )"),
    ],
)
def test_vector_print(run, literal, type, text):
    assert run(f"%x = arith.constant {literal} : {type} vector.print %x : {type}") == text + "\n"


def test_punctuation_and_number_functions(run):
    body = """vector.print str "at " call @printOpen() : () -> ()
      vector.print %seven : i32 punctuation <comma>
      %x = arith.constant -1 : i64 call @printU64(%x) : (i64) -> ()
      vector.print punctuation <close> call @printNewline() : () -> ()"""
    symbols = " ".join(
        f"func.func private @print{each}" for each in ("Open()", "Newline()", "U64(i64)")
    )
    assert run(body, symbols=symbols) == "at ( 7, 18446744073709551615 )\n"


def test_print_memref(run):
    body = """%m = memref.get_global @g : memref<2x1x2xi32>
      %u = memref.cast %m : memref<2x1x2xi32> to memref<*xi32>
      call @printMemrefI32(%u) : (memref<*xi32>) -> ()"""
    symbols = """memref.global @g : memref<2x1x2xi32> = dense<[[[1, 2]], [[3, -4]]]>
      func.func private @printMemrefI32(memref<*xi32>)"""
    head, rest = run(body, symbols=symbols).split(" rank")
    assert head.startswith("Unranked Memref base@ = 0x")
    assert rest == (
        " = 3 offset = 0 sizes = [2, 1, 2] strides = [2, 2, 1] data = \n"
        "[[[1,    2]], \n [[3,    -4]]]\n"
    )
