; Reads the entries of a Matrix Market or FROSTT file, for `sparse_tensor.new`.

; What the header says.
%layout = type {
  i64, ; 0 how many entries follow, or -1 if there is no header
  i64, ; 1 how many numbers a value has at least
  i64, ; 2 and at most
  i1   ; 3 whether the file lists all elements by columns, without their indices
}
; A dimension's size so far, and the most that it may be.
%extent = type { i64, i64 }
; The file, and then the tensor's rank, `parts`, `bits` and dimensions.
%reader = type { %words, i64, i64, i64, [0 x %extent] }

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
; With the numbers that a value has, in rising order. The last is too many for any tensor.
@fields = private constant [7 x {ptr, i64}] [
  {ptr, i64} {ptr @pattern, i64 0}, {ptr, i64} {ptr @real, i64 1}, {ptr, i64} {ptr @double, i64 1},
  {ptr, i64} {ptr @integer, i64 1}, {ptr, i64} {ptr @unsigned, i64 1},
  {ptr, i64} {ptr @complex, i64 2}, {ptr, i64} {ptr null, i64 3}
]
@want_banner = private constant [28 x i8] c"expected '%%%%MatrixMarket'\00"
@want_object = private constant [79 x i8] c"expected an object of the tensor's rank, %lld (a 'vector' has 1, a 'matrix' 2)\00"
@want_format = private constant [33 x i8] c"expected 'coordinate' or 'array'\00"
@want_field = private constant [74 x i8] c"expected 'real', 'integer', 'pattern' or, for a complex tensor, 'complex'\00"
@want_symmetry = private constant [68 x i8] c"expected 'general' or, for the coordinates of a matrix, 'symmetric'\00"
@want_rank = private constant [42 x i8] c"expected the tensor's rank, which is %lld\00"
@want_size = private constant [33 x i8] c"expected the size of a dimension\00"
@want_static_size = private constant [57 x i8] c"expected the size %lld, which the tensor's type has here\00"
@want_count = private constant [31 x i8] c"expected the number of entries\00"
@want_index = private constant [49 x i8] c"expected an index in the range from %lld to %llu\00"
@want_integer = private constant [38 x i8] c"expected an integer from %lld to %llu\00"
@want_entry = private constant [28 x i8] c"expected entry %llu of %llu\00"
@want_any = private constant [30 x i8] c"expected a header or an entry\00"
@want_end = private constant [48 x i8] c"expected no more than the header's %llu entries\00"
@want_memory = private constant [43 x i8] c"cannot allocate %llu bytes for the entries\00"

declare ptr @lamina_words_open(i64, ptr, i64)
declare void @lamina_words_require(ptr, i1 zeroext, ptr, i64, i64)
declare i64 @lamina_word_length(ptr)
declare zeroext i1 @lamina_find_line(ptr)
declare zeroext i1 @lamina_next_line(ptr)
declare i64 @lamina_count_words(ptr)
declare zeroext i1 @lamina_accept_word(ptr, ptr)
declare double @lamina_read_real(ptr)
declare i64 @lamina_read_integer(ptr, ptr, i64, i64)
declare ptr @strrchr(ptr, i32)
declare i32 @strcasecmp(ptr, ptr)
declare ptr @malloc(i64)
declare i64 @strlen(ptr)

; `parts` is 2 for complex elements and else 1. `bits` is their width, or 0 unless they are integers.
define ptr @lamina_reader_open(i64 %site, ptr %name, i64 %rank, i64 %parts, i64 %bits) {
  %end = getelementptr %reader, ptr null, i32 0, i32 4, i64 %rank
  %bytes = ptrtoint ptr %end to i64
  %reader = call ptr @lamina_words_open(i64 %site, ptr %name, i64 %bytes)
  %rank.at = getelementptr %reader, ptr %reader, i32 0, i32 1
  %parts.at = getelementptr %reader, ptr %reader, i32 0, i32 2
  %bits.at = getelementptr %reader, ptr %reader, i32 0, i32 3
  store i64 %rank, ptr %rank.at
  store i64 %parts, ptr %parts.at
  store i64 %bits, ptr %bits.at
  ret ptr %reader
}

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

define internal i64 @rank_of(ptr %reader) {
  %at = getelementptr %reader, ptr %reader, i32 0, i32 1
  %rank = load i64, ptr %at
  ret i64 %rank
}

; An entry is its coordinates and then two words of value: an integer, or the parts as doubles.
define internal ptr @word_at(ptr %reader, i64 %entry, i64 %word) {
  %entries.at = getelementptr %words, ptr %reader, i32 0, i32 5
  %entries = load ptr, ptr %entries.at
  %rank = call i64 @rank_of(ptr %reader)
  %width = add i64 %rank, 2
  %start = mul i64 %entry, %width
  %index = add i64 %start, %word
  %at = getelementptr i64, ptr %entries, i64 %index
  ret ptr %at
}

