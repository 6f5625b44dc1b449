// Element types, vector accesses, and the operators that C++ spells differently from PyTorch.
#pragma once

namespace ok {

// These two only store: arithmetic is in fp32. Unlike CUDA's own, they need no header.
struct Half {
  unsigned short bits;
  Half() = default;
  __device__ explicit Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};

struct BFloat16 {
  unsigned short bits;
  BFloat16() = default;
  __device__ explicit BFloat16(float x) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const { return __uint_as_float(unsigned{bits} << 16); }
};

// As `float(BFloat16(x))`, in one quick instruction: a pair with a low half of zero is that float.
__device__ inline float round_to_bf16(float x) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x), "f"(0.0f));
  return __uint_as_float(pair);
}

template <int BYTES>
struct Word {
  using Type = uint4;
};
template <>
struct Word<8> {
  using Type = uint2;
};
template <>
struct Word<4> {
  using Type = unsigned;
};
template <>
struct Word<2> {
  using Type = unsigned short;
};
template <>
struct Word<1> {
  using Type = unsigned char;
};

// Neighbouring elements, which move in accesses of up to 16 bytes.
template <class T, int LANES>
struct Vector {
  using Bits = typename Word<sizeof(T) * LANES>::Type;
  static constexpr int WORDS = sizeof(T) * LANES / sizeof(Bits);
  union {
    T lanes[LANES];
    Bits words[WORDS];
  };
  __device__ T& operator[](int lane) { return lanes[lane]; }
  __device__ const T& operator[](int lane) const { return lanes[lane]; }
};

template <int LANES, class T>
__device__ Vector<T, LANES> load(const T* from) {
  Vector<T, LANES> vector;
#pragma unroll
  for (int i = 0; i < vector.WORDS; ++i) {
    vector.words[i] = reinterpret_cast<const typename Vector<T, LANES>::Bits*>(from)[i];
  }
  return vector;
}

template <class T, int LANES>
__device__ Vector<T, LANES> zeros() {
  Vector<T, LANES> vector;
#pragma unroll
  for (auto& word : vector.words) word = {};
  return vector;
}

template <class T, int LANES>
__device__ void store(T* to, const Vector<T, LANES>& vector) {
#pragma unroll
  for (int i = 0; i < vector.WORDS; ++i) {
    reinterpret_cast<typename Vector<T, LANES>::Bits*>(to)[i] = vector.words[i];
  }
}

__device__ inline float infinity() { return __uint_as_float(0x7f800000); }
__device__ inline float nan() { return __uint_as_float(0x7fc00000); }

// A NaN wins, as in PyTorch.
template <class T>
__device__ T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}
template <class T>
__device__ T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

__device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ inline float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ inline float exponential(float x) { return __expf(x); }
__device__ inline double exponential(double x) { return exp(x); }

// These flush results under 1e-38, which saves their instructions for scaling.
__device__ inline float flushed_power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float flushed_exponential(float x) {
  return flushed_power_of_two(x * 1.44269504f);
}

__device__ inline double flushed_exponential(double x) { return exp(x); }

__device__ inline float flushed_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float sigmoid(float x) { return flushed_reciprocal(1 + flushed_exponential(-x)); }
__device__ inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

// Within 3 units in the last place, with no branch: a minimax polynomial up to 0.6.
__device__ inline float hyperbolic_tangent(float x) {
  const float square = x * x;
  float small = fmaf(square, -0.00589510705f, 0.020795932f);
  small =
      fmaf(fmaf(fmaf(small, square, -0.0537838191f), square, 0.133319244f), square, -0.333332986f);
  const float large =
      fmaf(-2.0f, flushed_reciprocal(flushed_power_of_two(fabsf(x) * 2.88539008f) + 1), 1.0f);
  return square < 0.36f ? x * fmaf(small, square, 1.0f) : copysignf(large, x);
}

__device__ inline double hyperbolic_tangent(double x) { return tanh(x); }

// Within 2e-7, from a minimax polynomial for log2(erfc(|x|)).
__device__ inline float one_plus_erf(float x) {
  const float size = fabsf(x);
  float power = fmaf(fmaf(size, -2.99907188e-05f, 0.000331651274f), size, -0.00115965388f);
  power = fmaf(fmaf(fmaf(power, size, -0.00125139009f), size, 0.0286174957f), size, -0.148623794f);
  power = fmaf(fmaf(power, size, -0.918391228f), size, -1.62791002f);
  const float tail = flushed_power_of_two(power * size);
  return x > 0 ? 2 - tail : tail;
}

__device__ inline double one_plus_erf(double x) { return 1 + erf(x); }

// tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2). From 10 on it rounds to 1.
__device__ inline float tanh_softplus(float x) {
  const float e = flushed_exponential(minimum(x, 20.0f)), n = e * (e + 2);
  return n * flushed_reciprocal(n + 2);
}

__device__ inline double tanh_softplus(double x) { return tanh(log1p(exp(x))); }

// Exact division leaves its fast path for a dividend of 0, and takes the whole warp along.
__device__ inline float sparse_divide(float a, float b) {
  const bool is_zero = a == 0 && b > 0;
  // The compiler would see through a plain choice of 1, and drop it.
  const float quotient = maximum(a, is_zero ? 1.0f : a) / b;
  return is_zero ? a : quotient;
}

// Python's remainder, from C's.
template <class T, class Divisor>
__device__ T python_remainder(T truncated, Divisor divisor) {
  return truncated != 0 && (truncated < 0) != (divisor < 0) ? truncated + divisor : truncated;
}

// Padding divides by zero, and its result is never used.
template <class T>
__device__ T quotient(T a, T b) {
  return b == 0 ? 0 : a / b;
}
template <class T>
__device__ T rest(T a, T b) {
  return b == 0 ? 0 : a % b;
}
template <class T>
__device__ T floor_divide(T a, T b) {
  return quotient(a, b) - (rest(a, b) != 0 && (a < 0) != (b < 0));
}

template <class T>
__device__ T invert(T x) {
  return ~x;
}
__device__ inline bool invert(bool x) { return !x; }

// The power of two that brings `largest` to [2^exponent, 2^(exponent + 1)). It stays within 2^-60
// and 2^60, so that the product of two is exact.
__device__ inline float split_scale(float largest, int exponent) {
  return __int_as_float(min(max(254 + exponent - (__float_as_int(largest) >> 23 & 255), 67), 187)
                        << 23);
}

}  // namespace ok
