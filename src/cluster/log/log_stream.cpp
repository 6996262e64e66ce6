#include "cluster/log/log_stream.hpp"

#include "base/text.hpp"
#include "cluster/names.hpp"

namespace spillway::cluster::replicated {
namespace {

// Short, since a stream without a leader never answers.
constexpr std::chrono::milliseconds kBoundsTimeout{500};
constexpr std::chrono::seconds kDataTimeout{2};

}  // namespace

// The stream's leader republishes what it commits. Unlike a JetStream consumer, republishing has no
// state to lose and no leader of its own to elect.
LogStream::LogStream(Bus& bus, Timers& timers, const Settings& settings, std::string_view realm,
                     std::string_view name)
    : bus_(bus),
      timers_(timers),
      subjects_(prefix_of(settings, realm) + ".log." + token_of(name) + "."),
      spec_{.name = log_stream(prefix_of(settings, realm), name),
            .subjects = {subjects_ + "put.*"},
            .replicas = settings.replicas,
            .purpose = "log",
            .format = kFormat,
            .one_of = settings.nats_streams} {
  spec_.extra_config["republish"] = {{"src", subjects_ + "put.*"}, {"dest", subjects_ + "live.$1"}};
  spec_.extra_config["deny_purge"] = true;
}

LogStream::LogStream(const LogStream& other)
    : bus_(other.bus_), timers_(other.timers_), subjects_(other.subjects_), spec_(other.spec_) {}

// Half of max_payload leaves room for headers, and for base64 when the message is read back.
std::size_t LogStream::max_data_size() const {
  return std::clamp<std::size_t>(bus_.max_payload() / 2, 64, 256 << 10);
}

void LogStream::get_bounds(Callback<Bounds> callback) {
  jetstream_.ensure_stream(
      spec_, kBoundsTimeout, [callback = std::move(callback)](nats::ApiResult info) {
        if (!info) return callback(info.error().cause);
        const Value& state = nats::object_at(*info, "state");
        callback(Bounds{nats::number_at(state, "first_seq"), nats::number_at(state, "last_seq")});
      });
}

void LogStream::append(const Message& message, Callback<Sequence> callback, Urgency urgency) {
  const bool manifest = std::holds_alternative<Manifest>(message.body);
  auto on_receipt = [callback = std::move(callback)](nats::ApiResult receipt) {
    if (!callback) return;
    if (!receipt) return callback(receipt.error().cause);
    callback(nats::number_at(*receipt, "seq"));
  };
  jetstream_.store(subjects_ + (manifest ? "put.snapshot" : "put.data"), encode(message), {},
                   kDataTimeout, std::move(on_receipt), urgency);
}

void LogStream::get_message(const Value& request, Callback<nats::Found> callback) {
  jetstream_.call("STREAM.MSG.GET." + name(), request, kDataTimeout,
                  [callback = std::move(callback)](const nats::ApiResult& reply) {
                    auto found = nats::found_in(reply);
                    if (found) return callback(std::move(*found));
                    auto [error, code, is_full] = found.error();
                    // The next get_bounds() creates it.
                    if (code == nats::kNoSuchStream) error.kind = ClusterError::Kind::no_responders;
                    callback(std::move(error));
                  });
}

void LogStream::get(Sequence sequence, Callback<nats::Found> callback) {
  get_message({{"seq", sequence}}, std::move(callback));
}

void LogStream::get_manifest_from(Sequence sequence, Callback<nats::Found> callback) {
  get_message({{"seq", sequence}, {"next_by_subj", subjects_ + "put.snapshot"}},
              std::move(callback));
}

// Messages are deleted one by one, and never purged: a replica of nats-server 2.9.10 that replays a
// purge up to a sequence after a crash removes all that the stream held at the time.
void LogStream::remove(Sequence sequence, std::function<void(bool)> callback) {
  constexpr int kNothingToDelete = 10057;
  jetstream_.call("STREAM.MSG.DELETE." + name(), {{"seq", sequence}, {"no_erase", true}},
                  kDataTimeout, [callback = std::move(callback)](const nats::ApiResult& reply) {
                    constexpr int kNoSuchSequence = 10043;
                    callback(reply || reply.error().code == kNothingToDelete ||
                             reply.error().code == kNoSuchSequence);
                  });
}

std::unique_ptr<Bus::Subscription> LogStream::follow(
    std::function<void(Sequence, std::string_view)> handler) {
  return bus_.subscribe(subjects_ + "live.*", [handler = std::move(handler)](const auto& message) {
    const auto header = message.headers.find("Nats-Sequence");
    if (header == message.headers.end()) return;
    handler(parse_number<Sequence>(header->second).value_or(0), message.data);
  });
}

}  // namespace spillway::cluster::replicated
