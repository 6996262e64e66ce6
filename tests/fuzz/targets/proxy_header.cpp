// The PROXY header and X-Forwarded-For. The whole input is read as each of them, and is also the
// client in a header of each kind.
#include "transports/proxy/proxy_header.hpp"

#include "fuzz/target.hpp"

namespace spillway::fuzz::proxy_header {
namespace {

using namespace std::string_literals;
using transports::Endpoint;
using transports::IpAddress;
using transports::IpNetwork;
using transports::ProxyHeader;

const std::string kVersion2 = "\r\n\r\n\0\r\nQUIT\n"s;

ProxyHeader parse(std::string_view bytes) {
  return transports::parse_proxy_header(ExactCopy(bytes).view());
}

void check_header(std::string_view bytes) {
  const ProxyHeader header = parse(bytes);
  const bool is_complete = header.status == ProxyHeader::Status::complete;
  require(header.cause.empty() != (header.status == ProxyHeader::Status::invalid),
          "exactly a refusal names a cause");
  require(is_complete || !header.client, "only a whole header names a client");
  require(header.size <= bytes.size(), "a header lies within what was received");
  if (is_complete) {
    require(bytes.starts_with("PROXY ") || bytes.starts_with(kVersion2), "it has a signature");
    require(parse(bytes.substr(0, header.size)) == header, "what follows a header is not read");
  }
  for (std::size_t size = 0; size < std::min<std::size_t>(bytes.size(), 256); ++size) {
    const ProxyHeader early = parse(bytes.substr(0, size));
    require(early == ProxyHeader{} || early == header, "further bytes do not change an answer");
    require(size >= header.size || early == ProxyHeader{}, "a header is awaited to its end");
  }
  const std::string padding(transports::kMaxProxyHeaderSize, 'x');
  require(parse(std::string(bytes) + padding) != ProxyHeader{}, "no header is awaited for ever");
}

// From left to right, unlike the router.
std::optional<Endpoint> model(std::string_view list, const transports::IpNetworks& trusted) {
  std::optional<Endpoint> client;
  for (Input input(list); !input.empty(); input.take(1)) {
    const std::string_view entry = input.take(input.rest().find(','));
    const std::size_t first = entry.find_first_not_of(" \t");
    if (first == std::string_view::npos) continue;
    const auto hop =
        Endpoint::parse(entry.substr(first, entry.find_last_not_of(" \t") + 1 - first));
    if (!hop || !client || !is_in(trusted, hop->address)) client = hop;
  }
  return client;
}

void check_forwarded_for(std::string_view list) {
  const transports::IpNetworks trusted{*IpNetwork::parse("10.0.0.0/8"), *IpNetwork::parse("::1")};
  const auto client = forwarded_client(ExactCopy(list).view(), trusted);
  require(client == model(list, trusted), "the client is the last that is no proxy");
  require(!client || Endpoint::parse(client->text()) == client, "a client's text reads back");
  require(forwarded_client(std::string(list) + ", 192.0.2.1, 10.0.0.1", trusted) ==
              Endpoint::parse("192.0.2.1"),
          "nothing that a client sends hides the address that its proxy adds");
}

void check_round_trip(std::string_view bytes) {
  Input input(bytes);
  const bool is_v6 = input.flag();
  std::string raw(input.take(is_v6 ? 16 : 4));
  raw.resize(is_v6 ? 16 : 4);
  const std::size_t high = input.byte();
  const std::size_t low = input.byte();
  const Endpoint client{IpAddress::from_bytes(raw), static_cast<std::uint16_t>(high << 8 | low)};

  const std::string body = raw + std::string(raw.size(), '\1') + static_cast<char>(high) +
                           static_cast<char>(low) + "\0\x50"s;
  const std::string start = kVersion2 + (is_v6 ? "\x21\x21\0\x24"s : "\x21\x11\0\x0c"s);
  require(parse(start + body).client == client, "version 2 yields its source");

  std::string host = client.text().substr(0, client.text().rfind(':'));
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  const std::string line =
      (client.address.is_v4() ? "TCP4 " + host + " 10.0.0.1 " : "TCP6 " + host + " ::1 ") +
      std::to_string(client.port);
  require(parse("PROXY " + line + " 80\r\n").client == client, "version 1 yields its source");
}

void run(std::string_view bytes) {
  check_header(bytes);
  check_forwarded_for(bytes);
  check_round_trip(bytes);
}

Seeds seeds() {
  return {
      "PROXY TCP4 192.0.2.1 10.0.0.1 4711 80\r\nGET / HTTP/1.1\r\n",
      "PROXY TCP6 2001:db8::1 ::ffff:10.0.0.1 65535 443\r\n",
      "PROXY UNKNOWN\r\n",
      kVersion2 + "\x20\0\0\0"s,
      kVersion2 + "\x21\x11\0\x10\xc0\0\2\1\n\0\0\1\x12\x67\0\x50\4\0\1\0\x16"s,
      kVersion2 + "\x21\x21\0\x24"s + std::string(36, '\x20'),
      "unknown, 192.0.2.1:4711,10.0.0.2 ,\t[::1]:80,, ",
      "[fe80::1%eth0]:5, ::ffff:10.0.0.1",
  };
}

const Target kTarget("proxy_header", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::proxy_header
