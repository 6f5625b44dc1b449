// A 16-bit matmul on Hopper in which a block takes tile after tile, and its warps have one job
// each: one feeds the copy engine, eight multiply, and three run the last tile's epilogue
// meanwhile.
//
// The blocks of a cluster take tiles one above the other, and each fetches a share of the right
// operand for all. Products reach the epilogue in the operands' type, as they do in PyTorch.
#pragma once

#include "ok_exchange.cuh"
#include "ok_matmul_operand.cuh"

namespace ok {

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// After a pointer has been through assembly, the compiler must be told that its data is constant.
template <int LANES, class T>
__device__ Vector<T, LANES> load_unchanging(const T* from) {
  Vector<T, LANES> vector;
#pragma unroll
  for (int i = 0; i < vector.WORDS; ++i)
    vector.words[i] = __ldg(reinterpret_cast<const typename Vector<T, LANES>::Bits*>(from) + i);
  return vector;
}

template <class P>
struct PipelinedMatmul {
  using Left = OperandStream<P, typename P::Left, P::TILE_M>;
  using Right = OperandStream<P, typename P::Right, P::TILE_N>;
  using Product = typename P::Product;

  static constexpr int DEPTH = 64, STEPS = (P::K + DEPTH - 1) / DEPTH, SUMS = P::TILE_N / 2;
  static constexpr int STAGE_BYTES = Left::BYTES + Right::BYTES;
  static constexpr int PITCH = P::TILE_N + 8;  // of the products in shared memory
  // Threads, before and after the feeder's warp. With more, ptxas refuses a wgmma of 256 columns.
  static constexpr int MULTIPLIERS = 256, FINISHERS = 96;
  static constexpr int STACK_M = P::CLUSTER * P::TILE_M;  // the rows of a cluster's tiles
  static constexpr int STACKS_M = (P::M + STACK_M - 1) / STACK_M;
  static constexpr int TILES_N = (P::N + P::TILE_N - 1) / P::TILE_N;

  struct Shared {
    unsigned char stages[P::STAGES][STAGE_BYTES];
    Product products[P::TILE_M * PITCH];
    unsigned long long filled[P::STAGES], emptied[P::STAGES], delivered, finished;
  };
  static_assert(P::TILE_M == 128 && sizeof(Shared) <= P::SHARED_BYTES);

  // Calls `body(turn, batch, first_m, first_n)` for each of the block's tiles. Clusters walk bands
  // of eight stacks, so that neighbours share operands in L2.
  template <class Body>
  static __device__ void each_tile(const Body& body) {
    int turn = 0;
#pragma unroll 1
    for (int stack = blockIdx.x / P::CLUSTER; stack < P::BATCH * STACKS_M * TILES_N;
         stack += gridDim.x / P::CLUSTER) {
      const int place = stack % (STACKS_M * TILES_N);
      const int band = place / (8 * TILES_N), within = place % (8 * TILES_N);
      const int height = min(STACKS_M - 8 * band, 8);
      body(turn++, stack / (STACKS_M * TILES_N),
           (8 * band + within % height) * STACK_M + blockIdx.x % P::CLUSTER * P::TILE_M,
           within / height * P::TILE_N);
    }
  }

  // The stages in turn. A barrier's parity flips with each lap.
  struct Ring {
    int stage = 0, parity = 0;
    __device__ void advance() {
      if (++stage == P::STAGES) stage = 0, parity ^= 1;
    }
  };

  static __device__ void feed(const P& p, Shared& shared) {
    Ring ring;
    each_tile([&](int, int batch, int first_m, int first_n) {
      const Left left{p.left, batch, first_m};
#pragma unroll 1
      for (int k = 0; k < P::K; k += DEPTH, ring.advance()) {
        const unsigned filled = shared_address(shared.filled + ring.stage);
        // A new barrier counts as having completed the lap before the first.
        await_barrier(shared_address(shared.emptied + ring.stage), ring.parity ^ 1);
        expect_bytes(filled, STAGE_BYTES);
        left.copy(shared.stages[ring.stage], k, filled);
#pragma unroll
        for (int box = 0; box < P::TILE_N / 64 / P::CLUSTER; ++box) {
          const int line = 64 * (box * P::CLUSTER + blockIdx.x % P::CLUSTER);
          copy_box_to_cluster<P::CLUSTER>(
              shared_address(shared.stages[ring.stage]) + Left::BYTES + line * 128, p.right.map(0),
              Right::TRANSPOSED ? first_n + line : k, Right::TRANSPOSED ? k : first_n + line,
              P::Right::BATCHED ? batch : 0, filled);
        }
      }
    });
  }

