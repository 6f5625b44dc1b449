// Inline PTX for asynchronous copies. ptx.h says how instructions are named.
#pragma once

#include <openkernel/shared_window.h>

#include <cstring>
#include <deque>
#include <unordered_map>

namespace openkernel::shim::ptx {

// A `cp.async` lands only when it is waited for, so that a missing wait gives wrong values.
struct PendingCopy {
  unsigned char* to;  // null for the end of a group
  const void* from;
  int size, valid;
};

struct PendingCopies {
  std::deque<PendingCopy> copies;
  int groups = 0;
  unsigned long long block = 0;
};

inline PendingCopies& pending_copies() {
  static std::unordered_map<int, PendingCopies> of_thread;
  PendingCopies& pending = of_thread[block_rank() * 1024 + thread_rank()];
  if (pending.block != blocks_started()) pending = {{}, 0, blocks_started()};
  return pending;
}

template <class Address>
void cp_async(size_t to, Address from, int size, int valid = -1) {
  if (valid != 0 && (uintptr_t)from % size != 0) fail("misaligned source address in cp.async");
  pending_copies().copies.push_back(
      {shared_pointer(to, size), (const void*)from, size, valid < 0 ? size : valid});
}

inline void cp_async_commit_group() {
  pending_copies().copies.push_back({});
  ++pending_copies().groups;
}

inline void cp_async_wait_group(int allowed) {
  for (PendingCopies& pending = pending_copies(); pending.groups > allowed;
       pending.copies.pop_front()) {
    const auto& [to, from, size, valid] = pending.copies.front();
    if (!to) {
      --pending.groups;
      continue;
    }
    std::memset(to, 0, size);
    if (valid > 0) std::memcpy(to, from, valid);
  }
}

inline void cp_async_wait_all() {
  cp_async_commit_group();
  cp_async_wait_group(0);
}

struct Barrier {
  int64_t phase : 2, expected : 16, missing : 16, bytes : 30;

  void settle() {
    if (missing == 0 && bytes == 0) phase ^= 1, missing = expected;
  }
};

inline void mbarrier_init_shared_cta_b64(size_t barrier, int count) {
  *shared_pointer<Barrier>(barrier) = {0, count, count, 0};
}

inline void mbarrier_arrive_expect_tx_shared_cta_b64(size_t address, int bytes) {
  Barrier& barrier = *shared_pointer<Barrier>(address);
  barrier.bytes += bytes;
  --barrier.missing;
  barrier.settle();
}

inline void mbarrier_arrive_shared_cta_b64(size_t address) {
  mbarrier_arrive_expect_tx_shared_cta_b64(address, 0);
}

inline void mbarrier_try_wait_parity_shared_cta_b64(bool& done, size_t barrier, int parity) {
  constexpr long kMostVainTries = 1 << 22;
  static long vain_tries = 0;
  done = shared_pointer<Barrier>(barrier)->phase != parity;
  vain_tries = done ? 0 : vain_tries + 1;
  if (vain_tries > kMostVainTries) vain_tries = 0, fail("an mbarrier's phase never completes");
  if (!done) yield();
}

// What generated.py puts in place of a CUtensorMap: 16-bit elements, in swizzled boxes of 64 x 64.
struct BoxedTensor {
  const char* start;
  int64_t extents[3], byte_strides[2];
};

inline void fill_box(unsigned char* to, const BoxedTensor& tensor, int x, int y, int z,
                     Barrier& barrier) {
  const auto& [start, extents, strides] = tensor;
  for (int row = 0; row < 64; ++row)
    for (int column = 0; column < 64; ++column) {
      const bool inside = x + column < extents[0] && y + row < extents[1] && z < extents[2];
      const auto* line = (const uint16_t*)(start + (y + row) * strides[0] + z * strides[1]);
      *(uint16_t*)(to + row * 128 + (2 * column ^ row % 8 * 16)) = inside ? line[x + column] : 0;
    }
  barrier.bytes -= 64 * 128;
  barrier.settle();
}

template <class Address>
void copy_box(size_t to, Address map, int x, int y, int z, size_t barrier) {
  fill_box(shared_pointer(to, 1024), *(const BoxedTensor*)map, x, y, z,
           *shared_pointer<Barrier>(barrier));
}

inline void fence_proxy_async_shared_cta() {}

template <class Address>
void prefetch_global_L2(Address) {}

}  // namespace openkernel::shim::ptx
