#include "auth/role_templates.hpp"

#include <algorithm>
#include <tuple>

#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::auth {
namespace {

// Of two permissions that match a URI, the greater decides: as in PermissionIndex, the exact one,
// then the most specific wildcard, then the longest prefix.
using Precedence = std::tuple<int, std::string_view, std::size_t>;

Precedence precedence_of(wamp::Match match, std::string_view specificity, std::size_t length) {
  if (match == wamp::Match::exact) return {2, {}, 0};
  return match == wamp::Match::wildcard ? Precedence{1, specificity, 0} : Precedence{0, {}, length};
}

std::string_view claim_name_in(std::string_view placeholder) {
  placeholder.remove_suffix(1);
  return placeholder.substr(kClaimPlaceholderStart.size());
}

Expected<std::string> to_component(const Value& value, const wamp::UriRules& rules) {
  if (value.is_number_integer()) return value.dump();
  if (!value.is_string()) return Failure{"is neither a string nor an integer"};
  const auto& text = value.get_ref<const std::string&>();
  if (text.empty()) return Failure{"is empty"};
  if (text.find('.') != std::string::npos) return Failure{"holds a dot"};
  if (const auto failure = wamp::check_uri(text, rules)) {
    return Failure{"cannot be part of a URI (" + failure->message + ")"};
  }
  return text;
}

// Adds what can be a component. Returns what is wrong with the rest, if there is any.
std::optional<std::string> add_members(const Value* value, const wamp::UriRules& rules,
                                       std::vector<std::string>& members) {
  if (value == nullptr) return "is missing";
  std::optional<std::string> problem;
  const auto add = [&](const Value& member, const std::string& subject) {
    if (auto component = to_component(member, rules)) {
      members.push_back(std::move(*component));
    } else {
      problem = subject + component.error().message;
    }
  };
  if (value->is_array()) {
    for (const Value& member : *value) add(member, "has a member that ");
  } else {
    add(*value, "");
  }
  std::sort(members.begin(), members.end());
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return problem;
}

}  // namespace

const Value* find_claim(const Value& claims, std::string_view name) {
  for (const Value* level = &claims; level != nullptr;) {
    if (const Value* found = wamp::find(*level, name)) return found;
    const std::size_t dot = name.find('.');
    if (dot == std::string_view::npos) break;
    level = wamp::find(*level, name.substr(0, dot));
    name.remove_prefix(dot + 1);
  }
  return nullptr;
}

RoleTemplates::RoleTemplates(const Role& role) {
  const auto add_placeholders = [this](const UriTemplate& text) {
    for (std::string& placeholder : text.placeholders()) {
      if (std::ranges::count(placeholders_, placeholder) > 0) continue;
      placeholders_.push_back(std::move(placeholder));
    }
  };
  std::vector<UriTemplate> uris;
  uris.reserve(role.permissions.size());
  for (const Permission& permission : role.permissions) {
    uris.push_back(*UriTemplate::parse(permission.uri, permission.match));
  }
  for (std::size_t index = 0; index < uris.size(); ++index) {
    const Permission& permission = role.permissions[index];
    if (!has_placeholder(permission.uri)) continue;
    Entry entry{permission, uris[index], wildcard_specificity(uris[index].example())};
    if (permission.allowed.none()) entry.denied.set();
    for (std::size_t other = 0; other < uris.size(); ++other) {
      const Actions taken = role.permissions[other].allowed & ~permission.allowed;
      if (taken.none() || !entry.uri.may_override(uris[other])) continue;
      entry.restricts.push_back(uris[other]);
      entry.denied |= taken;
    }
    add_placeholders(entry.uri);
    permissions_.push_back(std::move(entry));
  }
  if (!role.queues) return;
  for (const std::string& name : *role.queues) {
    add_placeholders(queues_.emplace_back(*UriTemplate::parse(name, wamp::Match::exact)));
  }
}

