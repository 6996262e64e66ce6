// A listener on one thread whose connections move to another, as in the router, and a client that
// sends raw bytes to it.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "base/descriptor.hpp"
#include "support/scratch_directory.hpp"
#include "transports/listener.hpp"
#include "transports/listener_group.hpp"
#include "transports/tls/tls_session.hpp"
#include "wire_bytes.hpp"

namespace spillway::test {

class LoopThread {
 public:
  ~LoopThread() { loop.stop(); }

  // Runs `task` on the loop, and waits for it.
  void run(const std::function<void()>& task);
  // Returns whether `condition`, which is checked on the loop, became true before the timeout.
  bool eventually(const std::function<bool()>& condition);

  transports::EventLoop loop;

 private:
  std::jthread thread_{[this] { loop.run(); }};
};

// Records what a transport reports, and keeps a backlog as an outbox would.
struct Recorder : transports::Transport::Handler {
  void send(std::string_view message);
  void on_message(std::string_view bytes) override;
  void on_writable() override;
  void on_fault(std::string_view cause) override;
  void on_closed(std::string_view cause) override;
  bool has_backlog() const override { return written < outgoing.size(); }

  std::unique_ptr<transports::Transport> transport;
  std::function<void(Recorder&)> after_message;
  std::string first_message;  // from the PendingConnection
  std::vector<std::string> messages;
  std::vector<FrameRef> outgoing;
  std::size_t written = 0;
  std::optional<std::string> fault;
  std::optional<std::string> closed;
};

class Server {
 public:
  // `url` may be "unix", for a socket in a scratch directory. A secure one gets a certificate from
  // TestCa::shared().
  explicit Server(const std::string& url, policy::Limits limits = {},
                  std::function<void(Recorder&)> after_message = {}, bool ping_raw_sockets = false);
  explicit Server(const transports::ListenerSettings& settings);
  ~Server();

  const transports::Url& url() const { return url_; }
  void stop_listening();
  void reconfigure(const transports::ListenerSettings& settings);

  // These run on the worker's loop, once the first connection has arrived there.
  void with_first(const std::function<void(Recorder&)>& task);
  bool first_eventually(const std::function<bool(Recorder&)>& condition);

  transports::ConnectionCounts connections;
  LoopThread worker;

 private:
  void listen(const transports::ListenerSettings& settings,
              std::function<void(Recorder&)> after_message);

  ScratchDirectory directory_;
  policy::Limits limits_;
  std::deque<Recorder> recorders_;
  policy::LoginBudget login_budget_;
  LoopThread acceptor_;
  transports::ListenerGroup group_{acceptor_.loop, limits_, connections, login_budget_};
  std::optional<transports::Listener> listener_;
  transports::Url url_;
};

void echo(Recorder& recorder);

// A blocking client that throws on a timeout. It uses TLS for a secure URL.
class ByteClient {
 public:
  explicit ByteClient(const transports::Url& url);
  // Opens the socket alone, for a later connect().
  explicit ByteClient(int family);
  void connect(const transports::Url& url);

  // The handshake for JSON, and its reply.
  void handshake();
  // Returns a client that has done the handshake and sent "hello".
  static ByteClient connected(const transports::Url& url);

  // How each side frames a message on this client's kind of socket.
  std::string to_router(std::string_view message) const;
  std::string from_router(std::string_view message) const;
  std::string ping(std::string_view payload) const;
  std::string pong_from_router(std::string_view payload) const;
  // Returns an empty string on a raw socket.
  std::string close_from_router(unsigned code, const std::string& reason = "") const;

  void send(std::string_view bytes);
  // Sends the bytes and close_notify in one segment, and leaves the socket open.
  void send_and_end_tls(std::string_view bytes);
  // Stops once the router has taken nothing for a while, and returns how much it took.
  std::size_t send_until_stuck(std::string_view bytes);
  // Fewer bytes only at the end of the stream.
  std::string read(std::size_t size);
  std::string read_through(std::string_view ending);
  std::string read_to_end();
  // Whether TLS is in use, and the router has not ended it properly.
  bool tls_is_open() const { return tls_ && !tls_->input_has_ended(); }
  void close() { socket_ = Descriptor(); }

 private:
  void send_raw(std::string_view bytes);
  std::size_t send_raw_until_stuck(std::string_view bytes);
  // False at the end of the stream.
  bool receive_records();

  Descriptor socket_;
  bool is_websocket_ = false;
  std::unique_ptr<transports::TlsSession> tls_;
  std::string decrypted_;
};

// Captures the log while it exists. It must outlive every thread that logs.
class CapturedLog {
 public:
  CapturedLog();
  ~CapturedLog();
  std::size_t count(std::string_view part) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace spillway::test
