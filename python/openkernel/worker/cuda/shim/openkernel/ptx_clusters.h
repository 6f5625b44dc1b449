// Inline PTX by which blocks talk to each other. ptx.h says how instructions are named.
#pragma once

#include <openkernel/ptx_copies.h>

namespace openkernel::shim::ptx {

inline void bar_sync(int barrier) {
  if (barrier != 0) fail("the CPU cannot run named barriers");
  block_barrier(false);
}

template <class Address>
void st_relaxed_gpu_global_v4_u32(Address to, unsigned x, unsigned y, unsigned z, unsigned w) {
  *(uint4*)to = {x, y, z, w};
}

template <class Address>
void ld_relaxed_gpu_global_v4_u32(unsigned& x, unsigned& y, unsigned& z, unsigned& w,
                                  Address from) {
  const uint4 line = *(const uint4*)from;
  x = line.x, y = line.y, z = line.z, w = line.w;
}

inline void barrier_cluster_arrive() {}
inline void barrier_cluster_wait() { cluster_barrier(); }

inline void mapa_shared_cluster_u32(unsigned& mapped, unsigned address, int rank) {
  mapped = rank * kClusterWindowBytes + address % kClusterWindowBytes;
}

template <class T>
T& in_cluster(unsigned address) {
  if (address % sizeof(T) != 0) fail("misaligned address in a cluster's shared memory");
  return *reinterpret_cast<T*>(
      shared_of_block(address / kClusterWindowBytes, address % kClusterWindowBytes));
}

inline void ld_shared_cluster_u32(unsigned& word, unsigned address) {
  word = in_cluster<unsigned>(address);
}

inline void mbarrier_arrive_shared_cluster_b64(unsigned address) {
  Barrier& barrier = in_cluster<Barrier>(address);
  --barrier.missing;
  barrier.settle();
}

template <class Address>
void copy_box_multicast_cluster(size_t to, Address map, int x, int y, int z, size_t barrier,
                                unsigned blocks) {
  shared_pointer(to, 1024);
  for (unsigned rank = 0; blocks >> rank; ++rank)
    if (blocks >> rank & 1)
      fill_box(shared_of_block(rank, to % kClusterWindowBytes), *(const BoxedTensor*)map, x, y, z,
               *reinterpret_cast<Barrier*>(shared_of_block(rank, barrier % kClusterWindowBytes)));
}

inline void st_async_weak_shared_cluster_mbarrier_complete_tx_bytes_v4_b32(unsigned to, unsigned x,
                                                                           unsigned y, unsigned z,
                                                                           unsigned w,
                                                                           unsigned address) {
  in_cluster<uint4>(to) = {x, y, z, w};
  Barrier& barrier = in_cluster<Barrier>(address);
  barrier.bytes -= sizeof(uint4);
  barrier.settle();
}

}  // namespace openkernel::shim::ptx
