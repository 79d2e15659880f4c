// What generated kernels share. It includes nothing, so NVRTC needs no header files.
typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef unsigned short f16;  // These two hold only the bits: arithmetic happens in f32.
typedef unsigned short bf16;

#define FP_INLINE static __device__ __forceinline__

// The conversions are written as instructions, so that no optimiser can drop a rounding. A host build has its own.
#ifdef __CUDA_ARCH__
FP_INLINE f32 f16_to_f32(f16 x) {
  f32 y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x));
  return y;
}
FP_INLINE f16 f32_to_f16(f32 x) {
  f16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
}
FP_INLINE bf16 f32_to_bf16(f32 x) {
  bf16 y;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y) : "f"(x));
  return y;
}
FP_INLINE f32 f64_to_f32(f64 x) {
  f32 y;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(y) : "d"(x));
  return y;
}
#endif
FP_INLINE f32 bf16_to_f32(bf16 x) { return __uint_as_float((unsigned)x << 16); }

template <class T, int N>
struct alignas(sizeof(T) * N) Vector {
  T lane[N];
};

template <class To, class From>
FP_INLINE To bits_as(From x) {
  union {
    From from;
    To to;
  } both = {x};
  return both.to;
}

template <class T>
FP_INLINE T nan_max(T a, T b) {
  return a > b || a != a ? a : b;
}
template <class T>
FP_INLINE T nan_min(T a, T b) {
  return a < b || a != a ? a : b;
}

// Dividing by 0, or the least integer by -1, is undefined in C++.
template <class T>
FP_INLINE T int_div(T a, T b) {
  return b == 0 || b == -1 ? (T)((u64)a * (u64)b) : (T)(a / b);
}
template <class T>
FP_INLINE T int_remainder(T a, T b) {
  const T rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
template <class T>
FP_INLINE T int_floor_div(T a, T b) {
  return int_div(a, b) - (int_remainder(a, b) != 0 && (a < 0) != (b < 0));
}
template <class T>
FP_INLINE T int_pow(T base, T exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  u64 power = 1;
  for (u64 bits = (u64)exponent, square = (u64)base; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) power *= square;
  }
  return (T)power;
}

// fmod saw the rounded operands, so the corrections must not fuse with a multiplication that made them.
FP_INLINE f32 unfused_add(f32 a, f32 b) { return __fadd_rn(a, b); }
FP_INLINE f64 unfused_add(f64 a, f64 b) { return __dadd_rn(a, b); }
template <class T>
FP_INLINE T float_remainder(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? unfused_add(rest, b) : rest;
}
template <class T>
FP_INLINE T float_floor_div(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  T quotient = unfused_add(a, -rest) / b;
  if (rest != 0 && (rest < 0) != (b < 0)) quotient -= 1;
  if (quotient == 0) return copysign((T)0, a / b);
  const T whole = floor(quotient);
  return quotient - whole > (T)0.5 ? whole + 1 : whole;
}
