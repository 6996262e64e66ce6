// The exact bytes that nodes exchange and keep in NATS. Other releases read them, so none may
// change.
#include <doctest/doctest.h>

#include <map>

#include "base/crypto.hpp"
#include "cluster/link/reliable_stream.hpp"
#include "cluster/log/format.hpp"
#include "cluster/packing.hpp"
#include "cluster/state/records.hpp"
#include "cluster/wire.hpp"

namespace spillway::cluster {
namespace {

// Spaces only separate the fields.
std::string bytes_of_hex(std::string hex) {
  std::erase(hex, ' ');
  return crypto::from_hex(hex).value();
}

TEST_CASE("packed values keep their bytes") {
  using Sample = std::pair<std::map<std::string, std::int64_t>, std::vector<std::optional<bool>>>;
  const Sample sample{{{"a", 300}, {"b", -1}}, {std::nullopt, true}};
  const std::string bytes = bytes_of_hex("02 0161 ac02 0162 ffffffffffffffffff01 02 00 0101");
  Packer out;
  out.put(sample);
  CHECK(out.bytes == bytes);
  Unpacker in(bytes);
  CHECK((in.next<Sample>() == sample));
  CHECK(in.is_whole());
}

TEST_CASE("a log message keeps its bytes, and is refused if it is cut short") {
  const replicated::Batch batch{1, 2, 3, 4, 5, true, false, {"ab"}};
  const std::string bytes = bytes_of_hex("53574c 01 ac02 07 01 01 02 03 04 05 01 00 01 026162");
  CHECK(replicated::encode({300, 7, batch}) == bytes);
  const auto message = replicated::decode(bytes);
  REQUIRE(message);
  CHECK(replicated::encode(*message) == bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FALSE(replicated::decode(std::string_view(bytes).substr(0, size)));
  }
}

TEST_CASE("a link packet keeps its bytes, and is refused if its header is cut short") {
  const std::string header = bytes_of_hex(
      "01 0102030405060708 000000000000012c 0000000000000003 0000000000000004 0000000000000005 01");
  const std::string bytes = header + "data";
  const auto packet = Packet::parse(bytes);
  REQUIRE(packet);
  CHECK((packet->from == MemberId{0x0102030405060708}));
  CHECK(packet->applied == 300);
  CHECK(std::string(packet->data) == "data");
  CHECK(wire::join(Packet::kFormat, packet->from, packet->applied, packet->offset, packet->received,
                   packet->credit, packet->nack) == header);
  for (std::size_t size = 0; size < header.size(); ++size) {
    CHECK_FALSE(Packet::parse(std::string_view(header).substr(0, size)));
  }
}

TEST_CASE("an entry of the cluster state keeps its bytes and its key") {
  const SubscriptionRecord record{SessionId{300}, wamp::Match::prefix, "a"};
  const StateEntry entry{StateEntry::Verb::remove, record, EndReason::rebalance, 9, MemberId{7}};
  const std::string bytes = bytes_of_hex(
      "01 01 02 0000000000000009 0000000000000007 05 0000001d"
      "83 a56d61746368 01 a77061747465726e a161 a773657373696f6e cd012c");
  CHECK(encode(entry) == bytes);
  CHECK(key_of(record) == bytes_of_hex("53 000000000000012c 73 01 0000000161"));
  const auto decoded = decode_entry(bytes);
  REQUIRE(decoded);
  CHECK(encode(*decoded) == bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FALSE(decode_entry(std::string_view(bytes).substr(0, size)));
  }
}

}  // namespace
}  // namespace spillway::cluster
