// The bounds on the work and memory that TLS clients can cause, without sockets.
#include <doctest/doctest.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <map>

#include "support/certificates.hpp"
#include "support/manual_clock.hpp"
#include "transports/tls/handshake_queue.hpp"
#include "transports/tls/tls_session.hpp"

namespace spillway::transports {
namespace {

using namespace std::chrono_literals;

// A client is named by its origin's letter and a digit.
struct QueuedClients {
  void add(const std::string& name) {
    const auto on_stalled = [this, name] {
      history += " -" + name;
      tickets.erase(name);
    };
    tickets.try_emplace(
        name, queue, name.substr(0, 1), [this, name] { history += " " + name; }, on_stalled);
  }

  test::ManualClock clock;
  TlsHandshakeQueue queue{clock.timers, 2s, 3};
  std::map<std::string, TlsHandshakeQueue::Ticket> tickets;
  std::string history;
};

TEST_CASE_FIXTURE(QueuedClients, "TLS handshakes start origin by origin, as places become free") {
  for (const char* name : {"a1", "a2", "a3", "a4", "b1", "c1", "b2"}) add(name);
  tickets.erase("a2");
  clock.advance({});
  CHECK(history == " a1 b1 c1");
  tickets.erase("b1");
  tickets.erase("c1");
  clock.advance({});
  CHECK(history == " a1 b1 c1 a3 b2");
}

TEST_CASE_FIXTURE(QueuedClients, "a stalled TLS handshake loses its place only to one that waits") {
  for (const char* name : {"a1", "a2", "a3", "b1"}) {
    add(name);
    clock.advance(500ms);
    if (name[0] == 'a') CHECK(history.find('-') == std::string::npos);
  }
  CHECK(history == " a1 a2 a3 -a1 b1");
  clock.advance(1h);
  CHECK(history == " a1 a2 a3 -a1 b1");
}

TEST_CASE_FIXTURE(QueuedClients, "a free place is used at once, also after a waiter has left") {
  for (const char* name : {"a1", "a2", "a3", "a4"}) add(name);
  clock.advance({});
  tickets.erase("a4");
  tickets.erase("a1");
  add("b1");
  clock.advance({});
  CHECK(history == " a1 a2 a3 b1");
}

// OpenSSL's own client, joined to the router's side of a session by memory.
class TlsPair {
 public:
  explicit TlsPair(int version) {
    SSL_set_max_proto_version(client(), version);
    SSL_clear_options(client(), SSL_OP_NO_RENEGOTIATION);
    SSL_set_bio(client(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    while (SSL_connect(client()) != 1) {
      deliver();
      REQUIRE(router.failure() == nullptr);
    }
    deliver();
  }

  SSL* client() { return client_.get(); }

  void send_after_key_updates(int count) {
    for (int sent = 0; sent < count; ++sent) {
      REQUIRE(SSL_key_update(client(), SSL_KEY_UPDATE_REQUESTED) == 1);
      REQUIRE(SSL_write(client(), "x", 1) == 1);
    }
  }

  // Gives the router all that the client has sent in one read, and returns the plain text.
  std::string deliver() {
    std::string sent(BIO_ctrl_pending(SSL_get_wbio(client())), '\0');
    BIO_read(SSL_get_wbio(client()), sent.data(), static_cast<int>(sent.size()));
    std::string plain(sent.size() + TlsSession::kRecordSize, '\0');
    plain.resize(router.decrypt(sent, plain));
    const std::string reply = std::exchange(router.output(), {});
    BIO_write(SSL_get_rbio(client()), reply.data(), static_cast<int>(reply.size()));
    return plain;
  }

  TlsSession router{*router_context()};

 private:
  static std::shared_ptr<const TlsContext> router_context() {
    const test::TestCa::Files files = test::TestCa::shared().issue("localhost");
    return *TlsContext::for_router({files.certificate, files.key}, false);
  }

  std::unique_ptr<SSL, void (*)(SSL*)> client_{SSL_new(TlsContext().native()), SSL_free};
};

TEST_CASE("a TLS client may update its keys for ever, but not in a flood") {
  TlsPair pair(TLS1_3_VERSION);
  for (int read = 0; read < 3; ++read) {
    pair.send_after_key_updates(32);
    CHECK(pair.deliver().size() == 32);
  }
  CHECK_FALSE(pair.router.input_has_ended());
  pair.send_after_key_updates(1000);
  CHECK(pair.deliver().size() == 32);
  REQUIRE(pair.router.input_has_ended());
  CHECK(std::string(pair.router.failure()).starts_with("too many key updates"));
}

TEST_CASE("a TLS 1.2 client that renegotiates gets no second handshake") {
  TlsPair pair(TLS1_2_VERSION);
  REQUIRE(SSL_renegotiate(pair.client()) == 1);
  SSL_do_handshake(pair.client());
  pair.deliver();
  const int result = SSL_do_handshake(pair.client());
  CHECK(SSL_get_error(pair.client(), result) == SSL_ERROR_SSL);
  CHECK(ERR_GET_REASON(ERR_get_error()) == SSL_R_NO_RENEGOTIATION);
}

}  // namespace
}  // namespace spillway::transports
