; Reads the entries of a Matrix Market or FROSTT file, for `sparse_tensor.new` and `--input`.

; What @lamina_reader_load is given and gives. runtime/tensor_files.py mirrors it.
%request = type {
  ptr, i64, i64, i64, ; 0 the file's name, and 1, 2, 3 as in %reader
  ptr,                ; 4 the shape
  ptr, ptr, i64       ; 5, 6, 7 the reader, its entries and their number
}

@want_index = private constant [49 x i8] c"expected an index in the range from %lld to %llu\00"
@want_integer = private constant [38 x i8] c"expected an integer from %lld to %llu\00"
@want_entry = private constant [28 x i8] c"expected entry %llu of %llu\00"
@want_end = private constant [48 x i8] c"expected no more than the header's %llu entries\00"
@want_memory = private constant [43 x i8] c"cannot allocate %llu bytes for the entries\00"

declare void @lamina_reader_expect(ptr, i64, i64)
declare i64 @lamina_reader_size(ptr, i64)
declare i64 @lamina_reader_rank(ptr)
declare %layout @lamina_read_header(ptr)
declare ptr @lamina_words_open(i64, ptr, i64)
declare void @lamina_words_require(ptr, i1 zeroext, ptr, i64, i64)
declare i64 @lamina_word_length(ptr)
declare zeroext i1 @lamina_find_line(ptr)
declare void @lamina_end_line(ptr)
declare double @lamina_read_real(ptr)
declare i64 @lamina_read_integer(ptr, ptr, i64, i64)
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

