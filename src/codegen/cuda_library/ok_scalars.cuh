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

template <int BYTES> struct Word { using Type = uint4; };
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<4> { using Type = unsigned; };
template <> struct Word<2> { using Type = unsigned short; };
template <> struct Word<1> { using Type = unsigned char; };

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
__device__ T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T>
__device__ T minimum(T a, T b) { return a < b || a != a ? a : b; }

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
__device__ inline float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
__device__ inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

// Python's remainder, from C's.
template <class T, class Divisor>
__device__ T python_remainder(T truncated, Divisor divisor) {
  return truncated != 0 && (truncated < 0) != (divisor < 0) ? truncated + divisor : truncated;
}

// Padding divides by zero, and its result is never used.
template <class T>
__device__ T quotient(T a, T b) { return b == 0 ? 0 : a / b; }
template <class T>
__device__ T rest(T a, T b) { return b == 0 ? 0 : a % b; }
template <class T>
__device__ T floor_divide(T a, T b) { return quotient(a, b) - (rest(a, b) != 0 && (a < 0) != (b < 0)); }

template <class T>
__device__ T invert(T x) { return ~x; }
__device__ inline bool invert(bool x) { return !x; }

// The power of two that brings `largest` to [2^exponent, 2^(exponent + 1)). It stays within 2^-60
// and 2^60, so that the product of two is exact.
__device__ inline float split_scale(float largest, int exponent) {
  return __int_as_float(min(max(254 + exponent - (__float_as_int(largest) >> 23 & 255), 67), 187) << 23);
}

}  // namespace ok
