// A convolution on tensor cores that reads each input tile once.
//
// The tile and its halo lie in shared memory as [channel / 4][pixel][4], rounded to TF32. Eight
// neighbouring pixels are then one of the 8 x 16-byte matrices that tensor cores read, wherever they
// start, so a tap is only another start address.
//
// The problem P is two-dimensional, with stride 1 along x. Its hooks fold depth, groups, other
// strides and a transposed convolution's phases into its slices and channels.
#pragma once

#include "ok_tensor_cores.cuh"

namespace ok {

template <class P>
struct HaloConvolution {
  static constexpr int THREADS = 128 * P::WARPGROUPS;
  static constexpr int PIXELS = P::TILE_Y * P::TILE_X;
  static constexpr int HALO_Y = (P::TILE_Y - 1) * P::STRIDE_Y + (P::TAPS_Y - 1) * P::DILATION_Y + 1;
  static constexpr int HALO_X = P::TILE_X + (P::TAPS_X - 1) * P::DILATION_X;
  static constexpr int HALO = HALO_Y * HALO_X;
  static constexpr int LOADS = (HALO + THREADS - 1) / THREADS;
  static constexpr int PLANES = P::CHUNK / 4;
  static constexpr int CHUNKS = (P::CHANNELS + P::CHUNK - 1) / P::CHUNK;

  // Sizes in shared memory, in units of 16 bytes.
  static constexpr int TAP_ROW = P::TAPS_X * PLANES * P::FILTERS;
  static constexpr int WEIGHT_STAGE = P::STAGE_ROWS * TAP_ROW;
  static constexpr int HALO_STAGE = PLANES * HALO;
  static constexpr int WEIGHT_STAGES = CHUNKS > 1 || P::STAGE_ROWS < P::TAPS_Y ? 2 : 1;

  // One instruction takes a strip of pixels: rows of 8 under each other, or a part of one row.
  static constexpr int STRIP = P::SWAP ? 128 : 64;
  static constexpr bool UPRIGHT = P::TILE_Y % (STRIP / 8) == 0;
  static constexpr int STRIPS = PIXELS / STRIP / P::WARPGROUPS;
  static constexpr int BANDS = P::SWAP ? P::FILTERS / 64 : 1;
  static constexpr int SUMS = (P::SWAP ? STRIP : P::FILTERS) / 2;

  // Results leave through shared memory, so that a warp writes whole lines.
  static constexpr int PASS = P::FILTERS < 64 ? P::FILTERS : 64;
  static constexpr int PITCH = PIXELS + (P::SWAP ? 8 : 4);
  static constexpr int PASS_OUTPUTS = PASS / P::PHASES_X;
  static constexpr int TILE_OUTPUTS = P::FILTERS / PASS * PASS_OUTPUTS;
  static constexpr int FILTER_TILES = (P::OUTPUTS + TILE_OUTPUTS - 1) / TILE_OUTPUTS;
  static constexpr int TILES_X = (P::WIDTH + P::TILE_X - 1) / P::TILE_X;
  static constexpr int TILES_Y = (P::HEIGHT + P::TILE_Y - 1) / P::TILE_Y;

  static_assert(P::SHARED_BYTES >= 4 * PASS * PITCH &&
                P::SHARED_BYTES >=
                    16 * (WEIGHT_STAGES * WEIGHT_STAGE + (CHUNKS > 1 ? 2 : 1) * HALO_STAGE));

  // Writes the weights as [bank][filter tile][chunk][tap][channel / 4][filter][4], rounded.
  static __device__ void pack_weights(const P& p, float* packed) {
    const int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= P::BANKS * FILTER_TILES * CHUNKS * P::TAPS_Y * TAP_ROW * 4) return;
    int rest = index;
    const auto digit = [&](int extent) {
      const int value = rest % extent;
      rest /= extent;
      return value;
    };
    const int within_plane = digit(4), filter = digit(P::FILTERS), plane = digit(PLANES);
    const int tap_x = digit(P::TAPS_X), tap_y = digit(P::TAPS_Y);
    const int channel = digit(CHUNKS) * P::CHUNK + plane * 4 + within_plane;
    const int output = digit(FILTER_TILES) * TILE_OUTPUTS + filter / PASS * PASS_OUTPUTS +
                       filter % PASS / P::PHASES_X;
    const int phase = filter % PASS % P::PHASES_X;
    packed[index] = channel < P::CHANNELS && output < P::OUTPUTS
                        ? round_to_tf32(p.weight(rest, output, phase, channel, tap_y, tap_x))
                        : 0.0f;
  }

  // The place of a strip's pixel in a tile whose rows are `pitch` apart.
  static __device__ int place(int strip, int pixel, int pitch) {
    if constexpr (UPRIGHT) {
      constexpr int ACROSS = P::TILE_X / 8;
      return (strip / ACROSS * (STRIP / 8) + pixel / 8) * pitch + strip % ACROSS * 8 + pixel % 8;
    } else {
      return strip * STRIP / P::TILE_X * pitch + strip * STRIP % P::TILE_X + pixel;
    }
  }

