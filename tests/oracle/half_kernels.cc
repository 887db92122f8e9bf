// Lets real Paddle build graphs with any op in half precision. They must never be run.
#include "paddle/phi/core/kernel_factory.h"

extern "C" void register_half_kernels() {
  const auto key = [](phi::Backend backend, phi::DataType dtype) {
    return phi::KernelKey(backend, phi::DataLayout::ALL_LAYOUT, dtype);
  };
  for (auto& entry : phi::KernelFactory::Instance().kernels()) {
    auto& by_key = entry.second;
    const auto found = by_key.find(key(phi::Backend::CPU, phi::DataType::FLOAT32));
    if (found == by_key.end()) continue;
    const phi::Kernel stand_in = found->second;
    by_key[key(phi::Backend::GPU, phi::DataType::FLOAT16)] = stand_in;
    by_key[key(phi::Backend::GPU, phi::DataType::BFLOAT16)] = stand_in;
  }
}
