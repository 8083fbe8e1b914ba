#include "taps.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels.h"

namespace framestep {
namespace {

Taps::Lanes lay_out(const Taps& taps) {
  const size_t values = taps.size() * taps.channels;
  const size_t padded = (values + 15) / 16 * 16;
  // Padding taps have weight 0, but they are read, so they must stay within the slack.
  if (taps.most * taps.channels + 16 > kSlack) return {};
  const size_t pairs = (taps.most + 1) / 2;
  auto source_of = [&](size_t value) {
    value = std::min(value, values - 1);
    return static_cast<std::int32_t>(taps.first[value / taps.channels] * taps.channels + value % taps.channels);
  };

  Taps::Lanes lanes;
  lanes.shuffle.assign(padded * 4, -1);
  for (size_t start = 0; start < padded; start += 4) {
    const auto window = std::min({source_of(start), source_of(start + 1), source_of(start + 2), source_of(start + 3)});
    lanes.window.push_back(window);
    for (size_t value = start; value < start + 4; ++value) {
      const size_t offset = source_of(value) - window;
      if (offset + taps.channels > 15) return {};
      lanes.shuffle[value * 4] = static_cast<std::int8_t>(offset);
      lanes.shuffle[value * 4 + 2] = static_cast<std::int8_t>(offset + taps.channels);
    }
  }
  lanes.weights.resize(padded * taps.most);
  lanes.split_weights.resize(padded * pairs * 4);
  for (size_t value = 0; value < values; ++value) {
    const size_t pixel = value / taps.channels;
    for (std::int32_t tap = 0; tap < taps.count[pixel]; ++tap) {
      lanes.weights[(value / 8 * taps.most + tap) * 8 + value % 8] = taps.weights[pixel * taps.most + tap];
      const std::int32_t whole = taps.whole_weights[pixel * taps.most + tap];
      std::int16_t* split = &lanes.split_weights[(value / 8 * pairs + tap / 2) * 32 + value % 8 * 2 + tap % 2];
      split[0] = static_cast<std::int16_t>(whole >> 8), split[16] = static_cast<std::int16_t>(whole & 255);
    }
  }
  return lanes;
}

}  // namespace

Taps::Taps(size_t source_size, size_t channels_, std::vector<std::int32_t> first_, std::vector<std::int32_t> count_,
           std::vector<float> weights_)
    : channels(channels_), first(std::move(first_)), count(std::move(count_)), weights(std::move(weights_)) {
  if (first.empty() || count.size() != size() || weights.size() % size() != 0 || channels == 0) {
    throw std::invalid_argument("taps need a start, a count and a row of weights for each output pixel");
  }
  most = weights.size() / size();
  for (size_t pixel = 0; pixel < size(); ++pixel) {
    if (first[pixel] < 0 || count[pixel] < 1 || static_cast<size_t>(count[pixel]) > most ||
        static_cast<size_t>(first[pixel]) + count[pixel] > source_size) {
      throw std::invalid_argument("a tap lies outside the source");
    }
    // Bounded weights keep 255 times their sum within 32 bits.
    double total = 0;
    for (size_t tap = 0; tap < most; ++tap) {
      const float weight = weights[pixel * most + tap];
      total += weight;
      if (!(weight >= 0 && total <= 1.5 * (1 << kWeightBits))) throw std::invalid_argument("bad tap weight");
    }
  }
  whole_weights.assign(weights.begin(), weights.end());
  lanes = lay_out(*this);
  if (!lanes.window.empty()) return;
  for (size_t pixel = 0; pixel < size(); ++pixel) {
    const auto own = whole_weights.begin() + pixel * most;
    padded_weights.insert(padded_weights.end(), own, own + count[pixel]);
    padded_weights.resize((padded_weights.size() + 7) / 8 * 8);
  }
}

}  // namespace framestep