; An entry is its coordinates and then two words of value: an integer, or the parts as doubles.
define internal ptr @word_at(ptr %reader, i64 %entry, i64 %word) {
  %entries.at = getelementptr %words, ptr %reader, i32 0, i32 5
  %entries = load ptr, ptr %entries.at
  %rank = call i64 @lamina_reader_rank(ptr %reader)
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

define internal void @read_coordinates(ptr %reader, ptr %entry) {
start:
  %rank = call i64 @lamina_reader_rank(ptr %reader)
  br label %read
read:
  %dim = phi i64 [0, %start], [%next, %read]
  %extent.at = getelementptr %reader, ptr %reader, i32 0, i32 4, i64 %dim
  %extent = load %extent, ptr %extent.at
  %size = extractvalue %extent %extent, 0
  %most = extractvalue %extent %extent, 1
  %index = call i64 @lamina_read_integer(ptr %reader, ptr @want_index, i64 1, i64 %most)
  %grown = call i64 @llvm.umax(i64 %size, i64 %index)
  store i64 %grown, ptr %extent.at
  %coordinate = sub i64 %index, 1
  %at = getelementptr i64, ptr %entry, i64 %dim
  store i64 %coordinate, ptr %at
  %next = add i64 %dim, 1
  %goes_on = icmp ult i64 %next, %rank
  br i1 %goes_on, label %read, label %done
done:
  ret void
}

; The row and column of an array's element after this one.
define internal [2 x i64] @next_element(ptr %reader, [2 x i64] %place, i64 %symmetry) {
  %row = extractvalue [2 x i64] %place, 0
  %column = extractvalue [2 x i64] %place, 1
  %below = add i64 %row, 1
  %right = add i64 %column, 1
  %rows = call i64 @lamina_reader_size(ptr %reader, i64 0)
  %stays = icmp ult i64 %below, %rows
  %is_skew = icmp eq i64 %symmetry, 2
  %gap = zext i1 %is_skew to i64
  %diagonal = add i64 %right, %gap
  %is_general = icmp eq i64 %symmetry, 0
  %top = select i1 %is_general, i64 0, i64 %diagonal
  %next_row = select i1 %stays, i64 %below, i64 %top
  %next_column = select i1 %stays, i64 %column, i64 %right
  %half = insertvalue [2 x i64] poison, i64 %next_row, 0
  %next = insertvalue [2 x i64] %half, i64 %next_column, 1
  ret [2 x i64] %next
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
define internal void @reserve(ptr %reader, i64 %claimed, i64 %words_each, i1 %mirrors) {
  %at = load ptr, ptr %reader
  %length = call i64 @strlen(ptr %at)
  %least_bytes = mul i64 %words_each, 2
  %room = udiv i64 %length, %least_bytes
  %possible = call i64 @llvm.umin(i64 %claimed, i64 %room)
  %images = select i1 %mirrors, i64 %possible, i64 0
  %all = add i64 %possible, %images
  %capacity = add i64 %all, 2
  %end = call ptr @word_at(ptr %reader, i64 %capacity, i64 0)
  %bytes = ptrtoint ptr %end to i64
  %entries = call ptr @malloc(i64 %bytes)
  %has_room = icmp ne ptr %entries, null
  call void @lamina_words_require(ptr %reader, i1 zeroext %has_room, ptr @want_memory, i64 %bytes, i64 0)
  %entries.at = getelementptr %words, ptr %reader, i32 0, i32 5
  store ptr %entries, ptr %entries.at
  ret void
}

; Gives their number. The zeros of an array are not entries.
define internal i64 @read_entries(ptr %reader, %layout %layout) {
start:
  %claimed = extractvalue %layout %layout, 0
  %fewest = extractvalue %layout %layout, 1
  %most = extractvalue %layout %layout, 2
  %is_array = extractvalue %layout %layout, 3
  %rank = call i64 @lamina_reader_rank(ptr %reader)
  %indices = select i1 %is_array, i64 0, i64 %rank
  %words_each = add i64 %indices, %fewest
  %symmetry = extractvalue %layout %layout, 4
  %mirrors = icmp ne i64 %symmetry, 0
  call void @reserve(ptr %reader, i64 %claimed, i64 %words_each, i1 %mirrors)
  %origin = call [2 x i64] @next_element(ptr %reader, [2 x i64] [i64 -2, i64 -1], i64 %symmetry)
  br label %head
head:
  %number = phi i64 [0, %start], [%next, %valued]
  %count = phi i64 [0, %start], [%more, %valued]
  %place = phi [2 x i64] [%origin, %start], [%next_place, %valued]
  %has_text = call i1 @lamina_find_line(ptr %reader)
  br i1 %has_text, label %read, label %done
read:
  %is_announced = icmp ult i64 %number, %claimed
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_announced, ptr @want_end, i64 %claimed, i64 0)
  %entry = call ptr @word_at(ptr %reader, i64 %count, i64 0)
  store [2 x i64] %place, ptr %entry
  br i1 %is_array, label %valued, label %listed
listed:
  call void @read_coordinates(ptr %reader, ptr %entry)
  br label %valued
valued:
  %value = call [2 x i64] @read_value(ptr %reader, i64 %fewest, i64 %most)
  %value.at = getelementptr i64, ptr %entry, i64 %rank
  store [2 x i64] %value, ptr %value.at
  %first = extractvalue [2 x i64] %value, 0
  %second = extractvalue [2 x i64] %value, 1
  %either = or i64 %first, %second
  %is_nonzero = icmp ne i64 %either, 0
  %is_kept = select i1 %is_array, i1 %is_nonzero, i1 true
  %step = zext i1 %is_kept to i64
  %more = add i64 %count, %step
  %next = add i64 %number, 1
  %next_place = call [2 x i64] @next_element(ptr %reader, [2 x i64] %place, i64 %symmetry)
  call void @lamina_end_line(ptr %reader)
  br label %head
done:
  %is_complete = icmp sge i64 %number, %claimed
  %missing = add i64 %number, 1
  call void @lamina_words_require(ptr %reader, i1 zeroext %is_complete, ptr @want_entry, i64 %missing, i64 %claimed)
  ret i64 %count
}

; The value across the diagonal: the same, negated if skew (2), or conjugated if Hermitian (3).
define internal [2 x i64] @mirrored(ptr %reader, [2 x i64] %value, i64 %symmetry) {
  %bits.at = getelementptr %reader, ptr %reader, i32 0, i32 3
  %bits = load i64, ptr %bits.at
  %is_integer = icmp ne i64 %bits, 0
  %first = extractvalue [2 x i64] %value, 0
  %second = extractvalue [2 x i64] %value, 1
  %minus = sub i64 0, %first
  %flipped = xor i64 %first, u0x8000000000000000
  %negated = select i1 %is_integer, i64 %minus, i64 %flipped
  %is_skew = icmp eq i64 %symmetry, 2
  %real = select i1 %is_skew, i64 %negated, i64 %first
  %turns = icmp uge i64 %symmetry, 2
  %has_second = icmp ne i64 %second, 0
  %flips = and i1 %turns, %has_second
  %sign = select i1 %flips, i64 u0x8000000000000000, i64 0
  %imaginary = xor i64 %second, %sign
  %half = insertvalue [2 x i64] poison, i64 %real, 0
  %result = insertvalue [2 x i64] %half, i64 %imaginary, 1
  ret [2 x i64] %result
}

; Adds the image of each entry off the diagonal, and gives the number of all entries.
define internal i64 @mirror(ptr %reader, i64 %listed, i64 %symmetry) {
start:
  %is_general = icmp eq i64 %symmetry, 0
  %end = select i1 %is_general, i64 0, i64 %listed
  br label %head
head:
  %number = phi i64 [0, %start], [%next, %reflect]
  %count = phi i64 [%listed, %start], [%more, %reflect]
  %goes_on = icmp ult i64 %number, %end
  br i1 %goes_on, label %reflect, label %done
reflect:
  %entry = call ptr @word_at(ptr %reader, i64 %number, i64 0)
  %place = load <2 x i64>, ptr %entry, align 8
  %across = shufflevector <2 x i64> %place, <2 x i64> poison, <2 x i32> <i32 1, i32 0>
  %value.at = getelementptr i64, ptr %entry, i64 2
  %value = load [2 x i64], ptr %value.at
  %other = call [2 x i64] @mirrored(ptr %reader, [2 x i64] %value, i64 %symmetry)
  %image = call ptr @word_at(ptr %reader, i64 %count, i64 0)
  %other.at = getelementptr i64, ptr %image, i64 2
  store <2 x i64> %across, ptr %image, align 8
  store [2 x i64] %other, ptr %other.at
  %differs = icmp ne <2 x i64> %place, %across
  %is_apart = extractelement <2 x i1> %differs, i32 0
  %step = zext i1 %is_apart to i64
  %more = add i64 %count, %step
  %next = add i64 %number, 1
  br label %head
done:
  ret i64 %count
}

; Reads the whole file, and gives the number of entries.
define i64 @lamina_reader_read(ptr %reader) {
  %layout = call %layout @lamina_read_header(ptr %reader)
  %listed = call i64 @read_entries(ptr %reader, %layout %layout)
  %symmetry = extractvalue %layout %layout, 4
  %count = call i64 @mirror(ptr %reader, i64 %listed, i64 %symmetry)
  ret i64 %count
}

; Reads a file for a caller that closes the reader.
define void @lamina_reader_load(ptr %request) {
start:
  %given = load %request, ptr %request
  %name = extractvalue %request %given, 0
  %rank = extractvalue %request %given, 1
  %parts = extractvalue %request %given, 2
  %bits = extractvalue %request %given, 3
  %shape = extractvalue %request %given, 4
  %reader = call ptr @lamina_reader_open(i64 0, ptr %name, i64 %rank, i64 %parts, i64 %bits)
  br label %expect
expect:
  %dim = phi i64 [0, %start], [%next, %expect]
  %size.at = getelementptr i64, ptr %shape, i64 %dim
  %size = load i64, ptr %size.at
  call void @lamina_reader_expect(ptr %reader, i64 %dim, i64 %size)
  %next = add i64 %dim, 1
  %goes_on = icmp ult i64 %next, %rank
  br i1 %goes_on, label %expect, label %read
read:
  %count = call i64 @lamina_reader_read(ptr %reader)
  %entries = call ptr @word_at(ptr %reader, i64 0, i64 0)
  %r0 = insertvalue %request %given, ptr %reader, 5
  %r1 = insertvalue %request %r0, ptr %entries, 6
  %r2 = insertvalue %request %r1, i64 %count, 7
  store %request %r2, ptr %request
  ret void
}
