// What the convolution kernels share: a block's tile, and what follows the products.
//
// Each axis of the output is cut into cells, whose members read the input at the same slides:
//   output = cell * PATCH * PHASES + phase + member - ORIGIN
//   input  = cell * STEP + first(phase) + slide * UNIT
// A kernel then sees a plain two-dimensional convolution. Its channels are the features at each
// slide of the depth, and with FOLD_X of the width too. Its columns are the members of each filter,
// with a zero weight where a member has no tap. Phases have blocks of their own.
#pragma once

#include "ok_reductions.cuh"

namespace ok {

// The tap that takes a member of a cell to a slide, or -1.
template <class Axis, bool TRANSPOSED>
__device__ int tap_of(int phase, int member, int slide) {
  const int offset = Axis::first(phase) + slide * Axis::UNIT;
  const int reach = TRANSPOSED
                        ? phase + member - Axis::ORIGIN + Axis::PADDING - offset * Axis::STRIDE
                        : offset + Axis::PADDING - member * Axis::STRIDE;
  const bool exists =
      reach >= 0 && reach % Axis::DILATION == 0 && reach / Axis::DILATION < Axis::TAPS;
  return exists ? reach / Axis::DILATION : -1;
}

// One output of a tile, before or after the pool, in any channel.
struct Site {
  unsigned index;  // among the tile's
  int d, h, w;
  bool inside;
  unsigned at;  // of its product, in the tile's first channel
};

template <class P>
struct ConvTile {
  using D = typename P::Depth;
  using H = typename P::Height;
  using W = typename P::Width;

  static constexpr int MEMBERS = D::PATCH * H::PATCH * W::PATCH;
  static constexpr int TILE_FILTERS = P::COLUMNS / MEMBERS;
  static constexpr int FILTER_TILES = (P::FILTERS + TILE_FILTERS - 1) / TILE_FILTERS;
  static constexpr int FOLDED = P::FOLD_X ? W::SLIDES : 1, TAPS_X = W::SLIDES / FOLDED;
  static constexpr int CHANNELS = D::SLIDES * P::FEATURES * FOLDED;
  static constexpr int CHUNKS = (CHANNELS + P::CHUNK - 1) / P::CHUNK;

  // A FLAT tile is consecutive places of the whole padded image, and runs on from row to row.
  static constexpr int PIXELS = P::TILE_Y * P::TILE_X;
  static constexpr int REACH_X = (TAPS_X - 1) * W::UNIT, REACH_Y = (H::SLIDES - 1) * H::UNIT;
  static constexpr int HALO_X = (P::FLAT ? W::CELLS : P::TILE_X) + REACH_X;
  static constexpr int HALO = P::FLAT ? PIXELS + REACH_Y * HALO_X + REACH_X
                                      : ((P::TILE_Y - 1) * H::STEP + REACH_Y + 1) * HALO_X;
  static constexpr int LOADS = (HALO + P::THREADS - 1) / P::THREADS;
  static constexpr int TILES_X =
      ((P::FLAT ? (H::CELLS - 1) * HALO_X : 0) + W::CELLS + P::TILE_X - 1) / P::TILE_X;
  static constexpr int TILES_Y = P::FLAT ? 1 : (H::CELLS + P::TILE_Y - 1) / P::TILE_Y;
  static constexpr int TILES_IN_IMAGE = D::CELLS * TILES_Y * TILES_X * D::PHASES * H::PHASES;

  // The products lie in shared memory as [column][pixel].
  static constexpr int PITCH = PIXELS + (P::SWAP ? 8 : 4);
  static constexpr int SITES_X = P::TILE_X * W::PATCH, SITES_Y = P::TILE_Y * H::PATCH;
  static constexpr int WINDOW = D::WINDOW * H::WINDOW * W::WINDOW;
  template <bool POOLED>
  static constexpr int SITES = PIXELS* MEMBERS / (POOLED ? WINDOW : 1);

  float* products;
  int batch, group, cell_d, top, left, phase_d, phase_h, filter_tile, tile_in_image;

