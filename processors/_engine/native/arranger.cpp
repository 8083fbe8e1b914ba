#include "arranger.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace framestep {
namespace {

// Returns whether every value was in range.
bool truncate(const float* values, size_t size, u8* out) {
  int outside = 0;
  for (size_t i = 0; i < size; ++i) outside |= !(values[i] >= 0) | !(values[i] < 256);
  if (outside) return false;
  for (size_t i = 0; i < size; ++i) out[i] = static_cast<u8>(values[i]);
  return true;
}

}  // namespace

Arranger::Arranger(const Format& source, const Arrangement& arrangement)
    : truncate_(arrangement.truncate && source.floats),
      axes_(arrangement.axes),
      values_(arrangement.values),
      fill_value_(arrangement.fill_value),
      upright_(source) {
  if (arrangement.crop) {
    const auto [top, bottom, left, right] = *arrangement.crop;
    require(top < bottom && bottom <= source.height && left < right && right <= source.width,
            "the crop does not fit the picture");
    top_ = top, left_bytes_ = left * source.pixel_bytes();
    upright_.height = bottom - top, upright_.width = right - left;
  }
  upright_.floats &= !truncate_;
  filled_.resize(upright_.height);
  for (size_t y : arrangement.filled_rows) {
    require(y < upright_.height && !upright_.floats, "only rows of bytes inside the picture can be filled");
    filled_[y] = 1;
  }
  out_of_range_.resize(upright_.height);
  row_.resize(upright_.row_bytes());
  result = upright_;
  if (values_) {
    require(!upright_.floats, "only bytes can be mapped to values");
    result.floats = true;
    mapped_row_.resize(row_.size());
  }
  picture_.resize(result.height * result.row_bytes());
  if (axes_ == Axes::kSwapped) std::swap(result.height, result.width);
}

void Arranger::take_row(size_t source_y, const u8* row) {
  if (source_y < top_ || source_y >= top_ + upright_.height) return;
  const size_t y = source_y - top_, size = row_.size();
  row += left_bytes_;
  if (truncate_) out_of_range_[y] = !truncate(reinterpret_cast<const float*>(row), size, row_.data());
  if (filled_[y]) std::fill(row_.begin(), row_.end(), fill_value_);
  if (truncate_ || filled_[y]) row = row_.data();
  if (values_) {
    const float* values = values_->data();
    float* mapped = mapped_row_.data();
    for (size_t i = 0; i < size; ++i) mapped[i] = values[row[i]];
    row = reinterpret_cast<const u8*>(mapped);
  }
  result.floats ? place_row<float>(y, row) : place_row<u8>(y, row);
}

template <typename Value>
void Arranger::place_row(size_t y, const u8* row) {
  constexpr size_t kSize = sizeof(Value);
  const size_t height = upright_.height, width = upright_.width, channels = upright_.channels;
  u8* const picture = picture_.data();
  if (axes_ == Axes::kUpright) {
    std::memcpy(picture + y * width * channels * kSize, row, width * channels * kSize);
    return;
  }
  const bool swapped = axes_ == Axes::kSwapped;
  const size_t step = (swapped ? height * channels : 1) * kSize;
  for (size_t channel = 0; channel < channels; ++channel) {
    u8* out = picture + (swapped ? y * channels + channel : (channel * height + y) * width) * kSize;
    for (size_t x = 0; x < width; ++x) std::memcpy(out + x * step, row + (x * channels + channel) * kSize, kSize);
  }
}

bool Arranger::finish(u8* out) const {
  std::memcpy(out, picture_.data(), picture_.size());
  return !truncate_ || std::count(out_of_range_.begin(), out_of_range_.end(), 1) == 0;
}

}  // namespace framestep
