// Collects the samples of one scrape, and formats them for Prometheus. One thread at a time.
#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace spillway::meta {

class Metrics {
 public:
  // A label must have few values, and clients must never choose them.
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // The samples of one metric name. Valid until its Metrics is moved or destroyed.
  class Family {
   public:
    template <class Number>
    const Family& add(Number value, Labels labels = {}) const {
      append(static_cast<double>(value), labels);
      return *this;
    }

   private:
    friend class Metrics;
    Family(std::string_view name, const std::string& common_labels, std::string& lines)
        : name_(name), common_labels_(common_labels), lines_(lines) {}
    void append(double value, Labels labels) const;

    std::string_view name_;
    const std::string& common_labels_;
    std::string& lines_;
  };

  // Every sample that is added gets these labels.
  explicit Metrics(Labels common);
  Metrics() = default;

  // `help` is one line, without a backslash. A counter's name ends in _total.
  Family counter(std::string_view name, std::string_view help) {
    return family(name, help, "counter");
  }
  Family gauge(std::string_view name, std::string_view help) { return family(name, help, "gauge"); }

  void merge(const Metrics& other);
  std::string text() const;

 private:
  struct Text {
    std::string heading;
    std::string lines;
  };

  Family family(std::string_view name, std::string_view help, std::string_view type);

  std::string common_labels_;
  std::map<std::string, Text> families_;
};

}  // namespace spillway::meta
