; Reads a text file as lines of words and numbers. A fault names the file and the line.

@read_mode = private constant [2 x i8] c"r\00"
@byte_order_mark = private constant [4 x i8] c"\EF\BB\BF\00"
@blanks = private constant [3 x i8] c" \09\00"
@line_ends = private constant [3 x i8] c"\0D\0A\00"
@spaces = private constant [5 x i8] c" \09\0D\0A\00"
@empty = private constant [22 x i8] c"%s: the file is empty\00"
@binary = private constant [66 x i8] c"%s: this is not ASCII or UTF-8 text; is it compressed, or UTF-16?\00"
@place = private constant [6 x i8] c"%s:%s\00"
@line_number = private constant [7 x i8] c"%lld: \00"
@found_word = private constant [15 x i8] c", found '%.*s'\00"
@found_line_end = private constant [28 x i8] c", found the end of the line\00"
@found_file_end = private constant [28 x i8] c", found the end of the file\00"
@want_line_end = private constant [29 x i8] c"expected the end of the line\00"
@want_number = private constant [18 x i8] c"expected a number\00"

declare void @lamina_file_fault(i64, ptr, ptr, ptr) noreturn
declare void @lamina_file_failed(i64, ptr) noreturn
declare ptr @lamina_file_open(i64, ptr, ptr)
declare ptr @lamina_file_locale()
declare ptr @lamina_allocate(i64, i64)
declare i64 @getdelim(ptr, ptr, i32, ptr)
declare i32 @feof(ptr)
declare i32 @fclose(ptr)
declare i32 @snprintf(ptr, i64, ptr, ...)
declare i64 @strlen(ptr)
declare i64 @strspn(ptr, ptr)
declare i64 @strcspn(ptr, ptr)
declare i32 @strncmp(ptr, ptr, i64)
declare i32 @strncasecmp(ptr, ptr, i64)
declare double @strtod_l(ptr, ptr, ptr)
declare void @free(ptr)

; Gives a block of so many bytes that starts with a %words.
define ptr @lamina_words_open(i64 %site, ptr %name, i64 %bytes) {
entry:
  %capacity = alloca i64
  %text.at = alloca ptr
  store i64 0, ptr %capacity
  store ptr null, ptr %text.at
  %file = call ptr @lamina_file_open(i64 %site, ptr %name, ptr @read_mode)
  %length = call i64 @getdelim(ptr %text.at, ptr %capacity, i32 0, ptr %file)
  %end = call i32 @feof(ptr %file)
  call i32 @fclose(ptr %file)
  %text = load ptr, ptr %text.at
  %is_whole = icmp ne i32 %end, 0
  %has_text = icmp sgt i64 %length, 0
  %is_good = and i1 %is_whole, %has_text
  br i1 %is_good, label %done, label %fault
fault:
  call void @free(ptr %text)
  %is_explained = or i1 %is_whole, %has_text
  br i1 %is_explained, label %explain, label %failed
explain:
  %format = select i1 %has_text, ptr @binary, ptr @empty
  call void @lamina_file_fault(i64 %site, ptr %format, ptr %name, ptr null)
  unreachable
failed:
  call void @lamina_file_failed(i64 %site, ptr %name)
  unreachable
done:
  %mark = call i32 @strncmp(ptr %text, ptr @byte_order_mark, i64 3)
  %has_mark = icmp eq i32 %mark, 0
  %skipped = select i1 %has_mark, i64 3, i64 0
  %start = getelementptr i8, ptr %text, i64 %skipped
  %locale = call ptr @lamina_file_locale()
  %w0 = insertvalue %words zeroinitializer, ptr %start, 0
  %w1 = insertvalue %words %w0, ptr %text, 1
  %w2 = insertvalue %words %w1, ptr %name, 2
  %w3 = insertvalue %words %w2, i64 %site, 3
  %w4 = insertvalue %words %w3, ptr %locale, 4
  %words = call ptr @lamina_allocate(i64 %bytes, i64 %site)
  store %words %w4, ptr %words
  call void @skip(ptr %words, ptr @spaces)
  ret ptr %words
}

define void @lamina_words_close(ptr %words) {
  %all = load %words, ptr %words
  %text = extractvalue %words %all, 1
  %entries = extractvalue %words %all, 5
  call void @free(ptr %text)
  call void @free(ptr %entries)
  call void @free(ptr %words)
  ret void
}

define internal void @advance(ptr %words, i64 %count) {
  %at = load ptr, ptr %words
  %next = getelementptr i8, ptr %at, i64 %count
  store ptr %next, ptr %words
  ret void
}