define i64 @lamina_reader_word(ptr %reader, i64 %entry, i64 %word) {
  %at = call ptr @word_at(ptr %reader, i64 %entry, i64 %word)
  %value = load i64, ptr %at
  ret i64 %value
}

define internal i64 @read_count(ptr %reader) {
  %count = call i64 @lamina_read_integer(ptr %reader, ptr @want_count, i64 0, i64 9223372036854775807)
  ret i64 %count
}

; Gives their product, or 2^63 - 1 if that is more.
define internal i64 @read_sizes(ptr %reader) {
entry:
  %rank = call i64 @rank_of(ptr %reader)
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

; Gives how many numbers a value has.
define internal i64 @read_field(ptr %reader, i64 %parts) {
entry:
  br label %try
try:
  %i = phi i64 [0, %entry], [%next, %missed]
  %at = getelementptr {ptr, i64}, ptr @fields, i64 %i
  %field = load {ptr, i64}, ptr %at
  %word = extractvalue {ptr, i64} %field, 0
  %count = extractvalue {ptr, i64} %field, 1
  %fits = icmp ule i64 %count, %parts
  call void @lamina_words_require(ptr %reader, i1 zeroext %fits, ptr @want_field, i64 0, i64 0)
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
  %named_parts = call i64 @read_field(ptr %reader, i64 %most_parts)
  %one = zext i1 %is_array to i64
  %parts = call i64 @llvm.umax(i64 %named_parts, i64 %one)
  %may_mirror = select i1 %is_array, i1 false, i1 %is_matrix
  %other = select i1 %may_mirror, ptr @symmetric, ptr @general
  call void @require_word(ptr %reader, ptr @general, ptr %other, ptr @want_symmetry, i64 0)
  call i1 @lamina_next_line(ptr %reader)
  %elements = call i64 @read_sizes(ptr %reader)
  br i1 %is_array, label %done, label %counted
counted:
  %stated = call i64 @read_count(ptr %reader)
  br label %done
done:
  %count = phi i64 [%elements, %field], [%stated, %counted]
  %l0 = insertvalue %layout poison, i64 %count, 0
  %l1 = insertvalue %layout %l0, i64 %parts, 1
  %l2 = insertvalue %layout %l1, i64 %parts, 2
  %l3 = insertvalue %layout %l2, i1 %is_array, 3
  ret %layout %l3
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
  %plain = insertvalue %layout {i64 -1, i64 1, i64 1, i1 false}, i64 %most_parts, 2
  br i1 %is_extended, label %extended, label %done
extended:
  call i64 @lamina_read_integer(ptr %reader, ptr @want_rank, i64 %rank, i64 %rank)
  %count = call i64 @read_count(ptr %reader)
  call i1 @lamina_next_line(ptr %reader)
  call i64 @read_sizes(ptr %reader)
  %counted = insertvalue %layout %plain, i64 %count, 0
  ret %layout %counted
done:
  ret %layout %plain
}

define internal %layout @read_header(ptr %reader) {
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

; `number` counts the file's entries, and gives the coordinates of an array's element.
define internal void @read_coordinates(ptr %reader, ptr %entry, i1 %is_array, i64 %number) {
start:
  %rank = call i64 @rank_of(ptr %reader)
  br label %head
head:
  %dim = phi i64 [0, %start], [%next, %store]
  %rest = phi i64 [%number, %start], [%higher, %store]
  %extent.at = getelementptr %reader, ptr %reader, i32 0, i32 4, i64 %dim
  %extent = load %extent, ptr %extent.at
  %size = extractvalue %extent %extent, 0
  %most = extractvalue %extent %extent, 1
  br i1 %is_array, label %implied, label %listed
implied:
  %remainder = urem i64 %rest, %size
  %quotient = udiv i64 %rest, %size
  br label %store
listed:
  %index = call i64 @lamina_read_integer(ptr %reader, ptr @want_index, i64 1, i64 %most)
  %grown = call i64 @llvm.umax(i64 %size, i64 %index)
  store i64 %grown, ptr %extent.at
  %from_zero = sub i64 %index, 1
  br label %store
store:
  %coordinate = phi i64 [%remainder, %implied], [%from_zero, %listed]
  %higher = phi i64 [%quotient, %implied], [0, %listed]
  %at = getelementptr i64, ptr %entry, i64 %dim
  store i64 %coordinate, ptr %at
  %next = add i64 %dim, 1
  %goes_on = icmp ult i64 %next, %rank
  br i1 %goes_on, label %head, label %done
done:
  ret void
}

; An integer may be signed or unsigned. The value of a pattern is one.
define internal [2 x i64] @read_value(ptr %reader, i64 %fewest, i64 %most) {
entry:
  %bits.at = getelementptr %reader, ptr %reader, i32 0, i32 3
  %bits = load i64, ptr %bits.at
  %is_integer = icmp ne i64 %bits, 0
  %is_pattern = icmp eq i64 %most, 0
  br i1 %is_pattern, label %pattern, label %number
pattern:
  %one = select i1 %is_integer, [2 x i64] [i64 1, i64 0], [2 x i64] [i64 u0x3FF0000000000000, i64 0]
  ret [2 x i64] %one
number:
  br i1 %is_integer, label %integer, label %real
integer:
  %spare = sub i64 64, %bits
  %low = ashr i64 -9223372036854775808, %spare
  %high = lshr i64 -1, %spare
  %whole = call i64 @lamina_read_integer(ptr %reader, ptr @want_integer, i64 %low, i64 %high)
  %alone = insertvalue [2 x i64] zeroinitializer, i64 %whole, 0
  ret [2 x i64] %alone
real:
  %first = call double @lamina_read_real(ptr %reader)
  %first.bits = bitcast double %first to i64
  %single = insertvalue [2 x i64] zeroinitializer, i64 %first.bits, 0
  %length = call i64 @lamina_word_length(ptr %reader)
  %is_end = icmp eq i64 %length, 0
  %parts = select i1 %is_end, i64 %fewest, i64 %most
  %has_second = icmp eq i64 %parts, 2
  br i1 %has_second, label %imaginary, label %done
imaginary:
  %second = call double @lamina_read_real(ptr %reader)
  %second.bits = bitcast double %second to i64
  %pair = insertvalue [2 x i64] %single, i64 %second.bits, 1
  ret [2 x i64] %pair
done:
  ret [2 x i64] %single
}

; Makes room for the entries that the text can hold, whatever the header claims.
define internal void @reserve(ptr %reader, i64 %claimed, i64 %words_each) {
  %at = load ptr, ptr %reader
  %length = call i64 @strlen(ptr %at)
  %least_bytes = mul i64 %words_each, 2
  %room = udiv i64 %length, %least_bytes
  %possible = call i64 @llvm.umin(i64 %claimed, i64 %room)
  %capacity = add i64 %possible, 2
  %end = call ptr @word_at(ptr %reader, i64 %capacity, i64 0)
  %bytes = ptrtoint ptr %end to i64
  %entries = call ptr @malloc(i64 %bytes)
  %has_room = icmp ne ptr %entries, null
  call void @lamina_words_require(ptr %reader, i1 zeroext %has_room, ptr @want_memory, i64 %bytes, i64 0)
  %entries.at = getelementptr %words, ptr %reader, i32 0, i32 5
  store ptr %entries, ptr %entries.at
  ret void
}

; Reads the whole file, and gives the number of entries. The zeros of an array are not entries.
define i64 @lamina_reader_read(ptr %reader) {
start:
  %layout = call %layout @read_header(ptr %reader)
  %claimed = extractvalue %layout %layout, 0
  %fewest = extractvalue %layout %layout, 1
  %most = extractvalue %layout %layout, 2
  %is_array = extractvalue %layout %layout, 3
  %rank = call i64 @rank_of(ptr %reader)
  %indices = select i1 %is_array, i64 0, i64 %rank
  %words_each = add i64 %indices, %fewest
  call void @reserve(ptr %reader, i64 %claimed, i64 %words_each)
  %is_plain = icmp eq i64 %claimed, -1
  br i1 %is_plain, label %read, label %head
head:
  %number = phi i64 [0, %start], [%next, %read]
  %count = phi i64 [0, %start], [%more, %read]
  %has_text = call i1 @lamina_next_line(ptr %reader)
  br i1 %has_text, label %read, label %done
read:
  %current = phi i64 [0, %start], [%number, %head]
  %stored = phi i64 [0, %start], [%count, %head]
  %is_announced = icmp ult i64 %current, %claimed
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_announced, ptr @want_end, i64 %claimed, i64 0)
  %entry = call ptr @word_at(ptr %reader, i64 %stored, i64 0)
  call void @read_coordinates(ptr %reader, ptr %entry, i1 %is_array, i64 %current)
  %value = call [2 x i64] @read_value(ptr %reader, i64 %fewest, i64 %most)
  %value.at = getelementptr i64, ptr %entry, i64 %rank
  store [2 x i64] %value, ptr %value.at
  %first = extractvalue [2 x i64] %value, 0
  %second = extractvalue [2 x i64] %value, 1
  %either = or i64 %first, %second
  %is_nonzero = icmp ne i64 %either, 0
  %is_kept = select i1 %is_array, i1 %is_nonzero, i1 true
  %step = zext i1 %is_kept to i64
  %more = add i64 %stored, %step
  %next = add i64 %current, 1
  br label %head
done:
  %is_complete = icmp sge i64 %number, %claimed
  %missing = add i64 %number, 1
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_complete, ptr @want_entry, i64 %missing, i64 %claimed)
  ret i64 %count
}
