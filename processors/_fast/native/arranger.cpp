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
      swap_(arrangement.swap),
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
  picture_.resize(upright_.height * upright_.row_bytes());
  result = upright_;
  if (swap_) std::swap(result.height, result.width);
}

void Arranger::take_row(size_t source_y, const u8* row) {
  if (source_y < top_ || source_y >= top_ + upright_.height) return;
  const size_t y = source_y - top_, size = row_.size();
  row += left_bytes_;
  if (truncate_) out_of_range_[y] = !truncate(reinterpret_cast<const float*>(row), size, row_.data());
  if (filled_[y]) std::fill(row_.begin(), row_.end(), fill_value_);
  if (truncate_ || filled_[y]) row = row_.data();

  const size_t pixel = result.pixel_bytes(), stride = result.row_bytes(), width = upright_.width;
  u8* out = picture_.data() + y * (swap_ ? pixel : stride);
  if (!swap_) {
    std::memcpy(out, row, size);
  } else if (pixel == 1) {
    for (size_t x = 0; x < width; ++x) out[x * stride] = row[x];
  } else {
    for (size_t x = 0; x < width; ++x) std::memcpy(out + x * stride, row + x * pixel, pixel);
  }
}

bool Arranger::finish(u8* out) const {
  std::memcpy(out, picture_.data(), picture_.size());
  return !truncate_ || std::count(out_of_range_.begin(), out_of_range_.end(), 1) == 0;
}

}  // namespace framestep