  // Every block that copies into the stage must learn that this warp has read it.
  static __device__ void release(Shared& shared, int stage) {
    const int lane = threadIdx.x % 32;
    const unsigned barrier = shared_address(shared.emptied + stage);
    if constexpr (P::CLUSTER == 1) {
      if (lane == 0) arrive(barrier);
    } else {
      if (lane < P::CLUSTER) arrive_in_cluster(address_in(lane, barrier));
    }
  }

  static __device__ void multiply(Shared& shared, int warpgroup) {
    Ring ring;
    each_tile([&](int turn, int, int, int) {
      float sums[1][SUMS] = {};
      pin(sums);
      int last_stage = 0;
#pragma unroll 1
      for (int step = 0; step < STEPS; ++step, ring.advance()) {
        await_barrier(shared_address(shared.filled + ring.stage), ring.parity);
        const unsigned left = within_block(shared_address(shared.stages[ring.stage]));
        begin_wgmma();
#pragma unroll
        for (int slice = 0; slice < DEPTH / 16; ++slice) {
          P::wgmma(sums[0], Left::descriptor(left, 0, 64 * warpgroup, slice),
                   Right::descriptor(left + Left::BYTES, 0, 0, slice));
        }
        commit_wgmma();
        await_wgmma<1>();
        if (step > 0) release(shared, last_stage);
        last_stage = ring.stage;
      }
      await_wgmma<0>();
      pin(sums);
      release(shared, last_stage);

      await_barrier(shared_address(&shared.finished), turn % 2 ^ 1);
      Product* const first = shared.products + (64 * warpgroup + row_of_sum(0)) * PITCH;
#pragma unroll
      for (int i = 0; i < SUMS; i += 2) {
        *reinterpret_cast<unsigned*>(first + i / 2 % 2 * 8 * PITCH + column_of_sum(i)) =
            pack_pair<P::OPERANDS>(sums[0][i], sums[0][i + 1]);
      }
      arrive(shared_address(&shared.delivered));
    });
  }

  static __device__ void finish(const P& p, Shared& shared) {
    constexpr int ACROSS = P::TILE_N / P::LANES, AHEAD = 12 * FINISHERS;
    each_tile([&](int turn, int batch, int first_m, int first_n) {
      // Three warps have too few loads in flight to wait for memory, so L2 is filled ahead of them.
      const auto prefetch = [&](unsigned i) {
        const int m = first_m + i / ACROSS, n = first_n + i % ACROSS * P::LANES;
        const bool inside =
            (P::M % STACK_M == 0 || m < P::M) && (P::N % P::TILE_N == 0 || n < P::N);
        if (i < P::TILE_M * ACROSS && inside) p.prefetch(batch, m, n);
      };
      const unsigned first = threadIdx.x - MULTIPLIERS - 32;
      for (unsigned i = first; i < AHEAD; i += FINISHERS) prefetch(i);
      await_barrier(shared_address(&shared.delivered), turn % 2);
#pragma unroll 4
      for (unsigned i = first; i < P::TILE_M * ACROSS; i += FINISHERS) {
        prefetch(i + AHEAD);
        const int row = i / ACROSS, column = i % ACROSS * P::LANES;
        const int m = first_m + row, n = first_n + column;
        if ((P::M % STACK_M && m >= P::M) || (P::N % P::TILE_N && n >= P::N)) continue;
        const auto narrow = load<P::LANES>(shared.products + row * PITCH + column);
        Vector<float, P::LANES> products;
#pragma unroll
        for (int lane = 0; lane < P::LANES; ++lane) products[lane] = narrow[lane];
        p.store(batch, m, n / P::LANES, products);
      }
      arrive(shared_address(&shared.finished));
    });
  }

  static __device__ void run(const P& p) {
    extern __shared__ __align__(1024) unsigned char memory[];
    Shared& shared = *reinterpret_cast<Shared*>(memory);
    if (threadIdx.x == 0) {
      for (int stage = 0; stage < P::STAGES; ++stage) {
        start_barrier(shared_address(shared.filled + stage));
        start_barrier(shared_address(shared.emptied + stage), P::CLUSTER * MULTIPLIERS / 32);
      }
      start_barrier(shared_address(&shared.delivered), MULTIPLIERS);
      start_barrier(shared_address(&shared.finished), FINISHERS);
      publish_shared();
    }
    P::CLUSTER > 1 ? meet_cluster() : __syncthreads();

    const int warpgroup = warpgroup_index();
    if (warpgroup < MULTIPLIERS / 128) {
      multiply(shared, warpgroup);
    } else if (threadIdx.x >= MULTIPLIERS + 32) {
      finish(p, shared);
    } else if (threadIdx.x == MULTIPLIERS) {
      feed(p, shared);
    }
    if constexpr (P::CLUSTER > 1) {
      __syncwarp();
      meet_cluster();  // the others may still signal this block's barriers
    }
  }
};

}  // namespace ok
