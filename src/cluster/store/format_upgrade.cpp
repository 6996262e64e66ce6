#include "cluster/store/format_upgrade.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "cluster/names.hpp"

namespace spillway::cluster::jetstore {
namespace {

constexpr std::chrono::milliseconds kAnnounceEvery{500};
constexpr std::chrono::seconds kWaitForAnnouncements{2};

}  // namespace

FormatUpgrade::FormatUpgrade(StoreCore& core, const StoreContext& context)
    : core_(core),
      realm_(context.realm),
      subject_(prefix_of(context.settings, context.realm) + ".upgrade"),
      next_announcement_(core.timers, [this] { review(); }),
      subscription_(core.bus.subscribe(
          subject_, [this](const BusMessage& message) { on_announcement(message); })) {}

void FormatUpgrade::review() {
  if (!core_.state_machine.is_current()) return;
  if (core_.state().format == kFormat) {
    is_decided_ = true;
    if (!std::exchange(waiting_since_, std::nullopt)) return;
    spdlog::info("realm {}: the store now has format {}, which earlier releases cannot use", realm_,
                 kFormat);
    return;
  }
  const MemberId self = core_.membership.self();
  if (self == MemberId{} || core_.state().importing) return;
  if (!waiting_since_) waiting_since_ = core_.timers.now();
  if (!next_announcement_.running()) announce();
  if (!core_.state_machine.is_settled(proposal_)) return;

  const auto silent = std::ranges::count_if(core_.membership.members(), [&](MemberId member) {
    return member != self && !announced_.contains(member);
  });
  if (silent == 0) {
    proposal_ = core_.state_machine.propose_without_timeout(entry::Upgrade{});
  } else if (core_.timers.now() - *waiting_since_ >= kWaitForAnnouncements &&
             !std::exchange(is_decided_, true)) {
    spdlog::info(
        "realm {}: the store keeps format {} while nodes of an earlier release are members ({} "
        "now), so new events have no checksum, and a queue cannot have a filter",
        realm_, core_.state().format, silent);
  }
}

void FormatUpgrade::announce() {
  core_.bus.publish(subject_, pack(core_.membership.self(), kFormat));
  next_announcement_.start(kAnnounceEvery);
}

void FormatUpgrade::on_announcement(const BusMessage& message) {
  const auto member = unpack<MemberId>(message.data);
  if (!member || !announced_.insert(*member).second) return;
  std::erase_if(announced_, [&](MemberId other) {
    return other != *member && core_.membership.is_gone(other);
  });
  next_announcement_.cancel();  // so that the newcomer hears of this node at once
  review();
}

}  // namespace spillway::cluster::jetstore
