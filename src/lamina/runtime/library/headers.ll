; Reads the header of a Matrix Market or FROSTT file.

@mtx_suffix = private constant [5 x i8] c".mtx\00"
@banner = private constant [15 x i8] c"%%MatrixMarket\00"
@matrix = private constant [7 x i8] c"matrix\00"
@vector = private constant [7 x i8] c"vector\00"
@coordinate = private constant [11 x i8] c"coordinate\00"
@array = private constant [6 x i8] c"array\00"
@real = private constant [5 x i8] c"real\00"
@double = private constant [7 x i8] c"double\00"
@integer = private constant [8 x i8] c"integer\00"
@unsigned = private constant [17 x i8] c"unsigned-integer\00"
@complex = private constant [8 x i8] c"complex\00"
@pattern = private constant [8 x i8] c"pattern\00"
@general = private constant [8 x i8] c"general\00"
@symmetric = private constant [10 x i8] c"symmetric\00"
@skew = private constant [15 x i8] c"skew-symmetric\00"
@hermitian = private constant [10 x i8] c"hermitian\00"
; With the numbers that a value has, in rising order. The last is too many for any tensor.
@fields = private constant [7 x {ptr, i64}] [
  {ptr, i64} {ptr @pattern, i64 0}, {ptr, i64} {ptr @real, i64 1}, {ptr, i64} {ptr @double, i64 1},
  {ptr, i64} {ptr @integer, i64 1}, {ptr, i64} {ptr @unsigned, i64 1},
  {ptr, i64} {ptr @complex, i64 2}, {ptr, i64} {ptr null, i64 3}
]
@symmetries = private constant [5 x {ptr, i64}] [
  {ptr, i64} {ptr @general, i64 0}, {ptr, i64} {ptr @symmetric, i64 1},
  {ptr, i64} {ptr @skew, i64 2}, {ptr, i64} {ptr @hermitian, i64 3}, {ptr, i64} {ptr null, i64 4}
]
@want_banner = private constant [28 x i8] c"expected '%%%%MatrixMarket'\00"
@want_object = private constant [79 x i8] c"expected an object of the tensor's rank, %lld (a 'vector' has 1, a 'matrix' 2)\00"
@want_format = private constant [33 x i8] c"expected 'coordinate' or 'array'\00"
@want_field = private constant [74 x i8] c"expected 'real', 'integer', 'pattern' or, for a complex tensor, 'complex'\00"
@want_general = private constant [32 x i8] c"expected 'general' for a vector\00"
@want_symmetry = private constant [65 x i8] c"expected 'general', 'symmetric', 'skew-symmetric' or 'hermitian'\00"
@want_square = private constant [61 x i8] c"expected a square matrix for this symmetry, not %lld by %lld\00"
@want_rank = private constant [42 x i8] c"expected the tensor's rank, which is %lld\00"
@want_size = private constant [33 x i8] c"expected the size of a dimension\00"
@want_static_size = private constant [57 x i8] c"expected the size %lld, which the tensor's type has here\00"
@want_count = private constant [31 x i8] c"expected the number of entries\00"
@want_any = private constant [30 x i8] c"expected a header or an entry\00"

declare void @lamina_words_require(ptr, i1 zeroext, ptr, i64, i64)
declare zeroext i1 @lamina_find_line(ptr)
declare void @lamina_end_line(ptr)
declare i64 @lamina_count_words(ptr)
declare zeroext i1 @lamina_accept_word(ptr, ptr)
declare i64 @lamina_read_integer(ptr, ptr, i64, i64)
declare ptr @strrchr(ptr, i32)
declare i32 @strcasecmp(ptr, ptr)

; Each dimension is announced before the file is read. A negative size is dynamic.
define void @lamina_reader_expect(ptr %reader, i64 %dim, i64 %size) {
  %at = getelementptr %reader, ptr %reader, i32 0, i32 4, i64 %dim
  %least = call i64 @llvm.smax(i64 %size, i64 0)
  %most = call i64 @llvm.umin(i64 %size, i64 9223372036854775807)
  %e0 = insertvalue %extent poison, i64 %least, 0
  %e1 = insertvalue %extent %e0, i64 %most, 1
  store %extent %e1, ptr %at
  ret void
}

define i64 @lamina_reader_size(ptr %reader, i64 %dim) {
  %at = getelementptr %reader, ptr %reader, i32 0, i32 4, i64 %dim
  %size = load i64, ptr %at
  ret i64 %size
}