  // Adds one tap of 8 channels. `pixels` and `weights` are addresses in shared memory.
  static __device__ void multiply(float (&sums)[STRIPS * BANDS][SUMS], const unsigned (&strips)[STRIPS],
                                  unsigned pixels, unsigned weights) {
    constexpr int PIXEL_GROUP = UPRIGHT ? 16 * P::STRIDE_Y * HALO_X : 128, PIXEL_PLANE = 16 * HALO;
    constexpr int WEIGHT_GROUP = 128, WEIGHT_PLANE = 16 * P::FILTERS;
    if constexpr (P::WGMMA) {
#pragma unroll
      for (int tile = 0; tile < STRIPS * BANDS; ++tile) {
        const auto x = matrix_descriptor(pixels + strips[tile / BANDS], PIXEL_PLANE, PIXEL_GROUP, false);
        const auto w = matrix_descriptor(weights + tile % BANDS * 1024, WEIGHT_PLANE, WEIGHT_GROUP, false);
        P::wgmma(sums[tile], P::SWAP ? w : x, P::SWAP ? x : w);
      }
    } else {
      static_assert(!P::SWAP && P::FILTERS % 16 == 0);
      const int lane = threadIdx.x % 32, warp = threadIdx.x % 128 / 32;
      unsigned x[STRIPS][4];
#pragma unroll
      for (int strip = 0; strip < STRIPS; ++strip) {
        load_matrices(x[strip], pixels + strips[strip] + (2 * warp + lane / 8 % 2) * PIXEL_GROUP +
                                    lane / 16 * PIXEL_PLANE + lane % 8 * 16);
      }
#pragma unroll
      for (int pair = 0; pair < P::FILTERS / 16; ++pair) {
        unsigned w[4];
        load_matrices(w, weights + (2 * pair + lane / 16) * WEIGHT_GROUP +
                             lane / 8 % 2 * WEIGHT_PLANE + lane % 8 * 16);
#pragma unroll
        for (int strip = 0; strip < STRIPS; ++strip) {
          mma<Operands::Tf32>(sums[strip] + 8 * pair, x[strip], w[0], w[1]);
          mma<Operands::Tf32>(sums[strip] + 8 * pair + 4, x[strip], w[2], w[3]);
        }
      }
    }
  }

