#include "meta/metrics.hpp"

#include <fmt/format.h>

namespace spillway::meta {
namespace {

std::string with_labels(std::string text, Metrics::Labels labels) {
  for (const auto& [name, value] : labels) {
    text += fmt::format("{}{}=\"", text.empty() ? "" : ",", name);
    for (const char c : value) {
      if (c == '\\' || c == '"' || c == '\n') text += '\\';
      text += c == '\n' ? 'n' : c;
    }
    text += '"';
  }
  return text;
}

}  // namespace

void Metrics::Family::append(double value, Labels labels) const {
  const std::string all = with_labels(common_labels_, labels);
  lines_ += fmt::format("{}{} {}\n", name_, all.empty() ? "" : "{" + all + "}", value);
}

Metrics::Metrics(Labels common) : common_labels_(with_labels({}, common)) {}

Metrics::Family Metrics::family(std::string_view name, std::string_view help,
                                std::string_view type) {
  auto& [kept_name, text] = *families_.try_emplace(std::string(name)).first;
  text.heading = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  return {kept_name, common_labels_, text.lines};
}

void Metrics::merge(const Metrics& other) {
  for (const auto& [name, text] : other.families_) {
    Text& own = families_[name];
    own.heading = text.heading;
    own.lines += text.lines;
  }
}

std::string Metrics::text() const {
  std::string all;
  for (const auto& [name, text] : families_) {
    if (!text.lines.empty()) all += text.heading + text.lines;
  }
  return all;
}

}  // namespace spillway::meta
