#include "cluster/log/stream.hpp"

#include <charconv>

#include "cluster/names.hpp"

namespace spillway::cluster::replicated {
namespace {

// A stream without a leader is silent, and nothing is gained by waiting for it.
constexpr std::chrono::milliseconds kLookTimeout{500};
constexpr std::chrono::seconds kDataTimeout{2};

}  // namespace

// The stream's leader republishes what it commits. Unlike a consumer, that has no state to lose
// and no leader of its own to elect.
Stream::Stream(Bus& bus, Timers& timers, const Settings& settings, std::string_view realm,
               std::string_view name)
    : bus_(bus),
      timers_(timers),
      subjects_(prefix_of(settings, realm) + ".log." + token_of(name) + "."),
      spec_{.name = prefix_of(settings, realm) + "_log_" + token_of(name),
            .subjects = {subjects_ + "put.*"},
            .replicas = settings.replicas,
            .purpose = "log",
            .format = kFormat} {
  spec_.more["republish"] = {{"src", subjects_ + "put.*"}, {"dest", subjects_ + "live.$1"}};
  spec_.more["deny_purge"] = true;
}

Stream::Stream(const Stream& other)
    : bus_(other.bus_), timers_(other.timers_), subjects_(other.subjects_), spec_(other.spec_) {}

// Half of what NATS allows leaves room for headers, and for base64 when it is read back.
std::size_t Stream::room() const {
  return std::clamp<std::size_t>(bus_.max_payload() / 2, 64, 256 << 10);
}

void Stream::look(Answer<Extent> answer) {
  jetstream_.ensure_stream(spec_, kLookTimeout, [answer = std::move(answer)](nats::ApiResult info) {
    if (!info) return answer(info.error().trouble);
    const Value& state = nats::object_at(*info, "state");
    answer(Extent{nats::number_at(state, "first_seq"), nats::number_at(state, "last_seq")});
  });
}

void Stream::append(const Message& message, Answer<Sequence> answer) {
  const bool manifest = std::holds_alternative<Manifest>(message.body);
  jetstream_.store(subjects_ + (manifest ? "put.snapshot" : "put.data"), encode(message), {},
                   kDataTimeout, [answer = std::move(answer)](nats::ApiResult receipt) {
                     if (!answer) return;
                     if (!receipt) return answer(receipt.error().trouble);
                     answer(nats::number_at(*receipt, "seq"));
                   });
}

void Stream::ask_for(const Value& request, Answer<Found> answer) {
  jetstream_.call(
      "STREAM.MSG.GET." + name(), request, kDataTimeout,
      [answer = std::move(answer)](nats::ApiResult reply) {
        if (reply) {
          return answer(Found({nats::number_at(nats::object_at(*reply, "message"), "seq"),
                               nats::stored_data(*reply).value_or("")}));
        }
        if (reply.error().code == nats::kNoSuchMessage) return answer(Found());
        Trouble trouble = reply.error().trouble;
        if (reply.error().code == nats::kNoSuchStream) {
          trouble.kind = Trouble::Kind::nobody;  // the next look creates it
        }
        answer(std::move(trouble));
      });
}

void Stream::get(Sequence sequence, Answer<Found> answer) {
  ask_for({{"seq", sequence}}, std::move(answer));
}

void Stream::get_manifest_from(Sequence sequence, Answer<Found> answer) {
  ask_for({{"seq", sequence}, {"next_by_subj", subjects_ + "put.snapshot"}}, std::move(answer));
}

// One by one, and never by a purge up to a sequence: a replica of nats-server 2.9.10 that replays
// such a purge after a crash removes all that the stream held at the time.
void Stream::remove(Sequence sequence, std::function<void(bool)> answer) {
  constexpr int kNothingToDelete = 10057;
  jetstream_.call("STREAM.MSG.DELETE." + name(), {{"seq", sequence}, {"no_erase", true}},
                  kDataTimeout, [answer = std::move(answer)](const nats::ApiResult& reply) {
                    constexpr int kNoSuchSequence = 10043;
                    answer(reply || reply.error().code == kNothingToDelete ||
                           reply.error().code == kNoSuchSequence);
                  });
}

std::unique_ptr<Bus::Subscription> Stream::follow(
    std::function<void(Sequence, std::string_view)> handler) {
  return bus_.subscribe(subjects_ + "live.*", [handler = std::move(handler)](const auto& message) {
    const auto header = message.headers.find("Nats-Sequence");
    if (header == message.headers.end()) return;
    const std::string& digits = header->second;
    Sequence sequence = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), sequence);
    handler(sequence, message.data);
  });
}

}  // namespace spillway::cluster::replicated
