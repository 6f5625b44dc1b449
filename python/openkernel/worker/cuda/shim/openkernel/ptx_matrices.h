// Inline PTX for tensor cores, with the hardware's own fragment layouts. ptx.h says how
// instructions are named. Sums are rounded to nearest here, where tensor cores truncate.
#pragma once

#include <openkernel/ptx.h>
#include <openkernel/shared_window.h>

namespace openkernel::shim::ptx {

struct Tf32 {
  using Bits = uint32_t;
  static float value(Bits bits) { return bit_cast<float>(bits & ~0x1fffu); }
};

struct Fp16 {
  using Bits = uint16_t;
  static float value(Bits bits) { return half_to_float(bits); }
};

struct Bf16 {
  using Bits = uint16_t;
  static float value(Bits bits) { return bit_cast<float>(uint32_t{bits} << 16); }
};

template <bool Transposed, class... Registers>
void load_matrices(size_t address, Registers&... registers) {
  struct Slot {
    const uint16_t* row;
    uint16_t received[sizeof...(Registers)][2];
  } slot{lane() < 8 * sizeof...(Registers) ? shared_pointer<uint16_t>(address, 16) : nullptr};
  warp_collective(~0u, &slot, [](void* const* slots, unsigned) {
    const auto of = [&](int lane) { return static_cast<Slot*>(slots[lane]); };
    for (int lane = 0; lane < warpSize; ++lane)
      for (int matrix = 0; matrix < sizeof...(Registers); ++matrix)
        for (int half = 0; half < 2; ++half) {
          const int across = lane / 4, along = lane % 4 * 2 + half;
          of(lane)->received[matrix][half] = Transposed ? of(8 * matrix + along)->row[across]
                                                        : of(8 * matrix + across)->row[along];
        }
  });
  int matrix = 0;
  (std::memcpy(&registers, slot.received[matrix++], 4), ...);
}

template <class R>
void ldmatrix_x1(R& a, size_t address) {
  load_matrices<false>(address, a);
}
template <class R>
void ldmatrix_x2(R& a, R& b, size_t address) {
  load_matrices<false>(address, a, b);
}
template <class R>
void ldmatrix_x4(R& a, R& b, R& c, R& d, size_t address) {
  load_matrices<false>(address, a, b, c, d);
}
template <class R>
void ldmatrix_x1_trans(R& a, size_t address) {
  load_matrices<true>(address, a);
}
template <class R>
void ldmatrix_x2_trans(R& a, R& b, size_t address) {
  load_matrices<true>(address, a, b);
}
template <class R>
void ldmatrix_x4_trans(R& a, R& b, R& c, R& d, size_t address) {
  load_matrices<true>(address, a, b, c, d);
}

// 16 by 8 sums over 32 bytes of k.
template <class Type>
void multiply_fragments(float& d0, float& d1, float& d2, float& d3, uint32_t a0, uint32_t a1,
                        uint32_t a2, uint32_t a3, uint32_t b0, uint32_t b1, float c0, float c1,
                        float c2, float c3) {
  struct Slot {
    uint32_t a[4], b[2];
    float sums[4];
  } slot{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};
  warp_collective(~0u, &slot, [](void* const* slots, unsigned) {
    constexpr int kPacked = 4 / sizeof(typename Type::Bits), kDepth = 8 * kPacked;
    float a[16][kDepth], b[8][kDepth];
    for (int lane = 0; lane < warpSize; ++lane) {
      const Slot& from = *static_cast<Slot*>(slots[lane]);
      for (int i = 0; i < kPacked; ++i) {
        const auto k = [&](int half) { return (half * 4 + lane % 4) * kPacked + i; };
        for (int r = 0; r < 4; ++r)
          a[lane / 4 + r % 2 * 8][k(r / 2)] = Type::value(from.a[r] >> 16 * i);
        for (int r = 0; r < 2; ++r) b[lane / 4][k(r)] = Type::value(from.b[r] >> 16 * i);
      }
    }
    for (int lane = 0; lane < warpSize; ++lane)
      for (int r = 0; r < 4; ++r) {
        float& sum = static_cast<Slot*>(slots[lane])->sums[r];
        double exact = sum;
        for (int k = 0; k < kDepth; ++k)
          exact += double{a[lane / 4 + r / 2 * 8][k]} * b[lane % 4 * 2 + r % 2][k];
        sum = exact;
      }
  });
  d0 = slot.sums[0], d1 = slot.sums[1], d2 = slot.sums[2], d3 = slot.sums[3];
}

template <class... Operands>
void mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32(Operands&&... operands) {
  multiply_fragments<Tf32>(operands...);
}
template <class... Operands>
void mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32(Operands&&... operands) {
  multiply_fragments<Fp16>(operands...);
}
template <class... Operands>
void mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32(Operands&&... operands) {
  multiply_fragments<Bf16>(operands...);
}

// Reads 32 bytes of k of one row or column, as a wgmma descriptor lays them out.
template <class Type>
void read_described(uint64_t descriptor, bool transposed, unsigned line, float* values) {
  using Bits = typename Type::Bits;
  const auto field = [&](int bit) -> unsigned { return (descriptor >> bit & 0x3fff) * 16; };
  const unsigned start = field(0), leading = field(16), stride = field(32);
  const unsigned width = descriptor >> 62 ? 256 >> (descriptor >> 62) : 16;
  for (unsigned k = 0; k < 32 / sizeof(Bits); ++k) {
    const unsigned byte = (transposed ? line : k) * sizeof(Bits), row = transposed ? k : line;
    const bool exchanged = transposed && width == 16;
    const unsigned address = start + row % 8 * width + row / 8 * (exchanged ? leading : stride) +
                             byte % width + byte / width * (exchanged ? stride : leading);
    const unsigned swizzled = address ^ (address >> 3 & (width - 16));
    values[k] = Type::value(*shared_pointer<Bits>(block_rank() * kClusterWindowBytes + swizzled));
  }
}

// A thread's two rows of the first operand, by the second. The sums are ready at once.
template <class Type, size_t Sums, int kDepth>
void multiply_rows(float* const (&sums)[Sums], const float (&rows)[2][kDepth], uint64_t b,
                   bool transposed_b, bool keeps, int sign) {
  const int rank = thread_rank() % 128;
  float column[kDepth];
  for (size_t i = 0; i < Sums / 2; ++i) {
    read_described<Type>(b, transposed_b, i / 2 * 8 + rank % 4 * 2 + i % 2, column);
    for (int half = 0; half < 2; ++half) {
      float& sum = *sums[i / 2 * 4 + half * 2 + i % 2];
      double exact = 0;
      for (int k = 0; k < kDepth; ++k) exact += double{rows[half][k]} * column[k];
      sum = (keeps ? sum : 0) + sign * exact;
    }
  }
}

template <class Type, size_t Sums>
void multiply_described(float* const (&sums)[Sums], uint64_t a, uint64_t b, bool keeps, int sign_a,
                        int sign_b, bool transposed_a = false, bool transposed_b = false) {
  const int rank = thread_rank() % 128;
  float rows[2][32 / sizeof(typename Type::Bits)];
  for (int half = 0; half < 2; ++half)
    read_described<Type>(a, transposed_a, rank / 32 * 16 + rank % 32 / 4 + half * 8, rows[half]);
  multiply_rows<Type>(sums, rows, b, transposed_b, keeps, sign_a * sign_b);
}

// A warp's 16 rows of the first operand, laid out as for mma.sync.
struct Fragment {
  uint32_t words[4];
};

template <class Type, size_t Sums>
void multiply_described(float* const (&sums)[Sums], Fragment a, uint64_t b, bool keeps, int sign_a,
                        int sign_b, bool transposed_b = false) {
  static constexpr int kPacked = 4 / sizeof(typename Type::Bits);
  struct Slot {
    Fragment a;
    float rows[2][8 * kPacked];
  } slot{a};
  warp_collective(~0u, &slot, [](void* const* slots, unsigned) {
    for (int lane = 0; lane < warpSize; ++lane)
      for (int half = 0; half < 2; ++half)
        for (int k = 0; k < 8 * kPacked; ++k) {
          const Slot& from = *static_cast<Slot*>(slots[lane / 4 * 4 + k / kPacked % 4]);
          const uint32_t word = from.a.words[k / (4 * kPacked) * 2 + half];
          static_cast<Slot*>(slots[lane])->rows[half][k] = Type::value(word >> k % kPacked * 16);
        }
  });
  multiply_rows<Type>(sums, slot.rows, b, transposed_b, keeps, sign_a * sign_b);
}

template <size_t Sums, class... Operands>
void wgmma_f32_tf32_tf32(float* const (&sums)[Sums], Operands... operands) {
  multiply_described<Tf32>(sums, operands...);
}
template <size_t Sums, class... Operands>
void wgmma_f32_f16_f16(float* const (&sums)[Sums], Operands... operands) {
  multiply_described<Fp16>(sums, operands...);
}
template <size_t Sums, class... Operands>
void wgmma_f32_bf16_bf16(float* const (&sums)[Sums], Operands... operands) {
  multiply_described<Bf16>(sums, operands...);
}

inline void wgmma_fence_sync_aligned() {}
inline void wgmma_commit_group_sync_aligned() {}
// One lane may go on to free a buffer that the whole warp has read.
inline void wgmma_wait_group_sync_aligned(int) {
  warp_collective(~0u, nullptr, [](void* const*, unsigned) {});
}

}  // namespace openkernel::shim::ptx