bool RoleTemplates::has_all_claims(const Value& used_claims) const {
  return std::ranges::all_of(placeholders_, [&](const std::string& placeholder) {
    return placeholder == kAuthidPlaceholder ||
           wamp::find(used_claims, claim_name_in(placeholder)) != nullptr;
  });
}

RoleTemplates::Binding RoleTemplates::bind(std::string_view authid, const Value& claims,
                                           const wamp::UriRules& rules) const {
  Binding binding;
  if (placeholders_.empty()) return binding;
  const Value authid_value = authid;
  std::map<std::string, std::string> problems;
  for (const std::string& placeholder : placeholders_) {
    const Value* value = placeholder == kAuthidPlaceholder
                             ? &authid_value
                             : find_claim(claims, claim_name_in(placeholder));
    if (const auto problem = add_members(value, rules, binding.values[placeholder])) {
      problems[placeholder] = binding.problems.emplace_back(placeholder + " " + *problem);
    }
  }
  if (problems.empty()) return binding;
  for (const Entry& entry : permissions_) {
    for (const std::string& placeholder : entry.uri.placeholders()) {
      if (!problems.contains(placeholder) || !denies(entry, binding.values)) continue;
      binding.refusal = fmt::format("{}, and the permission for {} needs it to deny something",
                                    problems.at(placeholder), quote(entry.permission.uri));
    }
  }
  return binding;
}

// Whether the login could do more without this permission.
bool RoleTemplates::denies(const Entry& entry, const PlaceholderValues& values) {
  const auto applies = [&](const UriTemplate& wider) {
    return std::ranges::none_of(wider.placeholders(), [&](const std::string& placeholder) {
      return values.at(placeholder).empty();
    });
  };
  return entry.permission.allowed.none() || std::ranges::any_of(entry.restricts, applies);
}

std::optional<Verdict> RoleTemplates::decide(std::string_view uri, wamp::Match match,
                                             const Permission* literal,
                                             const PlaceholderValues& values) const {
  const bool is_reserved = wamp::is_reserved(uri);
  const bool is_prefix = match == wamp::Match::prefix;
  std::optional<Precedence> best;
  Verdict verdict;
  Actions denied;
  for (const Entry& entry : permissions_) {
    const Permission& permission = entry.permission;
    // So a user who is named "wamp" does not get the meta API.
    if (is_reserved && !wamp::is_reserved(permission.uri)) continue;
    if (is_prefix && permission.match != wamp::Match::prefix) continue;
    const auto length = entry.uri.match(uri, is_prefix, values);
    if (!length) continue;
    const Precedence precedence = precedence_of(permission.match, entry.specificity, *length);
    if (best && precedence < *best) continue;
    if (!best || precedence > *best) {
      best = precedence;
      verdict = {};
      denied.reset();
    }
    // Templates that come to the same URI add up, except in what one of them denies.
    denied |= entry.denied;
    verdict = {(verdict.allowed | permission.allowed) & ~denied,
               verdict.disclose || permission.disclose};
  }
  if (literal == nullptr) return best ? std::optional(verdict) : std::nullopt;
  if (!best) return Verdict{literal->allowed, literal->disclose};

  const std::string specificity =
      literal->match == wamp::Match::wildcard ? wildcard_specificity(literal->uri) : "";
  const Precedence precedence = precedence_of(literal->match, specificity, literal->uri.size());
  if (*best > precedence) return verdict;
  // In a tie a template can only take away, so no choice of a name wins a URI that the role spells
  // out, such as an authenticator's.
  return Verdict{*best == precedence ? literal->allowed & ~denied : literal->allowed,
                 literal->disclose};
}

bool RoleTemplates::has_queue(std::string_view name, const PlaceholderValues& values) const {
  return std::ranges::any_of(queues_, [&](const UriTemplate& queue) {
    return queue.match(name, false, values).has_value();
  });
}

Value used_claims_of(const PlaceholderValues& values) {
  Value claims;
  for (const auto& [placeholder, members] : values) {
    if (placeholder != kAuthidPlaceholder) claims[claim_name_in(placeholder)] = members;
  }
  return claims;
}

}  // namespace spillway::auth
