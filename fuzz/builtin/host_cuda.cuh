// Just enough of CUDA for the host compiler to build the emitted kernels unchanged. It includes nothing, because a
// standard header takes longer to compile than the kernels do.

struct HostIndex { unsigned x; };

// The fiber scheduler sets the indices and the two callbacks. It has the same layout as `ThreadState` in fibers.h.
struct HostThread {
  HostIndex thread;
  HostIndex block;
  void (*barrier)();
  unsigned long long (*shuffle)(unsigned long long bits, int lane_mask);
};
extern "C" { HostThread host_thread; }

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
#define threadIdx host_thread.thread
#define blockIdx host_thread.block
#define __syncthreads() host_thread.barrier()

template <class To, class From> static inline To host_bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T> static inline T __shfl_xor_sync(unsigned, T value, int lane_mask) {
  return host_bits<T>(host_thread.shuffle(host_bits<unsigned long long>(value), lane_mask));
}

#define HOST_UNARY(name) \
  static inline float host_##name(float x) { return __builtin_##name##f(x); } \
  static inline double host_##name(double x) { return __builtin_##name(x); }
#define HOST_BINARY(name) \
  static inline float host_##name(float x, float y) { return __builtin_##name##f(x, y); } \
  static inline double host_##name(double x, double y) { return __builtin_##name(x, y); }
HOST_UNARY(floor)
HOST_BINARY(fmod)
HOST_BINARY(copysign)
#define floor host_floor
#define fmod host_fmod
#define copysign host_copysign

extern "C" {
float fabsf(float), sqrtf(float), expf(float), logf(float), sinf(float), cosf(float), tanhf(float), erff(float),
    floorf(float), ceilf(float), rintf(float), truncf(float), powf(float, float);
double fabs(double), sqrt(double), exp(double), log(double), sin(double), cos(double), tanh(double), erf(double),
    ceil(double), rint(double), trunc(double), pow(double, double);
}
static inline float rsqrtf(float x) { return 1 / sqrtf(x); }
static inline double rsqrt(double x) { return 1 / sqrt(x); }

// Passing through a volatile keeps the compiler from fusing or dropping a rounding.
template <class T> static inline T host_rounded(T x) { volatile T held = x; return held; }
static inline float __fadd_rn(float a, float b) { return host_rounded(a) + host_rounded(b); }
static inline double __dadd_rn(double a, double b) { return host_rounded(a) + host_rounded(b); }
static inline float f64_to_f32(double x) { return host_rounded((float)x); }
static inline float __uint_as_float(unsigned bits) { return host_bits<float>(bits); }

static inline float f16_to_f32(unsigned short x) {
  const unsigned shifted = (x & 0x7FFFU) << 13;
  const float magnitude = (x & 0x7C00) == 0x7C00 ? __uint_as_float(shifted | 0x7F800000U) : __uint_as_float(shifted) * 0x1p112F;
  return x & 0x8000 ? -magnitude : magnitude;
}

static inline unsigned short f32_to_f16(float x) {
  const unsigned sign = host_bits<unsigned>(x) >> 16 & 0x8000;
  const unsigned bits = host_bits<unsigned>(x) & 0x7FFFFFFF;
  if (x != x) return 0x7FFF;
  if (fabsf(x) >= 65520) return sign | 0x7C00;
  if (fabsf(x) < 0x1p-14F) return sign | (unsigned)rintf(fabsf(x) * 0x1p24F);
  return sign | (bits - (112U << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
}

static inline unsigned short f32_to_bf16(float x) {
  const unsigned bits = host_bits<unsigned>(x);
  return x != x ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// Calls a kernel with parameters as cuLaunchKernel takes them: pointers to the values.
template <class... Parameters> static void host_call(void (*kernel)(Parameters...), void** parameters) {
  struct InOrder {
    InOrder(void (*function)(Parameters...), Parameters... values) { function(values...); }
  };
  InOrder{kernel, *(Parameters*)*parameters++...};
}
template <class... Parameters> constexpr unsigned host_count(void (*)(Parameters...)) { return sizeof...(Parameters); }
#define HOST_EXPORT(kernel) \
  extern "C" void launch_##kernel(void** parameters) { host_call(kernel, parameters); } \
  extern "C" const unsigned parameters_of_##kernel = host_count(kernel);
