// Operations on a message of any type: its name, and OwnedMessage.
#include "wamp/messages/messages.hpp"

#include "wamp/messages/layout.hpp"

namespace spillway::wamp {
namespace {

template <class M, class Visit>
void for_each_view(M& message, Visit visit) {
  kLayout<M>.all_of(message, [&]<class T>(T& field) {
    if constexpr (std::is_same_v<T, std::string_view>) visit(field);
    return true;
  });
  if constexpr (HasPayload<M>) {
    visit(message.payload.args);
    visit(message.payload.kwargs);
  }
}

}  // namespace

MessageType type_of(const Message& message) {
  return std::visit([]<class M>(const M&) { return M::kType; }, message);
}

std::string_view name_of(MessageType type) {
  static constexpr auto kNames =
      table_by_type([]<class M>(std::type_identity<M>) { return kLayout<M>.name; });
  const auto code = static_cast<std::size_t>(type);
  return code < kNames.size() && !kNames[code].empty() ? kNames[code] : "UNKNOWN";
}

OwnedMessage::OwnedMessage(Message message) : message_(std::move(message)) {
  const auto hold = [this](auto& held) {
    std::size_t size = 0;
    for_each_view(held, [&](std::string_view view) { size += view.size(); });
    storage_.reserve(size);
    for_each_view(held, [&](std::string_view& view) {
      const char* copy = storage_.data() + storage_.size();
      storage_.insert(storage_.end(), view.begin(), view.end());
      view = {copy, view.size()};
    });
  };
  std::visit(hold, message_);
}

std::optional<PublishFlags> PublishFlags::from(const Value& options) {
  const PublishFlags flags{options.contains("acknowledge"), options.contains("exclude_me")};
  return options == flags.to_options() ? std::optional(flags) : std::nullopt;
}

// Not inlined, because the encoder flattens its calls, and GCC would take minutes over this one.
[[gnu::noinline]] const Value& PublishFlags::to_options() const {
  // Never destroyed, as a static Router may outlive any other static.
  static const Value& each =
      *new Value(Value::array({nullptr,
                               {{"acknowledge", true}},
                               {{"exclude_me", false}},
                               {{"acknowledge", true}, {"exclude_me", false}}}));
  return each[(acknowledge ? 1U : 0U) + (includes_me ? 2U : 0U)];
}

}  // namespace spillway::wamp
