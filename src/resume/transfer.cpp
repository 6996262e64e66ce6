#include "resume/transfer.hpp"

#include <algorithm>

#include "policy/gap_notices.hpp"
#include "policy/slow_client_policy.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::resume {
namespace {

// A state whose parked session has another id is a later one of the same client.
State* find_parked(Registry& registry, const Key& key, SessionId parked) {
  State* state = registry.find(key);
  const bool is_same =
      state != nullptr && state->session() == nullptr && state->parked()->id == parked;
  return is_same ? state : nullptr;
}

// MessagePack's reader takes any bytes as a string, so keys and payloads need no other form.
Value to_record(const realm::Testament& testament) {
  const wamp::Payload payload = testament.payload.view();
  return Value::array({testament.topic, wamp::name_of(payload.serializer), payload.args,
                       payload.kwargs, testament.options});
}

Value to_record(const State& state, Context& context) {
  const realm::Session& parked = *state.parked();
  Value subscriptions = Value::array();
  for (const realm::Subscription* held : context.realm.broker().subscriptions_of(parked)) {
    subscriptions.push_back(Value::array({held->id, wamp::name_of(held->match), held->pattern}));
  }
  Value testaments = Value::array();
  for (const realm::Testament& testament : state.testaments()) {
    testaments.push_back(to_record(testament));
  }
  return {{"key", state.id().view()},
          {"session", parked.addressed_as},
          {"identity", parked.identity.to_details()},
          {"attributes", parked.attributes},
          {"claims", parked.used_claims},
          {"filtered_by_attribute", parked.filtered_by_attribute},
          {"serializer", wamp::name_of(parked.serializer)},
          {"policy", policy::to_value(parked.effective_policy)},
          {"parked_ms", (context.timers().now() - state.parked_at) / std::chrono::milliseconds(1)},
          {"dropped", state.report().dropped},
          {"last_event", state.last_confirmed.event},
          {"last_notice", state.last_confirmed.notice},
          {"subscriptions", std::move(subscriptions)},
          {"testaments", std::move(testaments)}};
}

template <class T>
T known(std::optional<T> value) {
  if (!value) throw std::runtime_error("it has an unknown name");
  return *value;
}

Serializer serializer_in(const Value& name) {
  return known(wamp::serializer_named(name.get<std::string>()));
}

// Text must be UTF-8, and in JSON it cannot start with a zero byte.
bool fits_gap_notice(std::string_view text, Serializer serializer) {
  return wamp::OwnedPayload::from(Value::array({text}), {}, serializer).has_value();
}

// A `state` record, read in full before anything is created. Its constructor throws if it is
// damaged.
struct StateRecord {
  StateRecord(const Value& record, Context& context)
      : key(Key::from(record.at("key").get<std::string>())),
        model(record.at("session").get<SessionId>(),
              context.parked_peer(serializer_in(record.at("serializer")))),
        parked_for(
            std::min<std::uint64_t>(record.at("parked_ms").get<std::uint64_t>(),
                                    static_cast<std::uint64_t>(context.settings.window.count()))),
        dropped(record.at("dropped")),
        last{record.at("last_event").get<PublicationId>(),
             record.at("last_notice").get<PublicationId>()} {
    const Value& who = record.at("identity");
    model.identity = {who.at("authid"), who.at("authrole"), who.at("authmethod"),
                      who.at("authprovider")};
    model.attributes = record.at("attributes");
    model.claims = record.value("claims", Value());  // earlier releases wrote none
    model.filtered_by_attribute = record.at("filtered_by_attribute");
    const auto chosen = policy::policy_from(record.at("policy"));
    if (!chosen) throw std::runtime_error(chosen.error().message);
    model.effective_policy = *chosen;
    for (const Value& held : record.at("subscriptions")) {
      subscription_ids.push_back(held.at(0));
      subscriptions.emplace_back(known(wamp::match_named(held.at(1).get<std::string>())),
                                 held.at(2));
      if (!fits_gap_notice(subscriptions.back().second, model.serializer)) {
        throw std::runtime_error("its serializer cannot hold one of its topics");
      }
    }
    for (const Value& kept : record.at("testaments")) {
      const wamp::Payload payload{serializer_in(kept.at(1)),
                                  kept.at(2).get_ref<const std::string&>(),
                                  kept.at(3).get_ref<const std::string&>()};
      testaments.push_back({realm::Testament::Scope::destroyed, kept.at(0),
                            wamp::OwnedPayload(payload), kept.at(4)});
    }
  }

  Key key;
  realm::Session model;
  std::chrono::milliseconds parked_for;
  std::uint64_t dropped;
  LastConfirmed last;
  std::vector<SubscriptionId> subscription_ids;
  std::vector<std::pair<wamp::Match, std::string>> subscriptions;
  std::vector<realm::Testament> testaments;
};

}  // namespace

Exporter::Exporter(Registry& registry, State& state, RecordSink& sink)
    : registry_(registry), sink_(sink), key_(state.id()), parked_(state.parked()->id) {
  std::string record;
  Value::to_msgpack(to_record(state, registry.context()), record);
  sink_.write(RecordType::state, record);
}

Exporter::~Exporter() {
  if (State* exported = state()) exported->set_reader(nullptr);
}

State* Exporter::state() const { return find_parked(registry_, key_, parked_); }

