#include "transports/listener.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <list>
#include <stdexcept>
#include <unordered_map>

#include "base/descriptor.hpp"
#include "base/throttled_log.hpp"
#include "transports/io/bound_address.hpp"
#include "transports/server_handshake.hpp"

namespace spillway::transports {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr std::chrono::milliseconds kAcceptRetryDelay{100};
// Beyond this many, a connection over the limit is sent its refusal and closed without lingering.
constexpr std::size_t kMaxLingeringRefusals = 64;
constexpr std::size_t kRefusalLinesPerPeriod = 20;

std::string address_of(const sockaddr_storage& peer, socklen_t size) {
  if (peer.ss_family == AF_UNIX) return "unix";
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&peer), size, host.data(), NI_MAXHOST,
                port.data(), NI_MAXSERV, NI_NUMERICHOST | NI_NUMERICSERV);
  return peer.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                    : fmt::format("{}:{}", host.data(), port.data());
}

// Accepts on one listening socket.
class Acceptor final : private SocketWatch::Observer {
 public:
  using OnAccepted = std::function<void(ByteStream, std::string address)>;

  Acceptor(EventLoop& loop, const Descriptor& socket, std::string name, OnAccepted on_accepted)
      : loop_(loop),
        socket_(socket),
        name_(std::move(name)),
        on_accepted_(std::move(on_accepted)),
        retry_(loop.timers(), [this] { watch(); }),
        failures_(loop.timers(), 1) {
    watch();
  }

 private:
  void watch() {
    watch_.emplace(loop_, socket_.get(), static_cast<Observer&>(*this));
    watch_->async_wait(Readiness::readable);
  }

