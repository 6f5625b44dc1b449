// A convolution in IEEE multiply-adds, for depthwise layers and very few channels.
//
// The tile and its halo lie in shared memory. A thread keeps all columns of some pixels under each
// other in registers, so that one load serves every tap of the height.
#pragma once

#include "ok_convolution.cuh"

namespace ok {

template <class P>
struct DirectConvolution {
  using Tile = ConvTile<P>;
  using H = typename P::Height;
  static constexpr int OWN = Tile::PIXELS / P::THREADS;  // pixels
  static constexpr int TAPS = H::SLIDES * Tile::TAPS_X;
  static constexpr int WEIGHTS = P::CHUNK * TAPS * P::COLUMNS;
  static constexpr int LANES = P::COLUMNS % 4 == 0 ? 4 : 1;
  static constexpr int UNROLLED_X = TAPS * OWN * P::COLUMNS <= 1024 ? Tile::TAPS_X : 1;
  static_assert(P::SHARED_BYTES >= 4 * (WEIGHTS + P::CHUNK * Tile::HALO));

  // The pixel of a thread's `load`-th load. The tile's own columns come first, so that for most
  // loads the thread stays in its column and only the row changes, by a constant.
  static __device__ int2 halo_place(int load) {
    constexpr unsigned BODY = Tile::HALO / Tile::HALO_X * P::TILE_X,
                       FRINGE = Tile::REACH_X ? Tile::REACH_X : 1;
    const unsigned first = load * P::THREADS, i = first + threadIdx.x;
    if constexpr (P::FLAT) return make_int2(i, 0);
    if (first + P::THREADS > BODY && i >= BODY)
      return make_int2(P::TILE_X + (i - BODY) % FRINGE, (i - BODY) / FRINGE);
    return make_int2(first % P::TILE_X + threadIdx.x % P::TILE_X,
                     first / P::TILE_X + threadIdx.x / P::TILE_X);
  }

  static __device__ void run(const P& p) {
    extern __shared__ __align__(1024) unsigned char shared[];
    float* const weights = reinterpret_cast<float*>(shared);
    float* const halo = weights + WEIGHTS;
    const Tile tile(blockIdx.x, shared);
    // In a tile of one row, a thread's pixels are a block apart instead.
    constexpr bool ONE_ROW = P::TILE_Y == 1;
    const int x = threadIdx.x % P::TILE_X, first_y = threadIdx.x / P::TILE_X * OWN;

    float sums[OWN][P::COLUMNS] = {};
#pragma unroll 1
    for (int chunk = 0; chunk < tile.chunks(); ++chunk) {
      float fetched[Tile::LOADS][P::CHUNK];
#pragma unroll
      for (int load = 0; load < Tile::LOADS; ++load) {
        if (load * P::THREADS + threadIdx.x >= Tile::HALO) break;
        const int2 at = halo_place(load);
        if constexpr (P::FLAT) {
          tile.fetch(p, chunk, at.x, fetched[load]);
        } else {
          tile.fetch(p, chunk, at.y, at.x, fetched[load]);
        }
      }
      for (int i = threadIdx.x; i < WEIGHTS; i += P::THREADS) {
        const int tap = i / P::COLUMNS % TAPS, channel = chunk * P::CHUNK + i / (P::COLUMNS * TAPS);
        weights[i] = 0;
        tile.weight(p, i % P::COLUMNS, channel, tap / Tile::TAPS_X, tap % Tile::TAPS_X, weights[i]);
      }
#pragma unroll
      for (int i = 0; i < Tile::LOADS * P::CHUNK; ++i) {
        if (i / P::CHUNK * P::THREADS + threadIdx.x >= Tile::HALO) break;
        const int2 at = halo_place(i / P::CHUNK);
        halo[i % P::CHUNK * Tile::HALO + at.y * Tile::HALO_X + at.x] =
            fetched[i / P::CHUNK][i % P::CHUNK];
      }
      __syncthreads();
#pragma unroll 1
      for (int channel = 0; channel < P::CHUNK; ++channel) {
#pragma unroll UNROLLED_X
        for (int tap_x = 0; tap_x < Tile::TAPS_X; ++tap_x) {
          const float* column = halo + channel * Tile::HALO + first_y * H::STEP * Tile::HALO_X + x +
                                tap_x * P::Width::UNIT;
#pragma unroll
          for (int tap_y = 0; tap_y < H::SLIDES; ++tap_y) {
            if (tap_y >= tile.tap_rows()) break;
#pragma unroll
            for (int first = 0; first < P::COLUMNS; first += LANES) {
              const auto w = load<LANES>(
                  weights + ((channel * H::SLIDES + tap_y) * Tile::TAPS_X + tap_x) * P::COLUMNS +
                  first);
#pragma unroll
              for (int i = 0; i < OWN * LANES; ++i) {
                const int own = i / LANES * (ONE_ROW ? P::THREADS : H::STEP * Tile::HALO_X);
                float& sum = sums[i / LANES][first + i % LANES];
                sum = fmaf(column[own + tap_y * H::UNIT * Tile::HALO_X], w[i % LANES], sum);
              }
            }
          }
        }
      }
      __syncthreads();
    }

    bool saw_nan = false;
#pragma unroll
    for (int i = 0; i < OWN * P::COLUMNS; ++i) {
      const int own = i / P::COLUMNS * (ONE_ROW ? P::THREADS : P::TILE_X);
      const float sum = sums[i / P::COLUMNS][i % P::COLUMNS];
      saw_nan |= sum != sum;
      tile.products[i % P::COLUMNS * Tile::PITCH + first_y * P::TILE_X + x + own] = sum;
    }
    tile.settle(p, saw_nan);
    p.tail(tile);
  }
};

}  // namespace ok
