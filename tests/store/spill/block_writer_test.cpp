#include "store/spill/block_writer.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>

#include <fstream>
#include <random>
#include <sstream>

#include "support/scratch_directory.hpp"

namespace spillway::store {
namespace {

TEST_CASE("a file holds exactly what was put, whatever the sizes and paths of its writes") {
  constexpr std::size_t kBlock = sizeof(BlockWriter::Block);
  constexpr std::size_t kPage = BlockWriter::kAlignment;
  constexpr std::array kSizes{std::size_t{0}, std::size_t{1}, kPage - 1, kPage,
                              kBlock / 3,     kBlock - 1,     kBlock,    2 * kBlock + 1};
  const test::ScratchDirectory scratch;
  const auto path = scratch.path() / "file";
  const auto block = std::make_unique<BlockWriter::Block>();
  std::minstd_rand random(1);
  std::string noise(3 * kBlock, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());

  for (int round = 0; round < 8; ++round) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    std::string expected;
    for (int stretch = 0; stretch < 4; ++stretch) {
      const WritePath way = random() % 3 == 0 ? WritePath::cached : WritePath::direct;
      BlockWriter writer(file, expected.size(), way, *block);
      for (auto pieces = 1 + random() % 3; pieces > 0; --pieces) {
        const std::size_t size = kSizes[random() % kSizes.size()];
        const auto piece = std::string_view(noise).substr(random() % kPage, size);
        REQUIRE(writer.put(piece));
        expected += piece;
      }
      REQUIRE(writer.flush());
      // Reading brings the file's end into the page cache, where it must not go stale.
      std::ostringstream found;
      found << std::ifstream(path).rdbuf();
      REQUIRE((found.view() == expected));
    }
  }
}

TEST_CASE("a failed direct write reports the error of the cached write") {
  const Descriptor full(::open("/dev/full", O_WRONLY | O_CLOEXEC));
  const auto block = std::make_unique<BlockWriter::Block>();
  BlockWriter writer(full, 0, WritePath::direct, *block);
  REQUIRE(writer.put(std::string(block->size(), 'x')));
  const int error = writer.flush() ? 0 : errno;
  CHECK(error == ENOSPC);
}

}  // namespace
}  // namespace spillway::store
