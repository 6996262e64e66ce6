// The two functions that libFuzzer calls.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/target.hpp"

// NOLINTBEGIN(readability-identifier-naming)

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* corpus = std::getenv("SPILLWAY_CORPUS");  // NOLINT(concurrency-mt-unsafe)
  if (corpus == nullptr) return 0;
  std::size_t count = 0;
  for (const std::string& seed : spillway::fuzz::Target::all().front()->seeds()) {
    std::ofstream(corpus + ("/seed-" + std::to_string(++count)), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  spillway::fuzz::Target::all().front()->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
