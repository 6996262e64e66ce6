#include <doctest/doctest.h>

#include "socket_rig.hpp"
#include "transports/proxy/proxy_header.hpp"

namespace spillway::transports {
namespace {

using namespace test;
using namespace std::string_literals;

IpNetworks networks_of(std::initializer_list<std::string_view> texts) {
  IpNetworks networks;
  for (const std::string_view text : texts) networks.push_back(*IpNetwork::parse(text));
  return networks;
}

std::string version_2(unsigned command, unsigned transport, const std::string& body) {
  return "\r\n\r\n\0\r\nQUIT\n"s + big_endian(command, 1) + big_endian(transport, 1) +
         big_endian(body.size(), 2) + body;
}

// From 192.0.2.1:258 to 10.0.0.1:80.
const std::string kIpv4Ends = octets({192, 0, 2, 1, 10, 0, 0, 1, 1, 2, 0, 80});

// Also checks that nothing is decided early, and that nothing past the header is taken.
std::string client_in(const std::string& header) {
  const ProxyHeader parsed = parse_proxy_header(header + "GET /\r\n");
  REQUIRE_MESSAGE(parsed.status == ProxyHeader::Status::complete, parsed.cause);
  CHECK(parsed.size == header.size());
  for (std::size_t size = 0; size < header.size(); ++size) {
    CHECK(parse_proxy_header(header.substr(0, size)) == ProxyHeader{});
  }
  return parsed.client ? parsed.client->text() : "none";
}

TEST_CASE("a network contains the addresses under its prefix, of its own family") {
  const auto has = [](std::string_view network, std::string_view address) {
    return is_in(networks_of({network}), IpAddress::parse(address).value());
  };
  CHECK(has("10.0.0.0/9", "10.127.255.255"));
  CHECK_FALSE(has("10.0.0.0/9", "10.128.0.0"));
  CHECK(has("127.0.0.1", "::ffff:127.0.0.1"));
  CHECK_FALSE(has("127.0.0.1", "127.0.0.2"));
  CHECK(has("::ffff:10.0.0.0/104", "10.1.2.3"));
  CHECK(has("fc00::/7", "fd12::1"));
  CHECK_FALSE(has("fc00::/7", "fe00::1"));
  CHECK(has("0.0.0.0/0", "192.0.2.1"));
  CHECK_FALSE(has("0.0.0.0/0", "::1"));
  CHECK_FALSE(has("::/0", "192.0.2.1"));
  for (const char* text : {"", "localhost", "10.0.0.0/", "10.0.0.0/33", "10.0.0.0/-1", "::/129",
                           "10.0.0.1/8", "10.0.0/24", "[::1]", "127.0.0.1:80"}) {
    CHECK_MESSAGE(!IpNetwork::parse(text), text);
  }
}

TEST_CASE("a PROXY header of version 1 names the client, or none") {
  CHECK(client_in("PROXY TCP4 192.0.2.1 10.0.0.1 258 80\r\n") == "192.0.2.1:258");
  CHECK(client_in("PROXY TCP6 2001:DB8:0::1 ::1 65535 80\r\n") == "[2001:db8::1]:65535");
  CHECK(client_in("PROXY TCP6 ::ffff:192.0.2.1 ::1 1 80\r\n") == "192.0.2.1:1");
  CHECK(client_in("PROXY UNKNOWN\r\n") == "none");
  CHECK(client_in("PROXY UNKNOWN " + letters(91) + "\r\n") == "none");
}

TEST_CASE("a PROXY header of version 2 names the client, or none") {
  CHECK(client_in(version_2(0x21, 0x11, kIpv4Ends)) == "192.0.2.1:258");
  CHECK(client_in(version_2(0x21, 0x11, kIpv4Ends + octets({4, 0, 1, 0}))) == "192.0.2.1:258");
  const std::string ipv6 = octets({0x20, 1, 0x0d, 0xb8}) + std::string(11, '\0') + '\7';
  CHECK(client_in(version_2(0x21, 0x21, ipv6 + letters(16) + octets({0, 9, 0, 80}))) ==
        "[2001:db8::7]:9");
  CHECK(client_in(version_2(0x20, 0x00, "")) == "none");
  CHECK(client_in(version_2(0x20, 0x11, kIpv4Ends)) == "none");
  CHECK(client_in(version_2(0x21, 0x00, "")) == "none");
  CHECK(client_in(version_2(0x21, 0x31, letters(216))) == "none");
}

TEST_CASE("a PROXY header that is missing or malformed is refused") {
  for (const std::string& bytes :
       {"GET / HTTP/1.1\r\n"s, raw_handshake(), "PROXY \r\n"s, "PROXY TCP4 192.0.2.1\r\n"s,
        "PROXY UDP4 192.0.2.1 10.0.0.1 1 2\r\n"s, "PROXY TCP4 192.0.2.256 10.0.0.1 1 2\r\n"s,
        "PROXY TCP4 192.0.2.1\0 10.0.0.1 1 2\r\n"s, "PROXY TCP4 192.0.2.1 10.0.0.1 65536 2\r\n"s,
        "PROXY TCP4 192.0.2.1 10.0.0.1 1 2 3\r\n"s, "PROXY UNKNOWN " + letters(92) + "\r\n",
        version_2(0x11, 0x11, kIpv4Ends), version_2(0x22, 0x11, kIpv4Ends),
        version_2(0x21, 0x41, kIpv4Ends), version_2(0x21, 0x13, kIpv4Ends),
        version_2(0x21, 0x11, kIpv4Ends.substr(1)), version_2(0x21, 0x21, kIpv4Ends),
        version_2(0x20, 0x00, letters(kMaxProxyHeaderSize)).substr(0, 16)}) {
    CHECK_MESSAGE(parse_proxy_header(bytes).status == ProxyHeader::Status::invalid, bytes);
  }
}

TEST_CASE("the forwarded client is the last address that is no trusted proxy's") {
  const auto client_of = [](std::string_view list) {
    const auto client = forwarded_client(list, networks_of({"10.0.0.0/8", "fd00::/8"}));
    return client ? client->text() : "none";
  };
  CHECK(client_of("192.0.2.1") == "192.0.2.1:0");
  CHECK(client_of("198.51.100.1, 192.0.2.1:4711,10.0.0.2 ,\t[fd00::1]:80,, ") == "192.0.2.1:4711");
  CHECK(client_of("garbage, 2001:db8::1") == "[2001:db8::1]:0");
  CHECK(client_of("[2001:db8::1]") == "[2001:db8::1]:0");
  CHECK(client_of("[fe80::1%eth0]:5") == "[fe80::1]:5");
  CHECK(client_of("192.0.2.1, ::ffff:10.0.0.2") == "192.0.2.1:0");
  CHECK(client_of("10.0.0.1, 10.0.0.2") == "10.0.0.1:0");
  CHECK(client_of("192.0.2.1, unknown, 10.0.0.2") == "10.0.0.2:0");
  for (const char* list : {"", ",", "192.0.2.1, unix:", "192.0.2.1:65536", "192.0.2.1:", "[::1"}) {
    CHECK_MESSAGE(client_of(list) == "none", list);
  }
}

TEST_CASE("a PROXY header may come in pieces, with the handshake behind its last") {
  Server server({.url = *parse_url("tcp://127.0.0.1:0"),
                 .trusted_proxies = networks_of({"127.0.0.1"}),
                 .proxy_protocol = true});
  const std::string header = version_2(0x21, 0x11, kIpv4Ends);
  ByteClient client(server.url());
  for (const char byte : header.substr(0, header.size() - 1)) {
    client.send({&byte, 1});
    ByteClient later(server.url());  // once it is refused, the listener has read that byte
    later.send("?");
    CHECK(later.read_to_end().empty());
  }
  client.send(header.back() + raw_handshake() + raw_frame("hello"));
  server.with_first([](Recorder& first) {
    CHECK(first.transport->info().address == "192.0.2.1:258");
    CHECK(first.first_message == "hello");
  });
}

}  // namespace
}  // namespace spillway::transports
