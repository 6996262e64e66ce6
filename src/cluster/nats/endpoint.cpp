#include "cluster/nats/endpoint.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <fstream>
#include <spillway/value.hpp>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "transports/url.hpp"

namespace spillway::cluster::nats {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto byte = text[0] == '%' ? crypto::from_hex(text.substr(1, 2)) : std::nullopt;
    const bool escaped = byte && byte->size() == 1;
    plain += escaped ? byte->front() : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return plain;
}

void take_login(std::string_view login, Endpoint& endpoint) {
  const std::size_t colon = login.find(':');
  endpoint.user = endpoint.password = endpoint.token = "";
  if (colon == std::string_view::npos) {
    endpoint.token = percent_decoded(login);
    return;
  }
  endpoint.user = percent_decoded(login.substr(0, colon));
  endpoint.password = percent_decoded(login.substr(colon + 1));
}

Expected<Endpoint> parse_endpoint(std::string_view text, const Settings& settings) {
  Endpoint endpoint{
      .secure = !settings.ca.empty() || !settings.certificate.empty() || settings.handshake_first,
      .user = settings.user,
      .password = settings.password,
      .token = settings.token};
  if (const std::size_t end = text.find("://"); end != std::string_view::npos) {
    const std::string scheme = transports::lower_case(text.substr(0, end));
    if (scheme != "nats" && scheme != "tls") return Failure{"must start with nats:// or tls://"};
    endpoint.secure |= scheme == "tls";
    text.remove_prefix(end + 3);
  }
  if (const std::size_t at = text.rfind('@'); at != std::string_view::npos) {
    take_login(text.substr(0, at), endpoint);
    text.remove_prefix(at + 1);
  }
  if (text.ends_with('/')) text.remove_suffix(1);

  std::uint16_t& port = endpoint.port;
  if (const std::size_t colon = text.rfind(':');
      colon != std::string_view::npos && !text.ends_with(']')) {
    port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
    if (port == 0) return Failure{"must have a port from 1 to 65535"};
    text = text.substr(0, colon);
  }
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  endpoint.host = bracketed ? text.substr(1, text.size() - 2) : text;
  const auto fits_a_host = [bracketed](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || (bracketed && c == ':');
  };
  if (endpoint.host.empty() || !std::ranges::all_of(endpoint.host, fits_a_host)) {
    return Failure{"must name one host"};
  }
  endpoint.url = fmt::format("{}://{}:{}", endpoint.secure ? "tls" : "nats", text, port);
  return endpoint;
}

// nats.c puts credentials into its JSON without escaping them.
std::string json_escaped(std::string_view text) {
  const std::string json = Value(text).dump(-1, ' ', false, Value::error_handler_t::replace);
  return json.substr(1, json.size() - 2);
}

// Returns the word after a heading in a .creds file. nats.c's own parser fails on CRLF.
std::string credential_in(const char* file, std::string_view heading) {
  std::ifstream text(file);
  std::string line;
  while (std::getline(text, line) && line.find(heading) == std::string::npos) {
  }
  std::string word;
  text >> word;
  return word;
}

natsStatus give_jwt(char** jwt, char** /*error*/, void* file) {
  *jwt = ::strdup(credential_in(static_cast<char*>(file), "JWT---").c_str());
  return NATS_OK;
}

natsStatus sign_nonce(char** error, unsigned char** signature, int* size, const char* nonce,
                      void* file) {
  // A server that sends no nonce checks no signature.
  const bool has_nonce = nonce != nullptr && *nonce != '\0';
  const natsStatus status = nats_Sign(credential_in(static_cast<char*>(file), "SEED---").c_str(),
                                      has_nonce ? nonce : "none", signature, size);
  if (status != NATS_OK || !has_nonce || **signature != 0) return status;
  // nats.c 3.4 leaves out a signature that begins with a zero byte, as one in 256 does. The server
  // would refuse the credentials, which ends a router's start. The next try gets another nonce.
  *error = ::strdup("its nonce has a signature that nats.c cannot send, so the login starts again");
  return NATS_ERR;
}

