#pragma once

#include <sys/mman.h>

#include <new>

namespace onnxslim::fuzz {

/// An object that outlives the crash of a child process that writes to it. It is never freed.
template <typename T>
T& make_shared_with_children() {
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return *new (memory) T();
}

}  // namespace onnxslim::fuzz
