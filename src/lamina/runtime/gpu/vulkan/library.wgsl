// Functions that shaders use. A shader gets only those that it names. One that has N in the place
// of a width is written twice, for 32 and for 64 bits. Blank lines part the definitions.

const SIGN32 = 0x80000000u;

const SIGN64 = 0x8000000000000000lu;

const INFINITY32 = 0x7f800000u;

const INFINITY64 = 0x7ff0000000000000lu;

// A call is never a constant expression, in which WGSL refuses infinities and overflows.
fn floatN(bits: uN) -> fN { return bitcast<fN>(bits); }

fn integerN(bits: uN) -> uN { return bits; }

// Drivers treat floats as real numbers: x * 0 is 0, and (x + c) - c is x. They cannot see through
// this, since only the host knows that the first two arguments of every launch are 0.
fn hiddenN(x: fN, side: u32) -> fN { return bitcast<fN>(bitcast<uN>(x) ^ uN(arguments[0][side])); }

// For the same reason, NaNs are told by their bits.
fn is_nanN(x: fN) -> bool { return (bitcast<uN>(x) & ~SIGNN) > INFINITYN; }

fn with_signN(size: fN, sign: fN) -> fN {
    return bitcast<fN>((bitcast<uN>(size) & ~SIGNN) | (bitcast<uN>(sign) & SIGNN));
}

fn fusedN(x: fN, y: fN, z: fN) -> fN { return FUSEDN(x, y, z); }

fn sum64(x: f64, y: f64) -> f64 { return hidden64(x, 0u) + hidden64(y, 1u); }

// For a driver whose fma rounds the product. That of two f32 is exact in f64.
fn emulated_fma32(x: f32, y: f32, z: f32) -> f32 {
    return f32(sum64(hidden64(f64(x), 0u) * hidden64(f64(y), 1u), f64(z)));
}

fn leading_half(x: f64) -> f64 {
    return bitcast<f64>((bitcast<u64>(x) + 0x4000000lu) & ~0x7fffffflu);
}

// Adds back what the product and the sum lose to rounding.
fn emulated_fma64(x: f64, y: f64, z: f64) -> f64 {
    let product = x * y;
    let total = sum64(product, z);
    let high = vec2(leading_half(x), leading_half(y));
    let low = vec2(sum64(x, -high.x), sum64(y, -high.y));
    var lost = sum64(sum64(high.x * high.y, -product), high.x * low.y);
    lost = sum64(sum64(lost, low.x * high.y), low.x * low.y);
    let share = sum64(total, -product);
    lost = sum64(lost, sum64(sum64(product, -sum64(total, -share)), sum64(z, -share)));
    let size = bitcast<u64>(lost) & ~SIGN64;
    return select(sum64(total, lost), total, size == 0lu || size >= INFINITY64);
}

// To the nearest, with ties to even. Devices differ in how pack2x16float rounds.
fn to_half(x: f32) -> u32 {
    let size = bitcast<u32>(x) & ~SIGN32;
    var half = min((size - 0x37fff001u + ((size >> 13u) & 1u)) >> 13u, 0x7c00u);
    half = select(half, u32(round(abs(x) * 16777216.0)), size < 0x38800000u);
    return select(half, 0x7e00u, size > INFINITY32) | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

fn ones32(x: u32) -> u32 { return countOneBits(x); }

fn ones64(x: u64) -> u64 { return u64(countOneBits(u32(x)) + countOneBits(u32(x >> 32u))); }

fn leading_zeros32(x: u32) -> u32 { return countLeadingZeros(x); }

fn leading_zeros64(x: u64) -> u64 {
    let high = countLeadingZeros(u32(x >> 32u));
    return u64(select(high, 32u + countLeadingZeros(u32(x)), high == 32u));
}

// Takes room for a record of the log, and gives where it starts, or 0 if the log is full.
fn reserve(words: u32) -> u32 {
    if atomicLoad(&log_words[0]) < arrayLength(&log_words) {
        let start = LOG_HEADER + atomicAdd(&log_words[0], words);
        if start + words <= arrayLength(&log_words) { return start; }
    }
    atomicStore(&log_words[1], 1u);
    return 0u;
}

// Lavapipe gives a thread 65,535 trips in all, and then ends each loop after one. A last loop of
// two trips shows whether that has happened.
fn check_trips() {
    if !LIMITS_TRIPS { return; }
    var count = arguments[0][0];
    loop {
        count += 1u;
        if count >= 2u + arguments[0][1] { break; }
    }
    if count < 2u { atomicStore(&log_words[3], KERNEL + 1u); }
}
