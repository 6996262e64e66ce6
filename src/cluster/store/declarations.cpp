#include "cluster/store/declarations.hpp"

#include <algorithm>

#include "policy/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::chrono::milliseconds kDeclareAgainAfter{250};

std::string described(const Definition& definition) {
  std::string text = fmt::format("topic = {}, match = {}", quote(definition.topic),
                                 wamp::name_of(definition.match));
  const auto& [age, bytes, events] = definition.retention;
  if (age) text += fmt::format(", max_age = {}ms", age->count());
  if (bytes) text += fmt::format(", max_bytes = {}B", *bytes);
  if (events) text += fmt::format(", max_events = {}", *events);
  return text;
}

}  // namespace

Declarations::Declarations(Hub& hub, const StoreContext& context)
    : hub_(hub),
      realm_(context.realm),
      grace_(2 * context.settings.lease),
      next_try_(hub.timers, [this] { try_again(); }) {}

void Declarations::configure(const std::string& stream, Definition definition, Done done) {
  const auto [found, is_new] = own_.try_emplace(stream, Own{definition});
  Own& own = found->second;
  if (own.definition != definition) {
    own.definition = std::move(definition);
    own.claim = Claim::reloaded;
    own.declared_as.reset();
  }
  declare(stream, hub_.answers.reserve(std::move(done)));
}

void Declarations::review() {
  if (!hub_.ledger.is_current()) return;
  has_started_ = has_started_ || is_ready();
  if (has_started_ || !difference()) {
    differs_since_.reset();
  } else if (!differs_since_) {
    differs_since_ = hub_.timers.now();
  }
  const MemberId self = hub_.standing.self();
  for (const auto& [name, stream] : hub_.state().streams) {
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

bool Declarations::is_ready() const {
  // Only a member's declaration keeps a node that starts later from replacing it.
  const MemberId self = hub_.standing.self();
  const auto stands = [&](const auto& own) {
    return own.second.in_force &&
           (has_started_ || (self != MemberId{} && own.second.declared_as == self));
  };
  return hub_.ledger.is_open() && !hub_.state().importing && (has_started_ || !difference()) &&
         std::ranges::all_of(own_, stands);
}

std::optional<Trouble> Declarations::trouble() const {
  if (hub_.state().importing)
    return Trouble{Trouble::Kind::refused, std::string(kImportUnfinished)};
  if (const auto cause = differs_since_ ? difference() : std::nullopt) {
    const bool is_final = hub_.timers.now() - *differs_since_ >= grace_;
    return Trouble{is_final ? Trouble::Kind::refused : Trouble::Kind::timeout, *cause};
  }
  for (const auto& [name, stream] : hub_.streams) {
    if (stream.site.trouble()) return stream.site.trouble();
  }
  return std::nullopt;
}

void Declarations::declare(const std::string& stream, Done done) {
  ++own_.at(stream).under_way;
  const Done end = [this, stream, done = std::move(done)](const Expected<std::monostate>& result) {
    Own& own = own_.at(stream);
    --own.under_way;
    own.in_force = own.in_force || result;
    review();
    done(result);
  };
  hub_.ledger.when_open(
      or_fail<std::monostate>(end, [this, stream, end](std::monostate) { propose(stream, end); }));
}

// Only what can succeed is written, however often it is tried.
void Declarations::propose(const std::string& stream, const Done& done) {
  const entry::Declare declared = entry_for(stream);
  if (own_.at(stream).declared_as == declared.member) return adjust(stream, done);
  if (!hub_.state().stream(stream).accepts(declared)) return done(Failure{difference_in(stream)});
  hub_.ledger.propose(
      declared, or_fail<Verdict>(done, [this, declared, done](const Verdict& verdict) {
        if (!truth_of(verdict)) return done(Failure{difference_in(declared.stream)});
        if (Own& own = own_.at(declared.stream); own.definition == declared.definition) {
          own.declared_as = declared.member;
          // Before it has joined, nothing keeps another node from declaring something else.
          if (declared.member != MemberId{}) own.claim = Claim::rejoined;
        }
        adjust(declared.stream, done);
      }));
}

void Declarations::adjust(const std::string& stream, const Done& done) {
  hub_.stream(stream).site.adjust(done);
}

entry::Declare Declarations::entry_for(const std::string& stream) const {
  const Own& own = own_.at(stream);
  return {hub_.standing.self(), own.claim, stream, own.definition};
}

std::string Declarations::difference_in(const std::string& stream) const {
  const auto own = own_.find(stream);
  return fmt::format("stream {} of realm {} has {} on the running nodes, but {} on this one",
                     quote(stream), quote(realm_),
                     described(hub_.state().stream(stream).definition.value_or(Definition{})),
                     own != own_.end() ? described(own->second.definition) : "is missing");
}

std::optional<std::string> Declarations::difference() const {
  for (const auto& [name, stream] : hub_.state().streams) {
    if (own_.contains(name) ? !stream.accepts(entry_for(name))
                            : stream.has_others_than(hub_.standing.self())) {
      return difference_in(name);
    }
  }
  return std::nullopt;
}

void Declarations::try_again() {
  for (const auto& [name, own] : own_) {
    if (own.under_way == 0 && (!own.in_force || own.declared_as != hub_.standing.self())) {
      declare(name, [](const auto& /*trouble() tells of it*/) {});
    }
  }
}

}  // namespace spillway::cluster::jetstore
