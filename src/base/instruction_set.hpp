// The widest vector instructions that this processor runs at full speed. Any thread may read it.
#pragma once

#include <cstdint>

namespace spillway {

// Each includes those before it.
enum class InstructionSet : std::uint8_t { portable, avx2, avx512 };

// Until static initialisation has run, it is `portable`.
extern const InstructionSet kBestInstructionSet;

}  // namespace spillway
