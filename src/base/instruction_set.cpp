#include "base/instruction_set.hpp"

namespace spillway {
namespace {

InstructionSet detect_instruction_set() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    // The processors with AVX-512 that lack VBMI2 lower their clock to run it.
    const bool is_wide =
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2");
    return is_wide ? InstructionSet::avx512 : InstructionSet::avx2;
  }
#endif
  return InstructionSet::portable;
}

}  // namespace

const InstructionSet kBestInstructionSet = detect_instruction_set();

}  // namespace spillway
