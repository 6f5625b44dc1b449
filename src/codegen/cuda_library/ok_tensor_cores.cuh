// Asynchronous copies and the tensor cores' instructions.
#pragma once

namespace ok {

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Copies `bytes` of 16, and fills the rest with zeros.
__device__ inline void copy_async(unsigned to, const void* from, int bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Tensor cores would truncate. Ties go away from zero, as in most of cuDNN's kernels.
__device__ inline float round_to_tf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return __uint_as_float(bits);
}

// Four matrices of 8 rows by 16 bytes. Lanes 8i to 8i + 7 give the rows of matrix i.
template <bool TRANSPOSED = false>
__device__ void load_matrices(unsigned (&to)[4], unsigned row) {
  if constexpr (TRANSPOSED) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
  }
}

enum class Operands { Tf32, Fp16, Bf16 };

template <Operands OPERANDS>
__device__ unsigned pack_pair(float first, float second) {
  unsigned pair;
  if constexpr (OPERANDS == Operands::Bf16) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

// A warp adds 16 rows by 8 columns of products, over 32 bytes of k.
template <Operands OPERANDS>
__device__ void mma(float* sum, const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (OPERANDS == Operands::Tf32) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else if constexpr (OPERANDS == Operands::Fp16) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

// Where a thread's i-th sum lies in its warpgroup's 64 rows, with mma.sync and wgmma alike.
__device__ inline int row_of_sum(int i) {
  return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8;
}
__device__ inline int column_of_sum(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

// The same in every lane, in a way that the compiler can see.
__device__ inline int warpgroup_index() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

// Hopper only, from here on.

// A shared address without its block's rank in the cluster, for which a descriptor has no room.
__device__ inline unsigned within_block(unsigned address) { return address % (1 << 18); }

// Tells wgmma where an operand lies in its block's shared memory. The strides are in bytes.
__device__ inline unsigned long long matrix_descriptor(unsigned start, unsigned leading,
                                                       unsigned stride, bool swizzled) {
  const unsigned long long high = stride / 16 | (swizzled ? 1u << 30 : 0);
  return high << 32 | (start / 16 + (leading / 16 << 16));
}

// Lets wgmma and the copy engine see this thread's ordinary writes to shared memory.
__device__ inline void publish_shared() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// A barrier that completes when so many threads have arrived, and all bytes that they announced.
__device__ inline void start_barrier(unsigned barrier, int threads = 1) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(threads) : "memory");
}

__device__ inline void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ inline void expect_bytes(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

__device__ inline void await_barrier(unsigned barrier, int parity) {
  unsigned done;
  do {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
        "selp.u32 %0, 1, 0, p; }"
        : "=r"(done)
        : "r"(barrier), "r"(parity)
        : "memory");
  } while (!done);
}

// The driver's CUtensorMap.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

// Whatever lies outside the tensor arrives as zeros.
__device__ inline void copy_box(unsigned to, const TensorMap* map, int x, int y, int z,
                                unsigned barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(map), "r"(x), "r"(y), "r"(z), "r"(barrier)
      : "memory");
}

__device__ inline void begin_wgmma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_wgmma() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING>
__device__ void await_wgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving a use of these registers across a wgmma fence or wait.
template <int TILES, int SUMS>
__device__ void pin(float (&sums)[TILES][SUMS]) {
#pragma unroll
  for (int i = 0; i < TILES * SUMS; ++i)
    asm volatile("" : "+f"(sums[i / SUMS][i % SUMS])::"memory");
}

}  // namespace ok
