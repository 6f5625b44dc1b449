// What every matmul kernel shares: a block's tile, products in IEEE fp32, and the way out.
//
// The problem P has the extents, the schedule, `Left` and `Right` with an operand's element at
// (batch, line, k), and `store`, the epilogue.
#pragma once

#include "ok_scalars.cuh"

namespace ok {

template <class P>
struct MatmulTile {
  static constexpr int THREADS = 128 * P::WARPGROUPS;
  static constexpr int TILES_M = (P::M + P::TILE_M - 1) / P::TILE_M;
  static constexpr int TILES_N = (P::N + P::TILE_N - 1) / P::TILE_N;
  static constexpr int PARTS = (P::K + P::SPAN - 1) / P::SPAN;
  static constexpr int PITCH = P::TILE_N + 8;  // of the results in shared memory

  // IEEE products take squares of the tile in turn, with 4 x 4 results to a thread.
  static constexpr int SQUARE_M = THREADS / 4, SQUARE_N = 64, DEPTH = 16;
  static constexpr int IEEE_BYTES = 4 * (P::TILE_M * PITCH + DEPTH * (SQUARE_M + SQUARE_N + 8));

  int batch, part, first_m, first_n, k_begin, k_end;

  // Blocks walk bands of eight rows of tiles, so that neighbours share operands in L2.
  __device__ MatmulTile() {
    const int tile = blockIdx.x % (TILES_M * TILES_N);
    const int band = tile / (8 * TILES_N), within = tile % (8 * TILES_N);
    const int height = min(TILES_M - 8 * band, 8);
    first_m = (8 * band + within % height) * P::TILE_M;
    first_n = within / height * P::TILE_N;
    part = blockIdx.x / (TILES_M * TILES_N) % PARTS;
    batch = blockIdx.x / (TILES_M * TILES_N * PARTS);
    k_begin = part * P::SPAN;
    k_end = P::is_used(first_n - first_m) ? min(k_begin + P::SPAN, P::K) : k_begin;
  }

  template <int LINES, class Operand>
  __device__ void stage_ieee(const Operand& operand, int first_line, int first_k, float* to) const {
    float values[LINES * DEPTH / THREADS];
    const auto line = [](int i) { return Operand::ALONG_K ? i / DEPTH : i % LINES; };
    const auto k = [](int i) { return Operand::ALONG_K ? i % DEPTH : i / LINES; };
#pragma unroll
    for (int turn = 0; turn < LINES * DEPTH / THREADS; ++turn) {
      const int i = turn * THREADS + threadIdx.x;
      const bool inside = first_line + line(i) < Operand::LINES && first_k + k(i) < k_end;
      values[turn] = inside ? operand.element(batch, first_line + line(i), first_k + k(i)) : 0.0f;
    }
#pragma unroll
    for (int turn = 0; turn < LINES * DEPTH / THREADS; ++turn) {
      const int i = turn * THREADS + threadIdx.x;
      to[k(i) * (LINES + 4) + line(i)] = values[turn];
    }
  }

  __device__ void multiply_ieee(const P& p, float* results) const {
    static_assert(P::SHARED_BYTES >= IEEE_BYTES);
    float* const left = results + P::TILE_M * PITCH;
    float* const right = left + DEPTH * (SQUARE_M + 4);
    const int row = threadIdx.x / 16 * 4, column = threadIdx.x % 16 * 4;
#pragma unroll 1
    for (int square = 0; square < P::TILE_M / SQUARE_M * (P::TILE_N / SQUARE_N); ++square) {
      const int m = square / (P::TILE_N / SQUARE_N) * SQUARE_M;
      const int n = square % (P::TILE_N / SQUARE_N) * SQUARE_N;
      Vector<float, 4> totals[4] = {};
#pragma unroll 1
      for (int k = k_begin; k < k_end; k += DEPTH) {
        __syncthreads();
        stage_ieee<SQUARE_M>(p.left, first_m + m, k, left);
        stage_ieee<SQUARE_N>(p.right, first_n + n, k, right);
        __syncthreads();
        float sums[16] = {};  // short sums round less
#pragma unroll 4
        for (int step = 0; step < DEPTH; ++step) {
          const auto a = load<4>(left + step * (SQUARE_M + 4) + row);
          const auto b = load<4>(right + step * (SQUARE_N + 4) + column);
#pragma unroll
          for (int i = 0; i < 16; ++i) sums[i] = fmaf(a[i / 4], b[i % 4], sums[i]);
        }
#pragma unroll
        for (int i = 0; i < 16; ++i) totals[i / 4][i % 4] += sums[i];
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) store(results + (m + row + i) * PITCH + n + column, totals[i]);
    }
    __syncthreads();
  }

  // Runs the epilogue, or leaves a part of a split k for `finish`. The factors may be null.
  __device__ void write(const P& p, const float* results, const float* row_factors,
                        const float* column_factors) const {
    constexpr int ACROSS = P::TILE_N / P::LANES;
#pragma unroll 4
    for (int turn = 0; turn < P::TILE_M * ACROSS / THREADS; ++turn) {
      const unsigned i = turn * THREADS + threadIdx.x;
      const int row = i / ACROSS, column = i % ACROSS * P::LANES;
      const int m = first_m + row, n = first_n + column;
      if ((P::M % P::TILE_M && m >= P::M) || (P::N % P::TILE_N && n >= P::N)) continue;
      auto products = load<P::LANES>(results + row * PITCH + column);
      if (row_factors) {
        const auto factors = load<P::LANES>(column_factors + column);
#pragma unroll
        for (int lane = 0; lane < P::LANES; ++lane)
          products[lane] *= row_factors[row] * factors[lane];
      }
      if constexpr (PARTS > 1) {
        store(p.partials() + ((part * P::BATCH + batch) * P::M + m) * P::N + n, products);
      } else {
        p.store(batch, m, n / P::LANES, products);
      }
    }
  }

  // Adds the parts of a split k, in a fixed order so that results repeat.
  static __device__ void finish(const P& p) {
    constexpr int RESULTS = P::BATCH * P::M * P::N;
    const int at = (blockIdx.x * blockDim.x + threadIdx.x) * P::LANES;
    if (at >= RESULTS) return;
    Vector<float, P::LANES> products = {};
#pragma unroll 8
    for (int part = 0; part < PARTS; ++part) {
      const auto partial = load<P::LANES>(p.partials() + part * RESULTS + at);
#pragma unroll
      for (int lane = 0; lane < P::LANES; ++lane) products[lane] += partial[lane];
    }
    p.store(at / (P::M * P::N), at / P::N % P::M, at % P::N / P::LANES, products);
  }

  static __device__ void run(const P& p) {
    extern __shared__ __align__(1024) unsigned char shared[];
    const MatmulTile tile;
    tile.multiply_ieee(p, reinterpret_cast<float*>(shared));
    tile.write(p, reinterpret_cast<float*>(shared), nullptr, nullptr);
  }
};

}  // namespace ok