  __device__ ConvTile(unsigned block, void* shared) : products(static_cast<float*>(shared)) {
    const auto digit = [&](unsigned extent) {
      const int value = block % extent;
      block /= extent;
      return value;
    };
    filter_tile = digit(FILTER_TILES);
    tile_in_image = block % TILES_IN_IMAGE;
    phase_h = digit(H::PHASES), phase_d = digit(D::PHASES);
    left = digit(TILES_X) * P::TILE_X, top = digit(TILES_Y) * P::TILE_Y;
    cell_d = digit(D::CELLS), group = digit(P::GROUPS), batch = block;
  }

  // A phase may have fewer slides than the others, or none.
  __device__ int tap_rows() const { return H::count(phase_h); }
  __device__ int chunks() const {
    return tap_rows() > 0 ? (D::count(phase_d) * P::FEATURES * FOLDED + P::CHUNK - 1) / P::CHUNK
                          : 0;
  }

  // A chunk of channels at one pixel of the halo, with zeros for padding.
  __device__ void fetch(const P& p, int chunk, unsigned pixel, float (&values)[P::CHUNK]) const {
    const unsigned place = P::FLAT ? left + pixel : pixel;
    fetch(p, chunk, place / HALO_X, place % HALO_X, values);
  }

  __device__ void fetch(const P& p, int chunk, int y, int x, float (&values)[P::CHUNK]) const {
    const int h = top * H::STEP + y + H::first(phase_h);
    const int w = ((P::FLAT ? 0 : left) + x) * W::STEP + W::first(0);
    const int first_d = cell_d * D::STEP + D::first(phase_d), first_feature = group * P::FEATURES;
    const auto within = [](int index, unsigned extent) {
      return static_cast<unsigned>(index) < extent;
    };
#pragma unroll
    for (int i = 0; i < P::CHUNK; ++i) values[i] = 0;
    const bool inside = within(h, H::INPUT) && (FOLDED > 1 || within(w, W::INPUT));
    if constexpr (FOLDED == 1 && P::FEATURES % P::CHUNK == 0) {
      constexpr unsigned CHUNKS_IN_SLIDE = P::FEATURES / P::CHUNK;
      const int d = first_d + (D::SLIDES > 1 ? chunk / CHUNKS_IN_SLIDE * D::UNIT : 0);
      const int feature =
          first_feature + (D::SLIDES > 1 ? chunk % CHUNKS_IN_SLIDE : chunk) * P::CHUNK;
      const auto* from = p.input(batch, feature, d, h, w);
      if (!inside || !within(d, D::INPUT)) return;
#pragma unroll
      for (int i = 0; i < P::CHUNK; ++i) values[i] = from[i * P::FEATURE_STRIDE];
    } else if (inside) {
#pragma unroll
      for (int i = 0; i < P::CHUNK; ++i) {
        const unsigned channel = (CHUNKS > 1 ? chunk * P::CHUNK : 0) + i;
        const int slide = channel / (FOLDED * P::FEATURES), along = w + channel % FOLDED * W::UNIT;
        const int d = first_d + slide * D::UNIT;
        if (slide < D::count(phase_d) && within(d, D::INPUT) && within(along, W::INPUT)) {
          values[i] = *p.input(batch, first_feature + channel / FOLDED % P::FEATURES, d, h, along);
        }
      }
    }
  }

  // False, leaving `value` alone, if the column has no tap there.
  __device__ bool weight(const P& p, int column, int channel, int tap_y, int tap_x,
                         float& value) const {
    const int filter = filter_tile * TILE_FILTERS + column / MEMBERS, member = column % MEMBERS;
    const int d = tap_of<D, P::TRANSPOSED>(phase_d, member / (H::PATCH * W::PATCH),
                                           channel / (FOLDED * P::FEATURES));
    const int h = tap_of<H, P::TRANSPOSED>(phase_h, member / W::PATCH % H::PATCH, tap_y);
    const int w =
        tap_of<W, P::TRANSPOSED>(0, member % W::PATCH, P::FOLD_X ? channel % FOLDED : tap_x);
    if (filter >= P::FILTERS || channel >= CHANNELS || d < 0 || h < 0 || w < 0) return false;
    value = p.weight(group * P::FILTERS + filter, channel / FOLDED % P::FEATURES, d, h, w);
    return true;
  }