define internal void @skip(ptr %words, ptr %characters) {
  %at = load ptr, ptr %words
  %count = call i64 @strspn(ptr %at, ptr %characters)
  call void @advance(ptr %words, i64 %count)
  ret void
}

; That of the current word, which is 0 at the end of a line.
define i64 @lamina_word_length(ptr %words) {
  %at = load ptr, ptr %words
  %length = call i64 @strcspn(ptr %at, ptr @spaces)
  ret i64 %length
}

define void @lamina_next_word(ptr %words) {
  %length = call i64 @lamina_word_length(ptr %words)
  call void @advance(ptr %words, i64 %length)
  call void @skip(ptr %words, ptr @blanks)
  ret void
}

define internal i64 @line_of(ptr %text, ptr %at) {
entry:
  br label %head
head:
  %here = phi ptr [%text, %entry], [%next, %body]
  %line = phi i64 [1, %entry], [%later, %body]
  %goes_on = icmp ult ptr %here, %at
  br i1 %goes_on, label %body, label %done
body:
  %character = load i8, ptr %here
  %is_break = icmp eq i8 %character, 10
  %step = zext i1 %is_break to i64
  %later = add i64 %line, %step
  %next = getelementptr i8, ptr %here, i64 1
  br label %head
done:
  ret i64 %line
}

; Ends the call, saying what was expected in place of the current word. `format` may show numbers.
define void @lamina_words_fault(ptr %words, ptr %format, i64 %a, i64 %b) noreturn cold {
  %cause = alloca [512 x i8]
  %all = load %words, ptr %words
  %at = extractvalue %words %all, 0
  %text = extractvalue %words %all, 1
  %name = extractvalue %words %all, 2
  %site = extractvalue %words %all, 3
  %line = call i64 @line_of(ptr %text, ptr %at)
  %first = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %cause, i64 32, ptr @line_number, i64 %line)
  %middle = getelementptr i8, ptr %cause, i32 %first
  %second = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %middle, i64 384, ptr %format, i64 %a, i64 %b)
  %last = getelementptr i8, ptr %middle, i32 %second
  %length = call i64 @lamina_word_length(ptr %words)
  %limited = call i64 @llvm.umin(i64 %length, i64 40)
  %shown = trunc i64 %limited to i32
  %character = load i8, ptr %at
  %is_file_end = icmp eq i8 %character, 0
  %is_end = icmp eq i64 %length, 0
  %end = select i1 %is_file_end, ptr @found_file_end, ptr @found_line_end
  %found = select i1 %is_end, ptr %end, ptr @found_word
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %last, i64 96, ptr %found, i32 %shown, ptr %at)
  call void @lamina_words_close(ptr %words)
  call void @lamina_file_fault(i64 %site, ptr @place, ptr %name, ptr %cause)
  unreachable
}

define void @lamina_words_require(ptr %words, i1 zeroext %holds, ptr %format, i64 %a, i64 %b) {
  br i1 %holds, label %done, label %fault
fault:
  call void @lamina_words_fault(ptr %words, ptr %format, i64 %a, i64 %b)
  unreachable
done:
  ret void
}

; Moves past blank lines and comments. Gives whether any text is left.
define zeroext i1 @lamina_find_line(ptr %words) {
entry:
  br label %look
look:
  call void @skip(ptr %words, ptr @spaces)
  %at = load ptr, ptr %words
  %character = load i8, ptr %at
  switch i8 %character, label %done [i8 35, label %comment  i8 37, label %comment]
comment:
  %length = call i64 @strcspn(ptr %at, ptr @line_ends)
  call void @advance(ptr %words, i64 %length)
  br label %look
done:
  %has_text = icmp ne i8 %character, 0
  ret i1 %has_text
}

; Refuses more words on this line.
define void @lamina_end_line(ptr %words) {
  %length = call i64 @lamina_word_length(ptr %words)
  %is_end = icmp eq i64 %length, 0
  call void @lamina_words_require(ptr %words, i1 zeroext %is_end, ptr @want_line_end, i64 0, i64 0)
  ret void
}

; Moves to the end of the line, and gives the number of words on the way.
define i64 @lamina_count_words(ptr %words) {
entry:
  br label %head
head:
  %count = phi i64 [0, %entry], [%more, %head]
  %length = call i64 @lamina_word_length(ptr %words)
  call void @lamina_next_word(ptr %words)
  %more = add i64 %count, 1
  %is_end = icmp eq i64 %length, 0
  br i1 %is_end, label %done, label %head
done:
  ret i64 %count
}