  static __device__ void run(const P& p, const float* packed) {
    extern __shared__ __align__(1024) unsigned char shared[];
    float4* const weight_stages = reinterpret_cast<float4*>(shared);
    float4* const halo_stages = weight_stages + WEIGHT_STAGES * WEIGHT_STAGE;

    const int filter_tile = blockIdx.x % FILTER_TILES;
    const int left = blockIdx.x / FILTER_TILES % TILES_X * P::TILE_X;
    const int top = blockIdx.x / (FILTER_TILES * TILES_X) % TILES_Y * P::TILE_Y;
    const int slice = blockIdx.x / (FILTER_TILES * TILES_X * TILES_Y);
    const int first_strip = warpgroup_index() * STRIPS;
    // A phase of a transposed convolution may have fewer taps than the others, or none.
    const int tap_rows = p.tap_rows(slice);
    const int chunks = tap_rows > 0 ? (p.channels(slice) + P::CHUNK - 1) / P::CHUNK : 0;
    const float4* const weights = reinterpret_cast<const float4*>(packed) +
                                  (p.bank(slice) * FILTER_TILES + filter_tile) * CHUNKS * P::TAPS_Y * TAP_ROW;

    const auto fetch_weights = [&](int stage, int chunk, int row) {
      const float4* from = weights + (chunk * P::TAPS_Y + row) * TAP_ROW;
      const unsigned to = shared_address(weight_stages + stage * WEIGHT_STAGE);
      const int count = min(P::STAGE_ROWS, tap_rows - row) * TAP_ROW;
#pragma unroll
      for (int first = 0; first < WEIGHT_STAGE; first += THREADS) {
        const int i = first + threadIdx.x;
        if (i < count) copy_async(to + 16 * i, from + i);
      }
      commit_copies();
    };
    float fetched[LOADS][P::CHUNK];
    const auto fetch_halo = [&](int chunk) {
#pragma unroll
      for (int load = 0; load < LOADS; ++load) {
        const unsigned pixel = load * THREADS + threadIdx.x;
        if (pixel >= HALO) break;
        const int y = top * P::STRIDE_Y + pixel / HALO_X, x = left + pixel % HALO_X;
#pragma unroll
        for (int i = 0; i < P::CHUNK; ++i) fetched[load][i] = 0;
        if (!p.has_input(slice, y, x)) continue;
#pragma unroll
        for (int i = 0; i < P::CHUNK; ++i) fetched[load][i] = p.input(slice, chunk * P::CHUNK + i, y, x);
      }
    };
    const auto stash_halo = [&](int chunk) {
#pragma unroll
      for (int load = 0; load < LOADS; ++load) {
        const unsigned pixel = load * THREADS + threadIdx.x;
        if (pixel >= HALO) break;
#pragma unroll
        for (int plane = 0; plane < PLANES; ++plane) {
          const float* x = fetched[load] + 4 * plane;
          halo_stages[chunk % 2 * HALO_STAGE + plane * HALO + pixel] = make_float4(
              round_to_tf32(x[0]), round_to_tf32(x[1]), round_to_tf32(x[2]), round_to_tf32(x[3]));
        }
      }
    };

    unsigned strips[STRIPS];
#pragma unroll
    for (int i = 0; i < STRIPS; ++i) strips[i] = 16 * place(first_strip + i, 0, P::STRIDE_Y * HALO_X);
    if (chunks > 0) {
      fetch_weights(0, 0, 0);
      fetch_halo(0);
      stash_halo(0);
    }
    float sums[STRIPS * BANDS][SUMS] = {};
    int stage = 0;
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
#pragma unroll 1
      for (int first_row = 0; first_row < tap_rows; first_row += P::STAGE_ROWS, stage ^= 1) {
        await_copies<0>();
        if constexpr (P::WGMMA) publish_shared();
        __syncthreads();
        const bool ends_chunk = first_row + P::STAGE_ROWS >= tap_rows;
        const bool starts_next = ends_chunk && chunk + 1 < chunks;
        if (!ends_chunk) fetch_weights(stage ^ 1, chunk, first_row + P::STAGE_ROWS);
        if (starts_next) {
          fetch_weights(stage ^ 1, chunk + 1, 0);
          fetch_halo(chunk + 1);
        }
        if constexpr (P::WGMMA) pin(sums);
        const int rows = min(P::STAGE_ROWS, tap_rows - first_row);
#pragma unroll 1
        for (int row = 0; row < rows; ++row) {
          const unsigned x = shared_address(halo_stages + chunk % 2 * HALO_STAGE +
                                            (first_row + row) * P::DILATION_Y * HALO_X);
          const unsigned w = shared_address(weight_stages + stage * WEIGHT_STAGE + row * TAP_ROW);
          if constexpr (P::WGMMA) begin_wgmma();
#pragma unroll
          for (int i = 0; i < P::TAPS_X * PLANES; i += 2) {
            multiply(sums, strips, x + 16 * (i % PLANES * HALO + i / PLANES * P::DILATION_X),
                     w + 16 * i * P::FILTERS);
          }
          if constexpr (P::WGMMA) commit_wgmma();
        }
        if (starts_next) stash_halo(chunk + 1);
        if constexpr (P::WGMMA) {
          await_wgmma<0>();
          pin(sums);
        }
      }
    }

    float* const results = reinterpret_cast<float*>(shared);
#pragma unroll
    for (int pass = 0; pass < P::FILTERS / PASS; ++pass) {
      __syncthreads();
#pragma unroll
      for (int strip = 0; strip < STRIPS; ++strip) {
        if constexpr (P::SWAP) {
          const float* sum = sums[strip * BANDS + pass];
#pragma unroll
          for (int i = 0; i < SUMS; i += 2) {
            const int at = row_of_sum(i) * PITCH + place(first_strip + strip, 0, P::TILE_X) +
                           place(0, i / 4 * 8, P::TILE_X) + column_of_sum(0);
            *reinterpret_cast<float2*>(results + at) = make_float2(sum[i], sum[i + 1]);
          }
        } else {
#pragma unroll
          for (int i = 0; i < PASS / 2; ++i) {
            results[column_of_sum(i) * PITCH + place(first_strip + strip, row_of_sum(i), P::TILE_X)] =
                sums[strip][pass * PASS / 2 + i];
          }
        }
      }
      __syncthreads();
      const int first = filter_tile * TILE_OUTPUTS + pass * PASS_OUTPUTS;
      const int outputs = P::OUTPUTS % TILE_OUTPUTS ? min(PASS_OUTPUTS, P::OUTPUTS - first) : PASS_OUTPUTS;
#pragma unroll 1
      for (unsigned slot = threadIdx.x; slot < PIXELS * P::PHASES_X; slot += THREADS) {
        const int y = top + slot / (P::TILE_X * P::PHASES_X);
        const int x = left * P::PHASES_X + slot % (P::TILE_X * P::PHASES_X);
        if (!p.has_output(slice, y, x)) continue;
        const float* result = results + slot % P::PHASES_X * PITCH + slot / P::PHASES_X;
#pragma unroll 8
        for (int i = 0; i < outputs; ++i) p.store(slice, first + i, y, x, result[i * P::PHASES_X * PITCH]);
      }
    }
  }
};

}  // namespace ok