define i64 @lamina_reader_rank(ptr %reader) {
  %at = getelementptr %reader, ptr %reader, i32 0, i32 1
  %rank = load i64, ptr %at
  ret i64 %rank
}

define internal i64 @read_count(ptr %reader) {
  %count = call i64 @lamina_read_integer(ptr %reader, ptr @want_count, i64 0, i64 9223372036854775807)
  ret i64 %count
}

; Gives their product, or 2^63 - 1 if that is more.
define internal i64 @read_sizes(ptr %reader) {
entry:
  %rank = call i64 @lamina_reader_rank(ptr %reader)
  br label %read
read:
  %dim = phi i64 [0, %entry], [%next, %read]
  %partial = phi i64 [1, %entry], [%product, %read]
  %at = getelementptr %reader, ptr %reader, i32 0, i32 4, i64 %dim
  %extent = load %extent, ptr %at
  %least = extractvalue %extent %extent, 0
  %most = extractvalue %extent %extent, 1
  %is_static = icmp eq i64 %least, %most
  %want = select i1 %is_static, ptr @want_static_size, ptr @want_size
  %size = call i64 @lamina_read_integer(ptr %reader, ptr %want, i64 %least, i64 %most)
  call void @lamina_reader_expect(ptr %reader, i64 %dim, i64 %size)
  %product = call i64 @llvm.smul.fix.sat(i64 %partial, i64 %size, i32 0)
  %next = add i64 %dim, 1
  %goes_on = icmp ult i64 %next, %rank
  br i1 %goes_on, label %read, label %done
done:
  ret i64 %product
}

; Reads a word of a table whose number is at most `most`, and gives that number.
define internal i64 @read_choice(ptr %reader, ptr %table, i64 %most, ptr %want) {
entry:
  br label %try
try:
  %i = phi i64 [0, %entry], [%next, %missed]
  %at = getelementptr {ptr, i64}, ptr %table, i64 %i
  %field = load {ptr, i64}, ptr %at
  %word = extractvalue {ptr, i64} %field, 0
  %count = extractvalue {ptr, i64} %field, 1
  %fits = icmp ule i64 %count, %most
  call void @lamina_words_require(ptr %reader, i1 zeroext %fits, ptr %want, i64 0, i64 0)
  %matches = call i1 @lamina_accept_word(ptr %reader, ptr %word)
  br i1 %matches, label %done, label %missed
missed:
  %next = add i64 %i, 1
  br label %try
done:
  ret i64 %count
}

define internal void @require_word(ptr %reader, ptr %word, ptr %other, ptr %want, i64 %number) {
  %is_first = call i1 @lamina_accept_word(ptr %reader, ptr %word)
  br i1 %is_first, label %done, label %second
second:
  %is_other = call i1 @lamina_accept_word(ptr %reader, ptr %other)
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_other, ptr %want, i64 %number, i64 0)
  br label %done
done:
  ret void
}

; How many of all elements an array lists: with a symmetry, those of the lower triangle.
define internal i64 @listed_elements(ptr %reader, i64 %symmetry, i64 %all) {
entry:
  %is_general = icmp eq i64 %symmetry, 0
  br i1 %is_general, label %general, label %triangle
general:
  ret i64 %all
triangle:
  %rows = call i64 @lamina_reader_size(ptr %reader, i64 0)
  %columns = call i64 @lamina_reader_size(ptr %reader, i64 1)
  %is_square = icmp eq i64 %rows, %columns
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_square, ptr @want_square, i64 %rows, i64 %columns)
  %off_diagonal = sub i64 %all, %rows
  %below = lshr i64 %off_diagonal, 1
  %is_skew = icmp eq i64 %symmetry, 2
  %diagonal = select i1 %is_skew, i64 0, i64 %rows
  %count = add i64 %below, %diagonal
  ret i64 %count
}

define internal %layout @matrix_market_header(ptr %reader, i64 %rank, i64 %most_parts) {
entry:
  call void @require_word(ptr %reader, ptr @banner, ptr getelementptr (i8, ptr @banner, i64 1), ptr @want_banner, i64 0)
  %is_matrix = icmp eq i64 %rank, 2
  %is_low = icmp ule i64 %rank, 2
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_low, ptr @want_object, i64 %rank, i64 0)
  %object = select i1 %is_matrix, ptr @matrix, ptr @vector
  call void @require_word(ptr %reader, ptr %object, ptr %object, ptr @want_object, i64 %rank)
  %is_array = call i1 @lamina_accept_word(ptr %reader, ptr @array)
  br i1 %is_array, label %field, label %listed
