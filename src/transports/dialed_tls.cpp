// What a dialed connection does differently under TLS.
#include "transports/dialed_connection.hpp"
// The header above goes first, for Boost 1.74.
#include <boost/asio/post.hpp>

namespace spillway::transports {

namespace asio = boost::asio;

std::optional<Failure> DialedConnection::start_tls(const TlsContext& context, const Url& url,
                                                   Instant deadline) {
  tls_ = std::make_unique<Tls>(context, url.host);
  decrypt(0);
  ErrorCode error;
  while (!error && !tls_->session.is_established()) {
    error = tls_->session.input_has_ended()
                ? asio::error::eof
                : complete(deadline, [this](auto done) { receive_records(done); });
  }
  if (!error) return std::nullopt;
  const char* failure = tls_->session.failure();
  return Failure{"the TLS handshake failed: " + (failure != nullptr ? failure : describe(error))};
}

void DialedConnection::decrypt(std::size_t received) {
  tls_->unread = {tls_->plain.data(),
                  tls_->session.decrypt({tls_->received.data(), received}, tls_->plain)};
  if (!tls_->session.output().empty()) flush();
}

void DialedConnection::receive_records(std::function<void(const ErrorCode&)> done) {
  socket_.async_read_some(asio::buffer(tls_->received),
                          [this, done = std::move(done)](const ErrorCode& error, std::size_t size) {
                            if (!error) decrypt(size);
                            done(error);
                          });
}

void DialedConnection::read_decrypted(asio::mutable_buffer buffer, OnRead done) {
  if (tls_->unread.empty() && !tls_->session.input_has_ended() && buffer.size() > 0) {
    receive_records([this, buffer, done = std::move(done)](const ErrorCode& error) {
      if (error) return done(error, 0);
      read_decrypted(buffer, done);
    });
    return;
  }
  const std::size_t size = tls_->unread.copy(static_cast<char*>(buffer.data()), buffer.size());
  tls_->unread.remove_prefix(size);
  const ErrorCode error = size == 0 && buffer.size() > 0 ? asio::error::eof : ErrorCode();
  asio::post(io_, [done = std::move(done), error, size] { done(error, size); });
}

// Leaves what is to be written in `staged_`.
void DialedConnection::encrypt_staged() {
  TlsSession& session = tls_->session;
  if (!staged_.empty() && !session.encrypt(staged_)) link_->refuse_sends();
  if (hanging_up_) session.close();
  staged_.clear();
  if (!cannot_write_) staged_.swap(session.output());
  session.output().clear();
}

}  // namespace spillway::transports