; Moves past the current word if it is this one, in any letter case.
define zeroext i1 @lamina_accept_word(ptr %words, ptr %word) {
  %at = load ptr, ptr %words
  %length = call i64 @lamina_word_length(ptr %words)
  %wanted = call i64 @strlen(ptr %word)
  %order = call i32 @strncasecmp(ptr %at, ptr %word, i64 %wanted)
  %starts = icmp eq i32 %order, 0
  %ends = icmp eq i64 %length, %wanted
  %matches = and i1 %starts, %ends
  br i1 %matches, label %accept, label %done
accept:
  call void @lamina_next_word(ptr %words)
  br label %done
done:
  ret i1 %matches
}

; The current word as a number, if it stores that it is one.
define internal double @real_of(ptr %words, ptr %is_number.at) {
entry:
  %stop.at = alloca ptr
  store i1 false, ptr %is_number.at
  %length = call i64 @lamina_word_length(ptr %words)
  %is_end = icmp eq i64 %length, 0
  br i1 %is_end, label %none, label %read
none:
  ret double 0.0
read:
  %all = load %words, ptr %words
  %at = extractvalue %words %all, 0
  %locale = extractvalue %words %all, 4
  %number = call double @strtod_l(ptr %at, ptr %stop.at, ptr %locale)
  %stop = load ptr, ptr %stop.at
  %end = getelementptr i8, ptr %at, i64 %length
  %is_number = icmp eq ptr %stop, %end
  store i1 %is_number, ptr %is_number.at
  ret double %number
}

define double @lamina_read_real(ptr %words) {
  %is_number.at = alloca i1
  %number = call double @real_of(ptr %words, ptr %is_number.at)
  %is_number = load i1, ptr %is_number.at
  call void @lamina_words_require(ptr %words, i1 zeroext %is_number, ptr @want_number, i64 0, i64 0)
  call void @lamina_next_word(ptr %words)
  ret double %number
}

; The current word as a whole number, which may be written as 1.0 or 1e3, or else 2^100 or more.
define internal i128 @whole_of(ptr %words) {
entry:
  %is_number.at = alloca i1
  %at = load ptr, ptr %words
  %length = call i64 @lamina_word_length(ptr %words)
  %initial = load i8, ptr %at
  %is_negative = icmp eq i8 %initial, 45
  %first = zext i1 %is_negative to i64
  %is_short = icmp ult i64 %length, 30
  br i1 %is_short, label %digit, label %real
digit:
  %i = phi i64 [%first, %entry], [%next, %add]
  %sum = phi i128 [0, %entry], [%total, %add]
  %character.at = getelementptr i8, ptr %at, i64 %i
  %character = load i8, ptr %character.at
  %value = sub i8 %character, 48
  %is_digit = icmp ult i8 %value, 10
  br i1 %is_digit, label %add, label %real
add:
  %wide = zext i8 %value to i128
  %shifted = mul i128 %sum, 10
  %total = add i128 %shifted, %wide
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %next, %length
  br i1 %goes_on, label %digit, label %done
done:
  %negated = sub i128 0, %total
  %signed = select i1 %is_negative, i128 %negated, i128 %total
  ret i128 %signed
real:
  %number = call double @real_of(ptr %words, ptr %is_number.at)
  %is_number = load i1, ptr %is_number.at
  %whole = call i54 @llvm.fptosi.sat.i54.f64(double %number)
  %back = sitofp i54 %whole to double
  %is_whole = fcmp oeq double %back, %number
  %is_good = and i1 %is_number, %is_whole
  %extended = sext i54 %whole to i128
  %result = select i1 %is_good, i128 %extended, i128 u0x10000000000000000000000000
  ret i128 %result
}

; `least` is signed and `most` unsigned. `format` says what is expected, and may show the two.
define i64 @lamina_read_integer(ptr %words, ptr %format, i64 %least, i64 %most) {
  %number = call i128 @whole_of(ptr %words)
  %low = sext i64 %least to i128
  %high = zext i64 %most to i128
  %is_above = icmp sge i128 %number, %low
  %is_below = icmp sle i128 %number, %high
  %fits = and i1 %is_above, %is_below
  call void @lamina_words_require(ptr %words, i1 zeroext %fits, ptr %format, i64 %least, i64 %most)
  call void @lamina_next_word(ptr %words)
  %result = trunc i128 %number to i64
  ret i64 %result
}