bool Exporter::write_frames() {
  State* exported = state();
  if (exported == nullptr) return true;
  if (!std::exchange(is_reading_, true)) {
    for (const auto& [id, gap] : exported->take_deferred_gaps()) {
      take(policy::encode_gap_notice(gap, exported->parked()->peer.info(), kQueuedNotices,
                                     wamp::random_id<PublicationId>()),
           false);
    }
    if (EventQueue* queue = exported->queue()) queue->restore_all();
    exported->set_reader(this);
  }
  exported->drain();
  return exported->queue() == nullptr;
}

void Exporter::finish(std::string_view gap_reason, Ending why) {
  State* exported = state();
  sink_.write(RecordType::end_of_state, exported == nullptr ? "expired" : gap_reason);
  if (exported != nullptr) registry_.end(*exported, why);
}

void Exporter::take(const FrameRef& frame, bool was_sent) {
  std::string record(1, static_cast<char>(frame->kind()));
  const auto [head, tail] = frame->parts();
  record.append(head).append(tail);
  sink_.write(was_sent ? RecordType::sent_frame : RecordType::unsent_frame, record);
}

Expected<Importer> Importer::begin(Registry& registry, std::string_view record,
                                   std::function<bool()> accepts_event) {
  Context& context = registry.context();
  std::optional<StateRecord> read;
  try {
    read.emplace(Value::from_msgpack(record), context);
  } catch (const std::exception& error) {
    return Failure{std::string("a parked session's record is damaged: ") + error.what()};
  }
  if (registry.find(read->key) != nullptr) return Failure{"a parked session is here already"};

  State& state = registry.create(read->key);
  state.last_confirmed = read->last;
  state.dropped = read->dropped;
  state.parked_at = context.timers().now() - read->parked_for;
  if (accepts_event) state.extras().accepts_event = std::move(accepts_event);
  state.park(read->model, read->subscriptions);
  state.keep_testaments(std::move(read->testaments));

  Importer importer(registry, state);
  auto exported_id = read->subscription_ids.begin();
  for (const auto& [match, pattern] : read->subscriptions) {
    importer.subscriptions_[*exported_id++] = context.realm.broker().find(match, pattern)->id;
  }
  return importer;
}

State* Importer::state() const { return find_parked(*registry_, key_, parked_); }

void Importer::add_frame(RecordType type, std::string_view record) {
  State* imported = state();
  if (imported == nullptr || record.empty()) return;
  const bool was_sent = type == RecordType::sent_frame;
  const auto kind = static_cast<FrameKind>(record.front());
  record.remove_prefix(1);
  if (is_notice(kind)) return add_notice(*imported, was_sent, record);

  Context& context = registry_->context();
  const auto event = context.parser.relabel(imported->parked()->serializer,
                                            kind == FrameKind::event ? kind : FrameKind::meta_event,
                                            record, std::bind_front(&Importer::find, this));
  EventQueue& queue = imported->ensure_queue();
  if (!event) return queue.imported(false).push(event.error());
  if (!*event) return;
  QueueSegment& segment = queue.imported(was_sent);
  const FrameRef frame = share_payload(*event);
  was_sent ? segment.sent().push_back(frame) : segment.push(frame);
  if (queue.is_congested()) context.realm.message_sender().throttle_source(*imported->parked());
}

// Each record is a whole message. Those of one publication follow each other, and end alike.
FrameRef Importer::share_payload(const FrameRef& event) {
  if (event->size() <= Frame::kMaxUnsharedSize) return event;
  if (base_) {
    const std::string_view bytes = event->bytes();
    const std::string_view base = base_->bytes();
    const auto head_end =
        std::mismatch(bytes.rbegin(), bytes.rend(), base.rbegin(), base.rend()).first;
    const std::string_view head(bytes.begin(), head_end.base());
    if (head.size() <= Frame::kMaxUnsharedSize &&
        base_->label().publication == event->label().publication) {
      return Frame::with_base(head, base_, bytes.size() - head.size(), event->label());
    }
  }
  base_ = event;
  return event;
}

void Importer::add_notice(State& state, bool was_sent, std::string_view bytes) {
  const policy::PeerInfo& peer = state.parked()->peer.info();
  auto [gap, id] = registry_->context().parser.read_notice(peer.serializer, bytes);
  if (const realm::Subscription* subscription = find(gap.subscription)) {
    gap.subscription = subscription->id;
  } else {
    // Gaps merge by their id, and one that has ended has none here.
    gap = policy::Gap::of_all(gap.reason);
  }
  QueueSegment& segment = state.ensure_queue().imported(was_sent);
  if (!was_sent) return segment.push(std::move(gap));
  segment.sent().push_back(policy::encode_gap_notice(gap, peer, kQueuedNotices, id));
}

bool Importer::must_wait() const {
  const State* imported = state();
  if (imported == nullptr || imported->queue() == nullptr) return false;
  imported->queue()->imported(false).flush();
  return imported->queue()->is_congested();
}

void Importer::finish(std::string_view gap_reason) const {
  State* imported = state();
  if (imported == nullptr) return;
  imported->accept_all_events();
  if (gap_reason.empty()) return;
  if (!fits_gap_notice(gap_reason, imported->parked()->serializer)) gap_reason = "restart";
  imported->ensure_queue().imported(false).push(policy::Gap::of_all(gap_reason));
}

const realm::Subscription* Importer::find(SubscriptionId exported) const {
  const auto found = subscriptions_.find(exported);
  if (found == subscriptions_.end()) return nullptr;
  return registry_->context().realm.broker().find(found->second);
}

}  // namespace spillway::resume
