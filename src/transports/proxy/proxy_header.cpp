#include "transports/proxy/proxy_header.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace spillway::transports {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kTextSignature = "PROXY ";
constexpr std::string_view kLineEnd = "\r\n";
constexpr std::size_t kMaxTextHeaderSize = 107;

constexpr std::string_view kBinarySignature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr std::size_t kBinaryStartSize = 16;
// The version and the command.
constexpr std::uint64_t kLocalCommand = 0x20;
constexpr std::uint64_t kProxyCommand = 0x21;
// The address family and the protocol.
constexpr std::uint64_t kTcpOverIpv4 = 0x11;
constexpr std::uint64_t kTcpOverIpv6 = 0x21;
constexpr std::uint64_t kLastFamily = 3;
constexpr std::uint64_t kLastProtocol = 2;

ProxyHeader invalid_header(std::string_view cause) {
  return {.status = ProxyHeader::Status::invalid, .cause = cause};
}

ProxyHeader complete_header(std::size_t size, std::optional<Endpoint> client = {}) {
  return {.status = ProxyHeader::Status::complete, .size = size, .client = client};
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

ProxyHeader parse_text_header(std::string_view received) {
  const std::size_t end = received.substr(0, kMaxTextHeaderSize).find(kLineEnd);
  if (end == std::string_view::npos) {
    if (received.size() < kMaxTextHeaderSize) return {};
    return invalid_header("the PROXY header's line is too long");
  }
  const std::size_t size = end + kLineEnd.size();
  std::string_view line = received.substr(0, end).substr(kTextSignature.size());
  const std::string_view protocol = take_word(line);
  if (protocol == "UNKNOWN") return complete_header(size);

  const auto source = IpAddress::parse(take_word(line));
  const auto destination = IpAddress::parse(take_word(line));
  const auto port = parse_number<std::uint16_t>(take_word(line));
  if ((protocol != "TCP4" && protocol != "TCP6") || !source || !destination || !port ||
      !parse_number<std::uint16_t>(line)) {
    return invalid_header("the PROXY header's line is malformed");
  }
  return complete_header(size, Endpoint{*source, *port});
}

// Whatever follows the addresses is skipped.
ProxyHeader parse_binary_header(std::string_view received) {
  if (received.size() < kBinaryStartSize) return {};
  const std::string_view start = received.substr(kBinarySignature.size());
  const std::uint64_t command = read_big_endian(start.substr(0, 1));
  const std::uint64_t transport = read_big_endian(start.substr(1, 1));
  const std::size_t size = kBinaryStartSize + read_big_endian(start.substr(2, 2));
  if (command != kLocalCommand && command != kProxyCommand) {
    return invalid_header("the PROXY header has an unknown version or command");
  }
  if (size > kMaxProxyHeaderSize) return invalid_header("the PROXY header is longer than 16 KiB");
  if (received.size() < size) return {};
  if (command == kLocalCommand) return complete_header(size);
  if (transport >> 4 > kLastFamily || (transport & 0x0f) > kLastProtocol) {
    return invalid_header("the PROXY header has an unknown address family or protocol");
  }
  if (transport != kTcpOverIpv4 && transport != kTcpOverIpv6) return complete_header(size);

  // The source's and the destination's address, and then their ports.
  const std::string_view body = received.substr(0, size).substr(kBinaryStartSize);
  const std::size_t width = transport == kTcpOverIpv4 ? 4 : 16;
  if (body.size() < 2 * (width + 2)) return invalid_header("the PROXY header lacks its addresses");
  const auto port = static_cast<std::uint16_t>(read_big_endian(body.substr(2 * width, 2)));
  return complete_header(size, Endpoint{IpAddress::from_bytes(body.substr(0, width)), port});
}

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view received) {
  if (received.starts_with(kTextSignature)) return parse_text_header(received);
  if (received.starts_with(kBinarySignature)) return parse_binary_header(received);
  if (kTextSignature.starts_with(received) || kBinarySignature.starts_with(received)) return {};
  return invalid_header("it sent no PROXY header, which proxy_protocol asks of trusted_proxies");
}

std::optional<Endpoint> forwarded_client(std::string_view forwarded_for,
                                         const IpNetworks& trusted) {
  std::optional<Endpoint> client;
  while (!forwarded_for.empty() && (!client || is_in(trusted, client->address))) {
    const std::size_t start = forwarded_for.rfind(',') + 1;
    const std::string_view entry = without_blanks(forwarded_for.substr(start));
    forwarded_for = forwarded_for.substr(0, start == 0 ? 0 : start - 1);
    if (entry.empty()) continue;
    const auto earlier = Endpoint::parse(entry);
    if (!earlier) break;
    client = earlier;
  }
  return client;
}

}  // namespace spillway::transports