bool is_credentials(const char* file) {
  unsigned char* signature = nullptr;
  int size = 0;
  const bool signs =
      nats_Sign(credential_in(file, "SEED---").c_str(), "trial", &signature, &size) == NATS_OK;
  std::free(signature);
  return signs && !credential_in(file, "JWT---").empty();
}

std::optional<Failure> check_files(const Settings& settings) {
  for (const auto* file :
       {&settings.credentials, &settings.ca, &settings.certificate, &settings.key}) {
    if (!file->empty() && std::ifstream(*file).peek() == EOF) {
      return Failure{fmt::format("{} is missing, unreadable or empty", file->string())};
    }
  }
  if (settings.certificate.empty() != settings.key.empty()) {
    return Failure{"a certificate for NATS and its key must be given together"};
  }
  if (!settings.credentials.empty() && !is_credentials(settings.credentials.c_str())) {
    return Failure{fmt::format("{} does not hold a user's JWT and seed, as a .creds file does",
                               settings.credentials.string())};
  }
  return {};
}

}  // namespace

Expected<std::vector<Endpoint>> endpoints_of(const Settings& settings) {
  if (settings.nats.empty()) return Failure{"a cluster needs the URL of a NATS server"};
  std::vector<Endpoint> endpoints;
  for (const std::string& url : settings.nats) {
    auto endpoint = parse_endpoint(url, settings);
    if (!endpoint) {
      return Failure{
          fmt::format("NATS URL number {} {}", endpoints.size() + 1, endpoint.error().message)};
    }
    endpoints.push_back(std::move(*endpoint));
  }
  return endpoints;
}

Expected<Options> options_for(const Endpoint& endpoint, const Settings& settings) {
  if (auto failure = check_files(settings)) return *failure;
  natsOptions* raw = nullptr;
  natsStatus status = natsOptions_Create(&raw);
  Options options(raw, natsOptions_Destroy);
  std::string subject = endpoint.url;
  const auto apply = [&](bool wanted, const std::string& about, auto setter, auto... values) {
    if (!wanted || status != NATS_OK) return;
    status = setter(raw, values...);
    subject = about;
  };
  apply(true, endpoint.url, natsOptions_SetURL, endpoint.url.c_str());
  apply(!endpoint.user.empty(), "the user", natsOptions_SetUserInfo,
        json_escaped(endpoint.user).c_str(), json_escaped(endpoint.password).c_str());
  apply(!endpoint.token.empty(), "the token", natsOptions_SetToken,
        json_escaped(endpoint.token).c_str());
  void* creds = const_cast<char*>(settings.credentials.c_str());
  apply(!settings.credentials.empty(), settings.credentials,
        natsOptions_SetUserCredentialsCallbacks, give_jwt, creds, sign_nonce, creds);
  apply(endpoint.secure, "TLS", natsOptions_SetSecure, true);
  apply(endpoint.secure, "TLS", natsOptions_SetExpectedHostname, endpoint.host.c_str());
  apply(endpoint.secure && !settings.ca.empty(), settings.ca, natsOptions_LoadCATrustedCertificates,
        settings.ca.c_str());
  apply(endpoint.secure && !settings.certificate.empty(), settings.certificate,
        natsOptions_LoadCertificatesChain, settings.certificate.c_str(), settings.key.c_str());
  if (status != NATS_OK) {
    return Failure{fmt::format("cannot use {} for NATS: {}", subject, last_failure(status))};
  }
  return options;
}

Expected<Options> options_for_tunnel(Endpoint endpoint, const Settings& settings,
                                     std::uint16_t port) {
  endpoint.url = fmt::format("nats://127.0.0.1:{}", port);
  endpoint.secure = false;
  return options_for(endpoint, settings);
}

std::string last_failure(natsStatus status) {
  const char* last = nats_GetLastError(nullptr);
  std::string_view text = last != nullptr && *last != '\0' ? last : natsStatus_GetText(status);
  // Strips the source location that nats.c puts first.
  if (const std::size_t end = text.find("): ");
      text.starts_with('(') && end != std::string_view::npos) {
    text.remove_prefix(end + 3);
  }
  std::string line(text);
  std::erase_if(line, [](char c) { return c < ' ' || c > '~'; });
  return line;
}

}  // namespace spillway::cluster::nats
