// The 32-bit addresses by which PTX names shared memory.
#pragma once

#include <openkernel/scheduler.h>

#include <cstdint>
#include <vector>

namespace openkernel::shim {

// Dynamic shared memory starts at 0. Static arrays lie anywhere, so each gets a window around it.
inline constexpr uintptr_t kWindowBytes = 1 << 22;
inline std::vector<uintptr_t> windows{reinterpret_cast<uintptr_t>(dynamic_shared)};

// In a cluster, an address's high byte is its block's rank, as on a GPU.
inline constexpr unsigned kClusterWindowBytes = 1 << 24;

inline unsigned shared_address(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  size_t window = 0;
  while (window < windows.size() && address - windows[window] >= kWindowBytes) ++window;
  if (window == windows.size()) windows.push_back((address - kWindowBytes / 2) & ~uintptr_t{1023});
  return block_rank() * kClusterWindowBytes + window * kWindowBytes + (address - windows[window]);
}

template <class T = unsigned char>
T* shared_pointer(size_t address, size_t alignment = alignof(T)) {
  address -= block_rank() * kClusterWindowBytes;
  if (address / kWindowBytes >= windows.size()) fail("an address is outside shared memory");
  if (address % alignment != 0) fail("misaligned address in shared memory");
  return reinterpret_cast<T*>(windows[address / kWindowBytes] + address % kWindowBytes);
}

}  // namespace openkernel::shim

inline size_t __cvta_generic_to_shared(const void* pointer) {
  return openkernel::shim::shared_address(pointer);
}

inline void* __cvta_shared_to_generic(size_t address) {
  return openkernel::shim::shared_pointer(address);
}