  // Call it once the products are written. A zero weight times an infinity puts a NaN where PyTorch
  // has a number, so each NaN is computed again from its own taps alone.
  __device__ void settle(const P& p, bool saw_nan) const {
    if constexpr (P::HAS_ZEROS) {
      if (!__syncthreads_or(saw_nan)) return;
#pragma unroll 1
      for (int i = threadIdx.x; i < P::COLUMNS * PIXELS; i += P::THREADS) {
        const int column = i / PIXELS, pixel = i % PIXELS;
        float& sum = products[column * PITCH + pixel];
        if (sum == sum) continue;
        sum = 0;
#pragma unroll 1
        for (int term = 0; term < chunks() * P::CHUNK * H::SLIDES * TAPS_X && sum == sum; ++term) {
          const int channel = term / (H::SLIDES * TAPS_X), tap_y = term / TAPS_X % H::SLIDES,
                    tap_x = term % TAPS_X;
          float factor, values[P::CHUNK];
          if (!weight(p, column, channel, tap_y, tap_x, factor)) continue;
          fetch(p, channel / P::CHUNK,
                (pixel / P::TILE_X * H::STEP + tap_y * H::UNIT) * HALO_X + pixel % P::TILE_X +
                    tap_x * W::UNIT,
                values);
          unsigned bits = 0;  // an index that is no constant would move `values` out of registers
#pragma unroll
          for (int j = 0; j < P::CHUNK; ++j)
            bits |= __float_as_uint(values[j]) * (j == channel % P::CHUNK);
          sum = fmaf(__uint_as_float(bits), factor, sum);
        }
      }
    }
    __syncthreads();
  }

  // The rest is for P::tail.

  __device__ Site output(unsigned z, unsigned y, unsigned x) const {
    const unsigned along = left + x / W::PATCH;
    const int cell_h = P::FLAT ? along / HALO_X : top + y / H::PATCH,
              cell_w = P::FLAT ? along % HALO_X : along;
    const unsigned d = cell_d * D::PATCH * D::PHASES + phase_d + z - D::ORIGIN;
    const unsigned h = cell_h * H::PATCH * H::PHASES + phase_h + y % H::PATCH - H::ORIGIN;
    const unsigned w = cell_w * W::PATCH + x % W::PATCH - W::ORIGIN;
    const unsigned member = (z * H::PATCH + y % H::PATCH) * W::PATCH + x % W::PATCH;
    return {(z * SITES_Y + y) * SITES_X + x,
            int(d),
            int(h),
            int(w),
            d < D::OUTPUT && h < H::OUTPUT && w < W::OUTPUT,
            member * PITCH + y / H::PATCH * P::TILE_X + x / W::PATCH};
  }

  __device__ Site in_window(unsigned pooled, unsigned member) const {
    constexpr unsigned ACROSS = SITES_X / W::WINDOW, DOWN = SITES_Y / H::WINDOW;
    return output(pooled / (ACROSS * DOWN) * D::WINDOW + member / (H::WINDOW * W::WINDOW),
                  pooled / ACROSS % DOWN * H::WINDOW + member / W::WINDOW % H::WINDOW,
                  pooled % ACROSS * W::WINDOW + member % W::WINDOW);
  }

  template <bool POOLED>
  __device__ Site site(unsigned index) const {
    if constexpr (POOLED) {
      const Site last = in_window(index, WINDOW - 1);
      return {index, last.d / D::WINDOW, last.h / H::WINDOW, last.w / W::WINDOW, last.inside};
    } else {
      return output(D::PATCH > 1 ? index / (SITES_X * SITES_Y) : 0, index / SITES_X % SITES_Y,
                    index % SITES_X);
    }
  }

  __device__ int first_channel() const { return group * P::FILTERS + filter_tile * TILE_FILTERS; }
  __device__ int filters() const {
    return P::FILTERS % TILE_FILTERS ? min(TILE_FILTERS, P::FILTERS - filter_tile * TILE_FILTERS)
                                     : TILE_FILTERS;
  }
  __device__ float product(Site site, int channel) const {
    return products[site.at + (channel - first_channel()) * MEMBERS * PITCH];
  }

  // Room for the `number`-th result of a reduction over channels, at each site.
  template <class T>
  __device__ T* reduced(int number) const {
    return reinterpret_cast<T*>(products + P::COLUMNS * PITCH + 2 * number * SITES<false>);
  }

