#include "cluster/store/stream_definitions.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::chrono::milliseconds kDeclareAgainAfter{250};

std::string described(const StreamDefinition& definition) {
  std::string text = fmt::format("topic = {}, match = {}", quote(definition.topic),
                                 wamp::name_of(definition.match));
  const auto& [age, bytes, events] = definition.retention;
  if (age) text += fmt::format(", max_age = {}ms", age->count());
  if (bytes) text += fmt::format(", max_bytes = {}B", *bytes);
  if (events) text += fmt::format(", max_events = {}", *events);
  return text;
}

}  // namespace

StreamDefinitions::StreamDefinitions(StoreCore& core, const StoreContext& context)
    : core_(core),
      realm_(context.realm),
      grace_(2 * context.settings.lease),
      next_try_(core.timers, [this] { try_again(); }) {}

void StreamDefinitions::configure(const std::string& stream, StreamDefinition definition,
                                  Done done) {
  const auto [found, is_new] = own_.try_emplace(stream, Own{definition});
  Own& own = found->second;
  if (own.definition != definition) {
    own.definition = std::move(definition);
    own.claim = Claim::reloaded;
    own.declared_as.reset();
  }
  declare(stream, core_.responses.reserve(lane_of_appends(stream), std::move(done)));
}

void StreamDefinitions::review() {
  if (!core_.state_machine.is_current()) return;
  has_started_ = has_started_ || is_ready();
  if (has_started_ || !difference()) {
    differs_since_.reset();
  } else if (!differs_since_) {
    differs_since_ = core_.timers.now();
  }
  const MemberId self = core_.membership.self();
  for (const auto& [name, stream] : core_.state().streams) {
    if (has_started_ && !own_.contains(name) && stream.has_others_than(self) &&
        warned_of_.insert(name).second) {
      spdlog::warn(
          "realm {}: other nodes have stream {}; what is published here is not stored in "
          "it until this node has it too",
          realm_, quote(name));
    }
  }
  const bool has_work = std::ranges::any_of(own_, [self](const auto& own) {
    return !own.second.in_force || own.second.declared_as != self;
  });
  if (has_work && !next_try_.running()) next_try_.start(kDeclareAgainAfter);
}

void StreamDefinitions::on_log_rewound() {
  for (auto& [name, own] : own_) own.declared_as.reset();
}

bool StreamDefinitions::is_ready() const {
  // Only a declaration made as a member stops a node that starts later from replacing it.
  const MemberId self = core_.membership.self();
  const auto stands = [&](const auto& own) {
    return own.second.in_force && core_.stream(own.first).storage.is_present() &&
           (has_started_ || (self != MemberId{} && own.second.declared_as == self));
  };
  return core_.state_machine.is_open() && !core_.state().importing &&
         (has_started_ || !difference()) && std::ranges::all_of(own_, stands);
}

std::optional<ClusterError> StreamDefinitions::error() const {
  // A node that is still reading the log passes through an import that has long ended.
  if (core_.state_machine.is_current() && core_.state().importing)
    return ClusterError{ClusterError::Kind::refused, std::string(kImportUnfinished)};
  if (const auto cause = differs_since_ ? difference() : std::nullopt) {
    const bool is_final = core_.timers.now() - *differs_since_ >= grace_;
    return ClusterError{is_final ? ClusterError::Kind::refused : ClusterError::Kind::timeout,
                        *cause};
  }
  for (const auto& [name, stream] : core_.streams) {
    if (stream.storage.error()) return stream.storage.error();
  }
  return std::nullopt;
}

void StreamDefinitions::declare(const std::string& stream, Done done) {
  ++own_.at(stream).under_way;
  const Done end = [this, stream, done = std::move(done)](const Expected<std::monostate>& result) {
    Own& own = own_.at(stream);
    --own.under_way;
    own.in_force = own.in_force || result;
    review();
    done(result);
  };
  core_.state_machine.when_open(or_fail(end, [this, stream, end] { propose(stream, end); }));
}

// Proposes only a declaration that can succeed, so that retries do not grow the log.
void StreamDefinitions::propose(const std::string& stream, const Done& done) {
  const entry::Declare declared = entry_for(stream);
  if (own_.at(stream).declared_as == declared.member)
    return core_.stream(stream).storage.adjust(done);
  if (!core_.state().stream(stream).accepts(declared)) return done(Failure{difference_in(stream)});
  core_.state_machine.propose(
      declared, or_fail<ApplyResult>(done, [this, declared, done](const ApplyResult& result) {
        if (!as_bool(result)) return done(Failure{difference_in(declared.stream)});
        if (Own& own = own_.at(declared.stream); own.definition == declared.definition) {
          own.declared_as = declared.member;
          // Until this node is a member, another node can still declare something else.
          if (declared.member != MemberId{}) own.claim = Claim::rejoined;
        }
        core_.stream(declared.stream).storage.adjust(done);
      }));
}

entry::Declare StreamDefinitions::entry_for(const std::string& stream) const {
  const Own& own = own_.at(stream);
  return {core_.membership.self(), own.claim, stream, own.definition};
}

std::string StreamDefinitions::difference_in(const std::string& stream) const {
  const auto own = own_.find(stream);
  return fmt::format(
      "stream {} of realm {} has {} on the running nodes, but {} on this one", quote(stream),
      quote(realm_),
      described(core_.state().stream(stream).definition.value_or(StreamDefinition{})),
      own != own_.end() ? described(own->second.definition) : "is missing");
}

std::optional<std::string> StreamDefinitions::difference() const {
  for (const auto& [name, stream] : core_.state().streams) {
    if (own_.contains(name) ? !stream.accepts(entry_for(name))
                            : stream.has_others_than(core_.membership.self())) {
      return difference_in(name);
    }
  }
  return std::nullopt;
}

void StreamDefinitions::try_again() {
  for (const auto& [name, own] : own_) {
    if (own.under_way == 0 && (!own.in_force || own.declared_as != core_.membership.self())) {
      declare(name, [](const auto& /*error() reports it*/) {});
    }
  }
}

}  // namespace spillway::cluster::jetstore
