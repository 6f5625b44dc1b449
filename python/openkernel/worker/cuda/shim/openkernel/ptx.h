// Inline PTX instructions that the shim runs.
//
// inline_ptx.py spells `asm("ex2.approx.f32 %0, %1;" : "=f"(y) : "f"(x))` as
// `ptx::ex2_approx_f32(y, x)`. To support another instruction, add a function of its name here.
#pragma once

#include <openkernel/intrinsics.h>
#include <openkernel/scheduler.h>

namespace openkernel::shim::ptx {

template <class Register>
void cvt_rna_tf32_f32(Register& rounded, float x) {
  const unsigned bits = __float_as_uint(x);
  rounded = bit_cast<Register>(std::isfinite(x) ? (bits + 0x1000) & ~0x1fffu : bits);
}

template <class Register>
void cvt_rn_tf32_f32(Register& rounded, float x) {
  const unsigned bits = __float_as_uint(x);
  rounded = bit_cast<Register>(x == x ? (bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu : 0x7fffe000u);
}

inline float half_to_float(uint16_t bits) {
  const float size = (bits & 0x7c00) == 0x7c00 ? (bits & 0x3ff ? NAN : INFINITY)
                                               : bit_cast<float>((bits & 0x7fff) << 13) * 0x1p112f;
  return bits & 0x8000 ? -size : size;
}

inline void cvt_f32_f16(float& y, uint16_t x) { y = half_to_float(x); }

inline void cvt_rn_f16_f32(uint16_t& y, float x) {
  const float size = fabsf(x);
  const unsigned bits = __float_as_uint(size) - (112 << 23);
  y = x != x            ? 0x7fff
      : size >= 65520   ? 0x7c00
      : size < 0x1p-14f ? static_cast<unsigned>(nearbyintf(size * 0x1p24f))
                        : (bits + 0xfff + (bits >> 13 & 1)) >> 13;
  if (x == x && std::signbit(x)) y |= 0x8000;
}

inline void cvt_rn_bf16_f32(uint16_t& y, float x) {
  const unsigned bits = __float_as_uint(x);
  y = x == x ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
}

template <void (*Narrow)(uint16_t&, float)>
unsigned narrow_pair(float upper, float lower) {
  uint16_t high, low;
  Narrow(high, upper);
  Narrow(low, lower);
  return unsigned{high} << 16 | low;
}

inline void cvt_rn_f16x2_f32(unsigned& y, float a, float b) {
  y = narrow_pair<cvt_rn_f16_f32>(a, b);
}
inline void cvt_rn_bf16x2_f32(unsigned& y, float a, float b) {
  y = narrow_pair<cvt_rn_bf16_f32>(a, b);
}

template <class Register>
void selp_u32(Register& to, unsigned a, unsigned b, bool first) {
  to = first ? a : b;
}

inline void ex2_approx_f32(float& y, float x) { y = exp2f(x); }
inline void ex2_approx_ftz_f32(float& y, float x) { y = exp2f(x); }
inline void lg2_approx_f32(float& y, float x) { y = log2f(x); }
inline void lg2_approx_ftz_f32(float& y, float x) { y = log2f(x); }
inline void rcp_approx_f32(float& y, float x) { y = 1 / x; }
inline void rcp_approx_ftz_f32(float& y, float x) { y = 1 / x; }
inline void rsqrt_approx_f32(float& y, float x) { y = 1 / sqrtf(x); }
inline void rsqrt_approx_ftz_f32(float& y, float x) { y = 1 / sqrtf(x); }
inline void sqrt_approx_f32(float& y, float x) { y = sqrtf(x); }
inline void sqrt_approx_ftz_f32(float& y, float x) { y = sqrtf(x); }
inline void tanh_approx_f32(float& y, float x) { y = tanhf(x); }
inline void fma_rn_f32(float& y, float a, float b, float c) { y = fmaf(a, b, c); }
inline void max_NaN_f32(float& y, float a, float b) { y = a > b || a != a ? a : b; }
inline void min_NaN_f32(float& y, float a, float b) { y = a < b || a != a ? a : b; }

template <class Register>
void mov_u32(Register& to, unsigned from) {
  to = from;
}

}  // namespace openkernel::shim::ptx