  // Each body takes a site and a channel.
  template <bool POOLED, class Body>
  __device__ void each_site(Body body) const {
#pragma unroll 1
    for (unsigned index = threadIdx.x; index < SITES<POOLED>; index += P::THREADS) {
      if (const Site here = site<POOLED>(index); here.inside) body(here, first_channel());
    }
  }

  template <class Body>
  __device__ void each_channel(Site site, Body body) const {
#pragma unroll 8
    for (int i = 0; i < filters(); ++i) body(site, first_channel() + i);
  }

  template <class Body>
  __device__ void each_in_window(Site pooled, int channel, Body body) const {
#pragma unroll 16
    for (int member = 0; member < WINDOW; ++member) body(in_window(pooled.index, member), channel);
  }

  // Neighbouring threads take neighbouring sites, so that a warp writes whole lines.
  template <bool POOLED, class Body>
  __device__ void each_output(Body body) const {
    constexpr int TEAMS = P::THREADS > SITES<POOLED> ? P::THREADS / SITES<POOLED> : 1;
    constexpr int AT_ONCE = POOLED ? 2 : 8,
                  SITES_AT_ONCE = TILE_FILTERS < 8 && !POOLED ? 16 / TILE_FILTERS : 1;
#pragma unroll SITES_AT_ONCE
    for (unsigned first = 0; first < TEAMS * SITES<POOLED>; first += P::THREADS) {
      const unsigned work = first + threadIdx.x;
      if (TEAMS * SITES<POOLED> % P::THREADS && work >= TEAMS * SITES<POOLED>) break;
      const Site here = site<POOLED>(TEAMS > 1 ? work % SITES<POOLED> : work);
      if (!here.inside) continue;
#pragma unroll AT_ONCE
      for (int i = TEAMS > 1 ? work / SITES<POOLED> : 0; i < filters(); i += TEAMS)
        body(here, first_channel() + i);
    }
  }

  // Leaves this tile's part of a reduction over whole images, as [image][channel][tile].
  template <bool POOLED, bool HAS_CHANNELS, class Accumulator, class Element>
  __device__ void fold_image(Accumulator* partials, Element element) const {
    // A team of threads takes OWN channels together, which share the work of locating a site.
    constexpr int LINES = HAS_CHANNELS ? TILE_FILTERS : 1,
                  OWN = LINES * 4 >= P::THREADS && LINES % 2 == 0 ? 2 : 1;
    constexpr int ROOM = P::THREADS * OWN / LINES;
    constexpr int SHARING = ROOM >= 32 ? 32 : ROOM >= 16 ? 16 : ROOM >= 8 ? 8 : 4;
    const int lines = HAS_CHANNELS ? filters() : 1;
#pragma unroll 1
    for (int first = 0; first < LINES / OWN; first += P::THREADS / SHARING) {
      const int team = first + threadIdx.x / SHARING;
      const auto line = [&](int own) { return team + own * (LINES / OWN); };
      const auto has_line = [&](int own) { return team < LINES / OWN && line(own) < lines; };
      Accumulator accumulators[OWN];
      if (has_line(0)) {
#pragma unroll 4
        for (unsigned start = 0; start < SITES<POOLED>; start += SHARING) {
          const Site here = site<POOLED>(start + threadIdx.x % SHARING);
          if (!here.inside ||
              (SITES<POOLED> % SHARING && start + threadIdx.x % SHARING >= SITES<POOLED>))
            continue;
#pragma unroll
          for (int own = 0; own < OWN; ++own) {
            accumulators[own].add(element(here, first_channel() + min(line(own), lines - 1)));
          }
        }
      }
#pragma unroll
      for (int own = 0; own < OWN; ++own) {
        fold_warp<1, SHARING>(accumulators[own]);
        const long long image =
            HAS_CHANNELS ? batch * (1ll * P::GROUPS * P::FILTERS) + first_channel() + line(own)
                         : batch;
        if (has_line(own) && threadIdx.x % SHARING == 0)
          partials[image * TILES_IN_IMAGE + tile_in_image] = accumulators[own];
      }
    }
  }
};

}  // namespace ok
