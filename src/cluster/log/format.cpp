#include "cluster/log/format.hpp"

#include "cluster/packing.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr std::string_view kMagic = "SWL";

}  // namespace

std::string encode(const Message& message) {
  Packer out{std::string(kMagic)};
  out.put_all(kFormat, message);
  return std::move(out.bytes);
}

Expected<Message, Illegible> decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) return Illegible::junk;
  Unpacker in(bytes.substr(kMagic.size()));
  if (in.next<std::uint64_t>() > kFormat) return Illegible::newer_format;
  auto message = in.next<Message>();
  if (!in.is_intact()) return Illegible::junk;
  return message;
}

}  // namespace spillway::cluster::replicated