listed:
  call void @require_word(ptr %reader, ptr @coordinate, ptr @coordinate, ptr @want_format, i64 0)
  br label %field
field:
  %named_parts = call i64 @read_choice(ptr %reader, ptr @fields, i64 %most_parts, ptr @want_field)
  %one = zext i1 %is_array to i64
  %parts = call i64 @llvm.umax(i64 %named_parts, i64 %one)
  %allowed = select i1 %is_matrix, i64 3, i64 0
  %want = select i1 %is_matrix, ptr @want_symmetry, ptr @want_general
  %symmetry = call i64 @read_choice(ptr %reader, ptr @symmetries, i64 %allowed, ptr %want)
  call void @lamina_end_line(ptr %reader)
  call i1 @lamina_find_line(ptr %reader)
  %all = call i64 @read_sizes(ptr %reader)
  %elements = call i64 @listed_elements(ptr %reader, i64 %symmetry, i64 %all)
  br i1 %is_array, label %done, label %counted
counted:
  %stated = call i64 @read_count(ptr %reader)
  br label %done
done:
  %count = phi i64 [%elements, %field], [%stated, %counted]
  call void @lamina_end_line(ptr %reader)
  %l0 = insertvalue %layout poison, i64 %count, 0
  %l1 = insertvalue %layout %l0, i64 %parts, 1
  %l2 = insertvalue %layout %l1, i64 %parts, 2
  %l3 = insertvalue %layout %l2, i1 %is_array, 3
  %l4 = insertvalue %layout %l3, i64 %symmetry, 4
  ret %layout %l4
}

; The extended format starts with a line of two numbers, and one with a number a dimension.
define internal %layout @frostt_header(ptr %reader, i64 %rank, i64 %most_parts) {
entry:
  %has_text = call i1 @lamina_find_line(ptr %reader)
  call void @lamina_words_require(ptr %reader, i1 zeroext %has_text, ptr @want_any, i64 0, i64 0)
  %start = load ptr, ptr %reader
  %first = call i64 @lamina_count_words(ptr %reader)
  call i1 @lamina_find_line(ptr %reader)
  %second = call i64 @lamina_count_words(ptr %reader)
  store ptr %start, ptr %reader
  %is_pair = icmp eq i64 %first, 2
  %is_vector = icmp eq i64 %rank, 1
  %is_size = icmp eq i64 %second, 1
  %is_no_entry = select i1 %is_vector, i1 %is_size, i1 true
  %is_extended = and i1 %is_pair, %is_no_entry
  %plain = insertvalue %layout {i64 -1, i64 1, i64 1, i1 false, i64 0}, i64 %most_parts, 2
  br i1 %is_extended, label %extended, label %done
extended:
  call i64 @lamina_read_integer(ptr %reader, ptr @want_rank, i64 %rank, i64 %rank)
  %count = call i64 @read_count(ptr %reader)
  call void @lamina_end_line(ptr %reader)
  call i1 @lamina_find_line(ptr %reader)
  call i64 @read_sizes(ptr %reader)
  call void @lamina_end_line(ptr %reader)
  %counted = insertvalue %layout %plain, i64 %count, 0
  ret %layout %counted
done:
  ret %layout %plain
}

define %layout @lamina_read_header(ptr %reader) {
entry:
  %all = load %reader, ptr %reader
  %at = extractvalue %reader %all, 0, 0
  %name = extractvalue %reader %all, 0, 2
  %rank = extractvalue %reader %all, 1
  %parts = extractvalue %reader %all, 2
  %dot = call ptr @strrchr(ptr %name, i32 46)
  %has_dot = icmp ne ptr %dot, null
  %suffix = select i1 %has_dot, ptr %dot, ptr %name
  %order = call i32 @strcasecmp(ptr %suffix, ptr @mtx_suffix)
  %is_named = icmp eq i32 %order, 0
  %initial = load i8, ptr %at
  %has_banner = icmp eq i8 %initial, 37
  %is_matrix_market = or i1 %is_named, %has_banner
  %header = select i1 %is_matrix_market, ptr @matrix_market_header, ptr @frostt_header
  %layout = call %layout %header(ptr %reader, i64 %rank, i64 %parts)
  ret %layout %layout
}