  void on_ready(Readiness /*readiness*/) override {
    for (int i = 0; i < kAcceptsPerTurn; ++i) {
      sockaddr_storage peer{};
      socklen_t size = sizeof peer;
      Descriptor socket(::accept4(socket_.get(), reinterpret_cast<sockaddr*>(&peer), &size,
                                  SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (socket) {
        using Family = ByteStream::Family;
        const Family family = peer.ss_family == AF_UNIX ? Family::unix_socket : Family::tcp;
        on_accepted_(ByteStream(std::move(socket), family), address_of(peer, size));
      } else if (errno == EAGAIN) {
        break;
      } else if (errno != ECONNABORTED && errno != EINTR) {
        back_off(errno_text());
        return;
      }
    }
    watch_->async_wait(Readiness::readable);
  }

  void on_watch_error(std::string_view cause) override { back_off(cause); }

  // Without descriptors or memory, the socket stays readable, and waiting on it would spin.
  void back_off(std::string_view cause) {
    failures_.warn(fmt::format("{} cannot accept connections for now: {}", name_, cause));
    watch_.reset();
    retry_.start(kAcceptRetryDelay);
  }

  EventLoop& loop_;
  const Descriptor& socket_;
  std::string name_;
  OnAccepted on_accepted_;
  std::optional<SocketWatch> watch_;
  Timer retry_;
  ThrottledLog failures_;
};

}  // namespace

class Listener::Impl final : public std::enable_shared_from_this<Impl>,
                             private ServerHandshake::Owner {
 public:
  Impl(ListenerGroup& group, ListenerSettings settings, OnConnection on_connection,
       OnRequest on_request, OnBridge on_bridge)
      : settings_(std::move(settings)),
        bound_(settings_.url),
        name_(to_string(bound_.url())),
        context_{group, settings_, *this},
        on_connection_(std::move(on_connection)),
        on_request_(std::move(on_request)),
        on_bridge_(std::move(on_bridge)),
        refusals_(group.loop.timers(), kRefusalLinesPerPeriod) {
    if (is_secure(settings_.url.scheme) && !settings_.tls) {
      throw std::runtime_error("cannot listen on " + name_ + ": it has no certificate");
    }
    for (const Descriptor& socket : bound_.sockets()) {
      acceptors_.emplace_back(group.loop, socket, name_,
                              [this](ByteStream stream, std::string address) {
                                start_handshake(std::move(stream), std::move(address));
                              });
    }
  }

  ~Impl() override {
    for (const auto& [key, handshake] : handshakes_) handshake->announce_restart();
  }

  const Url& url() const { return bound_.url(); }

  void reconfigure(ListenerSettings settings) {
    settings.url = settings_.url;
    if (!settings.tls || !settings_.tls) settings.tls = settings_.tls;  // the scheme stays
    settings_ = std::move(settings);
    shared_settings_.reset();
  }

  bool drain() {
    draining_ = true;
    return serves_routes();
  }

 private:
  void start_handshake(ByteStream stream, std::string address) {
    adopt(std::make_unique<ServerHandshake>(context_, std::move(stream), std::move(address)))
        .start();
  }

  ServerHandshake& adopt(std::unique_ptr<ServerHandshake> owned) {
    const ServerHandshake* key = owned.get();
    return *(handshakes_[key] = std::move(owned));
  }

  void take_back(HttpSocket& socket) {
    adopt(std::make_unique<ServerHandshake>(context_, socket)).resume(socket.input);
  }

  void on_bridge_request(ServerHandshake& handshake, HttpSocket socket) override {
    handshakes_.erase(&handshake);
    if (!shared_settings_) shared_settings_ = std::make_shared<ListenerSettings>(settings_);
    socket.settings = shared_settings_;
    socket.hand_back = [&loop = context_.group.loop, weak = weak_from_this()](HttpSocket back) {
      loop.post([weak, held = std::make_shared<HttpSocket>(std::move(back))] {
        if (const auto self = weak.lock()) self->take_back(*held);
      });
    };
    if (on_bridge_) on_bridge_(std::move(socket));
  }

  bool keep_without_slot(ServerHandshake& handshake) override {
    if (over_the_limit_.size() < kMaxLingeringRefusals) {
      over_the_limit_.insert(handshakes_.extract(&handshake));
    }
    return over_the_limit_.contains(&handshake);
  }

  bool serves_routes() const override {
    const EnabledRoutes& routes = settings_.routes;
    return on_request_ && is_websocket(settings_.url.scheme) &&
           (routes.healthz || routes.readyz || routes.metrics || routes.console);
  }

  bool is_draining() const override { return draining_; }

  bool on_request(const HttpRequest& request, const HttpResponder& respond) override {
    return on_request_ && on_request_(request, settings_.routes, respond);
  }

  void on_refused(std::string_view address, std::string_view cause) override {
    ++context_.group.refusals.total;
    refusals_.warn(fmt::format("{} refused {}: {}", name_, address, cause));
  }

  void on_finished(ServerHandshake& handshake, std::unique_ptr<PendingConnection> pending,
                   std::size_t bytes) override {
    const ServerHandshake* key = &handshake;
    if (handshakes_.erase(key) == 0) over_the_limit_.erase(key);
    if (pending == nullptr) return;
    const std::shared_ptr<Impl> self = shared_from_this();
    on_connection_(std::move(pending), bytes);
  }

  using Handshakes = std::unordered_map<const ServerHandshake*, std::unique_ptr<ServerHandshake>>;

  ListenerSettings settings_;
  std::shared_ptr<const ListenerSettings> shared_settings_;  // a copy, for other threads
  BoundAddress bound_;
  std::string name_;
  ServerHandshake::Context context_;
  OnConnection on_connection_;
  OnRequest on_request_;
  OnBridge on_bridge_;
  ThrottledLog refusals_;
  bool draining_ = false;
  std::list<Acceptor> acceptors_;
  Handshakes handshakes_;
  Handshakes over_the_limit_;
};

Listener::Listener(ListenerGroup& group, ListenerSettings settings, OnConnection on_connection,
                   OnRequest on_request, OnBridge on_bridge)
    : impl_(std::make_shared<Impl>(group, std::move(settings), std::move(on_connection),
                                   std::move(on_request), std::move(on_bridge))) {}

Listener::~Listener() = default;

const Url& Listener::url() const { return impl_->url(); }

void Listener::reconfigure(const ListenerSettings& settings) { impl_->reconfigure(settings); }

bool Listener::drain() { return impl_->drain(); }

}  // namespace spillway::transports
